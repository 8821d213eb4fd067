#include "world/tools/effect.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "base/typed.h"
#include "world/template.h"
#include "world/value.h"

/* Whole numbers up to this are exact as doubles. */
#define EXACT_LIMIT 9007199254740992.0
/* Far enough below the largest double that no sum reaches infinity. */
#define AMOUNT_LIMIT 1e100
/* A number with this many places is no decimal that someone wrote. */
#define PLACES_LIMIT 20

/* One effect, worked out and ready to apply. */
struct change {
	const struct effect_kind *kind;
	const char *path;
	json_t *value;	/* shares nothing with the state */
	json_t *chosen; /* items of the list at `path` */
};

static void replace(json_t *state, const char *path, json_t *value)
{
	const char *dot = strrchr(path, '.');
	OWNED(str) char *above = string_copy_bytes(path, dot ? (size_t)(dot - path) : 0);
	json_t *holder = value_at(state, above);
	const char *last = dot ? dot + 1 : path;

	if (json_is_array(holder))
		(void)json_array_set(holder, strtoul(last, NULL, 10), value);
	else
		(void)json_object_set(holder, last, value);
}

static void apply_set(json_t *state, const struct change *change)
{
	replace(state, change->path, change->value);
}

static void apply_append(json_t *state, const struct change *change)
{
	(void)json_array_append(value_at(state, change->path), change->value);
}

/* The fewest places after the point that spell the number exactly. */
static int places_of(double number)
{
	int places = 0;

	for (; places < PLACES_LIMIT; places++) {
		OWNED(str) char *text = string_format("%.*f", places, number);

		if (strtod(text, NULL) == number)
			break;
	}
	return places;
}

/* A sum of decimals has no more places than they have, so the rest is the doubles' error. */
static json_t *decimal_sum(double a, double b)
{
	int places = MAX(places_of(a), places_of(b));
	OWNED(str) char *text = string_format("%.*f", places, a + b);
	double sum = places < PLACES_LIMIT ? strtod(text, NULL) : a + b;

	if (sum == floor(sum) && fabs(sum) <= EXACT_LIMIT)
		return json_integer((json_int_t)sum);
	return json_figure(sum);
}

/* 19.90 less 5 shows as 14.90. */
static void keep_places(json_t *sum, const json_t *before)
{
	const char *spelling = typed_spelling(before);
	const char *point = spelling && !strpbrk(spelling, "eE") ? strchr(spelling, '.') : NULL;

	if (!point || strlen(point + 1) > PLACES_LIMIT)
		return;

	OWNED(str)
	char *text = string_format("%.*f", (int)strlen(point + 1), json_number_value(sum));

	if (strtod(text, NULL) == json_number_value(sum))
		typed_keep_always(sum, text);
}

static void shift(json_t *state, const char *path, const json_t *amount, int sign)
{
	const json_t *before = value_at(state, path);
	json_int_t whole;
	bool exact = json_is_integer(before) && json_is_integer(amount) &&
		     !__builtin_mul_overflow(json_integer_value(amount), sign, &whole) &&
		     !__builtin_add_overflow(json_integer_value(before), whole, &whole);
	OWNED(json)
	json_t *sum =
		exact ? json_integer(whole)
		      : decimal_sum(json_number_value(before), sign * json_number_value(amount));

	keep_places(sum, before);
	replace(state, path, sum);
}

static void apply_add(json_t *state, const struct change *change)
{
	shift(state, change->path, change->value, 1);
}

static void apply_subtract(json_t *state, const struct change *change)
{
	shift(state, change->path, change->value, -1);
}

static void apply_update(json_t *state, const struct change *change)
{
	(void)state;
	for (size_t i = 0; i < json_array_size(change->chosen); i++) {
		OWNED(json) json_t *copy = typed_copy(change->value);

		(void)json_object_update(json_array_get(change->chosen, i), copy);
	}
}

static int compare_addresses(const void *a, const void *b)
{
	uintptr_t first = *(const uintptr_t *)a, second = *(const uintptr_t *)b;

	return (first > second) - (first < second);
}

/* By identity, since an earlier effect of the same call may have moved the items. */
static void apply_remove(json_t *state, const struct change *change)
{
	json_t *list = value_at(state, change->path);
	size_t count = json_array_size(change->chosen);
	OWNED(memory) uintptr_t *chosen = memory_new(count + 1, sizeof(*chosen));
	OWNED(json) json_t *kept = json_array();
	json_t *item;

	for (size_t i = 0; i < count; i++)
		chosen[i] = (uintptr_t)json_array_get(change->chosen, i);
	qsort(chosen, count, sizeof(*chosen), compare_addresses);
	for (size_t i = 0; (item = json_array_get(list, i)); i++)
		if (!bsearch(&(uintptr_t){ (uintptr_t)item }, chosen, count, sizeof(*chosen),
			     compare_addresses))
			json_push(kept, json_incref(item));
	replace(state, change->path, kept);
}

static const struct effect_kind kinds[] = {
	{ "set", TARGET_ANY, false, apply_set },
	{ "append", TARGET_LIST, false, apply_append },
	{ "add", TARGET_NUMBER, false, apply_add },
	{ "subtract", TARGET_NUMBER, false, apply_subtract },
	{ "update", TARGET_LIST, true, apply_update },
	{ "remove", TARGET_LIST, true, apply_remove },
};

const struct effect_kind *effect_kind_of(const json_t *effect)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (json_object_get(effect, kinds[i].name))
			return &kinds[i];
	return NULL;
}

bool effect_fits(enum effect_target target, const json_t *value)
{
	if (target == TARGET_NUMBER)
		return json_is_number(value) && fabs(json_number_value(value)) <= AMOUNT_LIMIT;
	return target == TARGET_LIST ? json_is_array(value) : value != NULL;
}

json_t *effect_choose(const struct facts *facts, json_t *list, json_t *where)
{
	json_t *chosen = json_array();
	json_t *item;

	for (size_t i = 0; (item = json_array_get(list, i)); i++)
		if (!where || condition_test(facts, where, item) != TRUTH_NO)
			json_push(chosen, json_incref(item));
	return chosen;
}

/* About the bytes that a value takes. One nested too deep to be recorded is over any limit. */
static size_t weigh(json_t *value, size_t depth)
{
	size_t bytes = 32 + json_string_length(value);
	const char *key;
	json_t *member;

	if (depth > 2 * JSON_DEPTH_LIMIT)
		return WORLD_STATE_LIMIT + 1;
	for (size_t i = 0; i < json_array_size(value); i++)
		bytes += weigh(json_array_get(value, i), depth + 1);
	json_object_foreach (value, key, member)
		bytes += strlen(key) + weigh(member, depth + 1);
	return bytes;
}

static bool refuse_growth(struct error *err)
{
	return error_set(err, ERR_STATE_FULL, "the world's state is at its limit of %s",
			 units_format_size(WORLD_STATE_LIMIT).text);
}

/* `state_bytes` counts what was added and not what went, so weigh again before refusing. */
static bool make_room(struct instance *instance, size_t bytes, struct error *err)
{
	if (!instance->state_bytes || instance->state_bytes + bytes > WORLD_STATE_LIMIT)
		instance->state_bytes = weigh(instance->state, 0);
	if (bytes && instance->state_bytes + bytes > WORLD_STATE_LIMIT)
		return refuse_growth(err);
	instance->state_bytes += bytes;
	return true;
}

static bool prepare(struct instance *instance, const struct facts *facts, json_t *effect,
		    struct change *change, size_t *bytes, struct error *err)
{
	const struct effect_kind *kind = effect_kind_of(effect);
	struct filler filler = { .values = facts->values };
	json_t *written = json_object_get(effect, "value");
	OWNED(json)
	json_t *value = written ? template_fill(&filler, written)
				: json_incref(json_object_get(facts->values, "args"));

	*change = (struct change){ kind, json_get_text(effect, kind->name) };

	json_t *target = value_at(instance->state, change->path);

	if (!effect_fits(kind->target, target))
		return error_set(err, ERR_TOOL_REFUSED, "cannot %s: '%s' is now %s", kind->name,
				 change->path, json_type_words(target));
	if ((kind->target == TARGET_NUMBER && !effect_fits(TARGET_NUMBER, value)) ||
	    (kind->apply == apply_update && !json_is_object(value)))
		return error_set(err, ERR_TOOL_REFUSED, "cannot %s '%s' with this value",
				 kind->name, change->path);
	if (kind->chooses)
		change->chosen = effect_choose(facts, target, json_object_get(effect, "where"));
	if (kind->apply == apply_remove)
		return true;

	size_t weight = weigh(value, 0);

	if (weight > WORLD_STATE_LIMIT)
		return refuse_growth(err);
	*bytes += weight * (kind->chooses ? json_array_size(change->chosen) : 1);
	change->value = typed_copy(value);
	return true;
}

bool effects_apply(struct instance *instance, const struct facts *facts, json_t *effects,
		   struct error *err)
{
	size_t count = json_array_size(effects);
	OWNED(memory) struct change *changes = memory_new(count + 1, sizeof(*changes));
	size_t bytes = 0;
	bool ready = true;

	for (size_t i = 0; i < count && ready; i++)
		ready = prepare(instance, facts, json_array_get(effects, i), &changes[i], &bytes,
				err);
	ready = ready && make_room(instance, bytes, err);
	for (size_t i = 0; i < count; i++) {
		if (ready)
			changes[i].kind->apply(instance->state, &changes[i]);
		json_decref(changes[i].value);
		json_decref(changes[i].chosen);
	}
	return ready;
}

/* A program hands back 19.90 as 19.9. What it did not change stays as it was typed. */
static json_t *keep_unchanged(json_t *value, json_t *before)
{
	const char *spelling = typed_spelling(before), *key;
	json_t *member;

	if (spelling &&
	    (string_is(json_string_value(value), spelling) ||
	     (json_is_number(value) && json_number_value(value) == json_number_value(before))))
		return json_incref(before);
	for (size_t i = 0; (member = json_array_get(value, i)); i++)
		(void)json_array_set_new(value, i,
					 keep_unchanged(member, json_array_get(before, i)));
	json_object_foreach (value, key, member)
		json_put(value, key, keep_unchanged(member, json_object_get(before, key)));
	return json_incref(value);
}

bool effect_replace_state(struct instance *instance, json_t *state, struct error *err)
{
	size_t bytes = weigh(state, 0);

	if (bytes > WORLD_STATE_LIMIT)
		return refuse_growth(err);
	json_decref(keep_unchanged(state, instance->state));
	(void)json_object_clear(instance->state);
	(void)json_object_update(instance->state, state);
	instance->state_bytes = bytes;
	return true;
}
