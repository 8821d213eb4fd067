#include "base/keys.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/typed.h"

const struct key keys_text_item = { .type = KEY_TEXT };
const struct key keys_scalar_item = { .type = KEY_SCALAR };
const struct key keys_value_item = { .type = KEY_SCALAR, .keeps_number = true };

#define ONLY(type) (1U << (type))
#define NUMBERS (ONLY(JSON_INTEGER) | ONLY(JSON_REAL))

static const struct {
	unsigned accepts;
	const char *words;
} types[] = {
	[KEY_ANY] = { ~0U, "anything" },
	[KEY_TEXT] = { ONLY(JSON_STRING), "text" },
	[KEY_SCALAR] = { ONLY(JSON_STRING) | NUMBERS, "text or a number" },
	[KEY_BOOL] = { ONLY(JSON_TRUE) | ONLY(JSON_FALSE), "true or false" },
	[KEY_INTEGER] = { ONLY(JSON_INTEGER), "a whole number" },
	[KEY_NUMBER] = { NUMBERS, "a number" },
	[KEY_DURATION] = { ONLY(JSON_STRING) | NUMBERS, "a duration such as 30s" },
	[KEY_SIZE] = { ONLY(JSON_STRING) | ONLY(JSON_INTEGER), "a size such as 256MiB" },
	[KEY_OBJECT] = { ONLY(JSON_OBJECT) | ONLY(JSON_NULL), "a mapping" },
	[KEY_LIST] = { ONLY(JSON_ARRAY) | ONLY(JSON_NULL), "a list" },
	[KEY_MAP] = { ONLY(JSON_OBJECT) | ONLY(JSON_NULL), "a mapping" },
	[KEY_EITHER] = { 0, "" },
	[KEY_INCLUDE] = { 0, "" },
};

/* Where a value stands, for messages. */
struct place {
	const struct document *document;
	const json_t *holder;
	const char *key;
	const char *label;
};

#define place_fail(place, err, ...) \
	document_fail((place)->document, (place)->holder, (place)->key, err, __VA_ARGS__)

static char *plain_scalar(const json_t *value)
{
	struct buffer text = { 0 };

	if (json_is_string(value))
		return string_copy(json_string_value(value));
	if (json_is_number(value))
		json_add_compact(&text, value);
	return text.data;
}

char *keys_scalar(const json_t *value)
{
	const char *spelling = typed_spelling(value);

	return spelling ? string_copy(spelling) : plain_scalar(value);
}

static bool parse_quantity(const json_t *value, enum key_type type, int64_t *out, struct error *err)
{
	OWNED(str) char *text = plain_scalar(value);

	return (type == KEY_SIZE ? units_parse_size : units_parse_duration)(text ? text : "", out,
									    err);
}

static int64_t quantity(const json_t *value, enum key_type type, int64_t fallback)
{
	struct error ignored;
	int64_t parsed;

	return value && parse_quantity(value, type, &parsed, &ignored) ? parsed : fallback;
}

int64_t keys_duration_ms(const json_t *object, const char *name, int64_t fallback)
{
	return quantity(json_object_get(object, name), KEY_DURATION, fallback);
}

int64_t keys_size_bytes(const json_t *object, const char *name, int64_t fallback)
{
	return quantity(json_object_get(object, name), KEY_SIZE, fallback);
}

static const struct key *nearest_key(const struct key *table, const char *name)
{
	const struct key *best = NULL;

	for (const struct key *row = table; row->type; row++) {
		const struct key *key =
			row->type == KEY_INCLUDE ? nearest_key(row->members, name) : row;

		if (key && string_is(key->name, name))
			return key;
		if (key &&
		    (!best || text_distance(key->name, name) < text_distance(best->name, name)))
			best = key;
	}
	return best;
}

static bool is_named(const struct key *key, const char *name)
{
	if (key->name && string_ends(key->name, "*"))
		return strncmp(key->name, name, strlen(key->name) - 1) == 0;
	return string_is(key->name, name);
}

static const struct key *find_key(const struct key *table, const char *name)
{
	for (const struct key *row = table; row->type; row++) {
		const struct key *key =
			row->type == KEY_INCLUDE ? find_key(row->members, name) : row;

		if (key && is_named(key, name))
			return key;
	}
	return NULL;
}

/* The JSON types that it takes, as bits. */
static unsigned accepted_by(const struct key *key)
{
	unsigned accepts = types[key->type].accepts;

	for (const struct key *form = key->members; key->type == KEY_EITHER && form->type; form++)
		accepts |= accepted_by(form);
	return accepts;
}

static json_t *boolean_named(const char *word)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on" };

	for (size_t i = 0; word && i < COUNT_OF(words); i++)
		if (strcasecmp(word, words[i]) == 0)
			return json_boolean(i % 2);
	return NULL;
}

/* What should stand in place of the value at `name`, or in a list at `index`. NULL for itself. */
static json_t *as_meant(const struct document *document, const json_t *holder, const char *name,
			size_t index, const struct key *key)
{
	const json_t *value = name ? json_object_get(holder, name) : json_array_get(holder, index);

	if (key->type == KEY_SCALAR && json_is_boolean(value))
		return json_from_text(document_word(document, holder, name, index)
					      ?: (json_is_true(value) ? "true" : "false"));
	if (key->type == KEY_SCALAR && !key->keeps_number && typed_spelling(value))
		return typed_text(value);
	if (key->type == KEY_INTEGER && json_is_real(value) &&
	    json_real_value(value) == floor(json_real_value(value)) &&
	    fabs(json_real_value(value)) < 0x1p63)
		return json_integer((json_int_t)json_real_value(value));
	if (document &&
	    (accepted_by(key) & (ONLY(JSON_TRUE) | ONLY(JSON_STRING))) == ONLY(JSON_TRUE))
		return boolean_named(json_string_value(value));
	return NULL;
}

static bool check_value(const struct place *place, json_t *value, const struct key *key,
			struct error *err);

static bool check_required(const struct place *place, const json_t *object, const struct key *table,
			   struct error *err)
{
	for (const struct key *key = table; key->type; key++) {
		if (key->type == KEY_INCLUDE && !check_required(place, object, key->members, err))
			return false;
		if (key->required && !json_object_get(object, key->name))
			return place_fail(place, err, ERR_MISSING_KEY, "%s needs the key '%s'",
					  place->label, key->name);
	}
	return true;
}

static bool check_members(const struct place *place, json_t *object, const struct key *parent,
			  struct error *err)
{
	const char *name;
	json_t *member;

	json_object_foreach (object, name, member) {
		const struct key *key =
			parent->members ? find_key(parent->members, name) : parent->item;
		OWNED(str) char *label = string_format("'%.80s'", name);
		struct place inner = { place->document, object, name, label };

		if (!key && parent->members) {
			const struct key *nearest = nearest_key(parent->members, name);

			return place_fail(&inner, err, ERR_UNKNOWN_KEY,
					  "unknown key %s; the nearest known key is '%s'", label,
					  nearest ? nearest->name : "");
		}
		if (!key)
			continue;
		json_put(object, name, as_meant(place->document, object, name, 0, key));
		if (!check_value(&inner, json_object_get(object, name), key, err))
			return false;
	}
	return !parent->members || check_required(place, object, parent->members, err);
}

static bool check_items(const struct place *place, json_t *list, const struct key *item,
			struct error *err)
{
	for (size_t i = 0; item && i < json_array_size(list); i++) {
		json_t *meant = as_meant(place->document, list, NULL, i, item);

		if (meant)
			(void)json_array_set_new(list, i, meant);

		json_t *value = json_array_get(list, i);
		OWNED(str) char *label = string_format("item %zu of %s", i + 1, place->label);
		/* true, false and null are shared values, and have no line of their own. */
		bool shared = json_is_boolean(value) || json_is_null(value);
		struct place inner = { place->document, shared ? list : value, NULL, label };

		if (!check_value(&inner, value, item, err))
			return false;
	}
	return true;
}

static bool check_choice(const struct place *place, const char *text, const char *const *choices,
			 struct error *err)
{
	OWNED(buffer) struct buffer list = { 0 };

	for (; *choices; choices++) {
		if (string_is(*choices, text))
			return true;
		buffer_printf(&list, "%s%s", list.length ? ", " : "", *choices);
	}
	return place_fail(place, err, ERR_BAD_VALUE, "%s is '%.80s', but must be one of: %s",
			  place->label, text, buffer_text(&list));
}

static bool check_range(const struct place *place, double number, const struct key *key,
			struct error *err)
{
	if (key->min == INT64_MIN && key->max == INT64_MAX)
		return true;
	if (key->max > key->min && (number < (double)key->min || number > (double)key->max))
		return place_fail(place, err, ERR_BAD_VALUE,
				  "%s must be from %" PRId64 " to %" PRId64, place->label, key->min,
				  key->max);
	if (number < (double)key->min)
		return place_fail(place, err, ERR_BAD_VALUE, "%s must be at least %" PRId64,
				  place->label, key->min);
	return true;
}

static bool check_either(const struct place *place, json_t *value, const struct key *options,
			 struct error *err)
{
	OWNED(buffer) struct buffer words = { 0 };

	for (const struct key *option = options; option->type; option++) {
		if (types[option->type].accepts & ONLY(json_typeof(value)))
			return check_value(place, value, option, err);
		buffer_printf(&words, "%s%s", words.length ? " or " : "",
			      types[option->type].words);
	}
	return place_fail(place, err, ERR_BAD_VALUE, "%s must be %s, but is %s", place->label,
			  buffer_text(&words), json_type_words(value));
}

static const char *remedy_for(const struct key *key, const json_t *value)
{
	const char *text = json_string_value(value);

	if (key->type == KEY_TEXT && (json_is_number(value) || json_is_boolean(value)))
		return "; quote it";
	if (key->type == KEY_SCALAR && json_is_null(value))
		return "; write \"\" for an empty text";
	if ((types[key->type].accepts & NUMBERS) && text && *text &&
	    !text[strspn(text, "0123456789.")])
		return "; write it with no quotes and no leading zero";
	return "";
}

static bool check_value(const struct place *place, json_t *value, const struct key *key,
			struct error *err)
{
	int64_t amount;

	if (key->type == KEY_EITHER)
		return check_either(place, value, key->members, err);
	if (!(types[key->type].accepts & ONLY(json_typeof(value))))
		return place_fail(place, err, ERR_BAD_VALUE, "%s must be %s, but is %s%s",
				  place->label, types[key->type].words, json_type_words(value),
				  remedy_for(key, value));
	switch (key->type) {
	case KEY_TEXT:
		return !key->choices ||
		       check_choice(place, json_string_value(value), key->choices, err);
	case KEY_INTEGER:
	case KEY_NUMBER:
		return check_range(place, json_number_value(value), key, err);
	case KEY_DURATION:
	case KEY_SIZE:
		return parse_quantity(value, key->type, &amount, err) ||
		       place_fail(place, err, ERR_BAD_VALUE, "%s: %s", place->label, err->message);
	case KEY_OBJECT:
	case KEY_MAP:
		return check_members(place, value, key, err);
	case KEY_LIST:
		return check_items(place, value, key->item, err);
	default:
		return true;
	}
}

bool keys_check(const struct document *document, json_t *value, const struct key *table,
		struct error *err)
{
	struct place place = { document, value, NULL,
			       document && value == document->root ? "the file" : "this entry" };

	if (!json_is_object(value))
		return place_fail(&place, err, ERR_BAD_VALUE, "%s must be a mapping, but is %s",
				  place.label, json_type_words(value));
	return check_members(&place, value, &(struct key){ .members = table }, err);
}
