/* The keywords that test one value, and hold no other schema. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "world/codes.h"
#include "world/tools/schema_subject.h"
#include "world/tools/schema_text.h"
#include "world/tools/shape.h"
#include "world/value.h"

#define DETAIL_BYTES 600
#define PATH_BYTES 200
/* Comparing or counting this many bytes is one step. */
#define STEP_BYTES 8
/* A short pattern can compile to 64 KiB, and is kept to the end. */
#define STEPS_TO_COMPILE 32768

bool subject_spend(const struct subject *subject, size_t steps)
{
	size_t *left = &subject->validation->steps;

	*left -= steps < *left ? steps : *left;
	return *left > 0;
}

bool subject_spend_on(const struct subject *subject, const char *text)
{
	return subject->validation->steps &&
	       subject_spend(subject, 2 + (text ? strlen(text) : 0) / STEP_BYTES);
}

bool subject_matches(const struct subject *subject, const char *pattern, const char *text,
		     size_t length)
{
	struct validation *validation = subject->validation;
	const size_t compiled = validation->patterns.count;
	enum truth found = TRUTH_UNDECIDED;
	struct error ignored;

	if (!subject_spend(subject, strlen(pattern) + compiled + length / STEP_BYTES))
		return false;

	OWNED(str) char *ours = schema_pattern_translate(pattern);

	if (patterns_add(&validation->patterns, ours, &ignored) &&
	    subject_spend(subject, (validation->patterns.count - compiled) * STEPS_TO_COMPILE))
		found = patterns_search_within(&validation->patterns, ours, text, length,
					       &validation->steps);
	if (found == TRUTH_UNDECIDED)
		validation->steps = 0;
	return found == TRUTH_YES;
}

static void add_path(struct buffer *out, const struct subject *subject)
{
	if (!subject->holder)
		return;
	add_path(out, subject->holder);
	if (!subject->key)
		buffer_printf(out, "[%zu]", subject->index);
	else
		buffer_printf(out, "%s%.*s", out->length ? "." : "",
			      (int)text_prefix_bytes(subject->key, strlen(subject->key), 80),
			      subject->key);
}

static void shorten(struct buffer *text, size_t bytes)
{
	if (text->length <= bytes)
		return;
	buffer_truncate(text, text_prefix_bytes(text->data, text->length, bytes));
	buffer_add_text(text, "...");
}

bool subject_refuse(const struct subject *subject, const char *demand, const json_t *detail,
		    const char *unit, struct error *err)
{
	OWNED(buffer) struct buffer path = { 0 }, words = { 0 };

	if (!err || !subject->validation->steps)
		return false;
	add_path(&path, subject);
	shorten(&path, PATH_BYTES);
	if (json_is_null(detail) && !subject->validation->as_released)
		buffer_add_text(&words, "null");
	value_add_text(&words, detail);
	(void)subject_spend(subject, words.length + strlen(unit));
	if (!subject->validation->as_released)
		shorten(&words, DETAIL_BYTES);
	if (!subject->holder)
		return error_set(err, ERR_BAD_ARGUMENTS, "the arguments %s%s%s", demand,
				 buffer_text(&words), unit);
	return error_set(err, ERR_BAD_ARGUMENTS, "'%s' %s%s%s", buffer_text(&path), demand,
			 buffer_text(&words), unit);
}

static bool fits_type(json_t *schema, const struct subject *subject, struct error *err)
{
	json_t *type = json_object_get(schema, "type");

	return subject_spend(subject, 8 * json_array_size(type)) &&
	       ((shape_types_named(schema) & shape_type_of(subject->value)) ||
		subject_refuse(subject, "must be of type ", type, "", err));
}

/* Exact, so that 1 equals 1.0 and never "1". It pays for what it looks at. */
static bool is_same(const struct subject *subject, json_t *a, json_t *b)
{
	const char *key;
	json_t *member;

	if (!b || !subject_spend(subject, 2 + json_string_length(a) / STEP_BYTES))
		return false;
	if (json_typeof(a) != json_typeof(b))
		return json_is_number(a) && json_is_number(b) &&
		       json_number_value(a) == json_number_value(b);
	if (!json_is_array(a) && !json_is_object(a))
		return json_equal(a, b);
	if (value_size(a) != value_size(b))
		return false;
	for (size_t i = 0; i < json_array_size(a); i++)
		if (!is_same(subject, json_array_get(a, i), json_array_get(b, i)))
			return false;
	json_object_foreach (a, key, member)
		if (!subject_spend_on(subject, key) ||
		    !is_same(subject, member, json_object_get(b, key)))
			return false;
	return true;
}

static bool fits_choices(json_t *schema, const struct subject *subject, struct error *err)
{
	json_t *choices = json_object_get(schema, "enum");
	json_t *constant = json_object_get(schema, "const");
	bool listed = !choices;

	for (size_t i = 0; !listed && i < json_array_size(choices); i++)
		listed = is_same(subject, json_array_get(choices, i), subject->value);
	if (!listed)
		return subject_refuse(subject, "must be one of ", choices, "", err);
	return !constant || is_same(subject, constant, subject->value) ||
	       subject_refuse(subject, "must be ", constant, "", err);
}

static const struct bound {
	const char *keyword;
	unsigned types;
	const char *demand, *unit;
	int side; /* of the bound, on which the measure must lie */
	bool may_equal;
	const char *flag; /* draft 4: the bound applies only if this keyword is true */
} bounds[] = {
	{ "minimum", SHAPE_NUMBER, "must be above ", "", 1, false, "exclusiveMinimum" },
	{ "maximum", SHAPE_NUMBER, "must be below ", "", -1, false, "exclusiveMaximum" },
	{ "minimum", SHAPE_NUMBER, "must be at least ", "", 1, true },
	{ "maximum", SHAPE_NUMBER, "must be at most ", "", -1, true },
	{ "exclusiveMinimum", SHAPE_NUMBER, "must be above ", "", 1, false },
	{ "exclusiveMaximum", SHAPE_NUMBER, "must be below ", "", -1, false },
	{ "ge", SHAPE_NUMBER, "must be at least ", "", 1, true },
	{ "le", SHAPE_NUMBER, "must be at most ", "", -1, true },
	{ "gt", SHAPE_NUMBER, "must be above ", "", 1, false },
	{ "lt", SHAPE_NUMBER, "must be below ", "", -1, false },
	{ "minLength", SHAPE_STRING, "must have at least ", " characters", 1, true },
	{ "maxLength", SHAPE_STRING, "must have at most ", " characters", -1, true },
	{ "minItems", SHAPE_ARRAY, "must have at least ", " items", 1, true },
	{ "maxItems", SHAPE_ARRAY, "must have at most ", " items", -1, true },
	{ "minProperties", SHAPE_OBJECT, "must have at least ", " keys", 1, true },
	{ "maxProperties", SHAPE_OBJECT, "must have at most ", " keys", -1, true },
};

static bool fits_bounds(json_t *schema, const struct subject *subject, struct error *err)
{
	json_t *value = subject->value;
	unsigned type = shape_type_of(value);

	for (const struct bound *row = bounds; row < bounds + COUNT_OF(bounds); row++) {
		json_t *bound = row->types & type ? json_object_get(schema, row->keyword) : NULL;

		if (!json_is_number(bound) ||
		    (row->flag && !json_get_bool(schema, row->flag, false)))
			continue;
		if (!subject_spend(subject, json_string_length(value) / STEP_BYTES))
			return false;

		double measure = json_is_number(value) ? json_number_value(value)
						       : (double)value_size(value);
		double margin = (measure - json_number_value(bound)) * row->side;

		if (margin < 0 || (margin == 0 && !row->may_equal))
			return subject_refuse(subject, row->demand, bound, row->unit, err);
	}
	return true;
}

/* As decimals: 19.99 is a multiple of 0.01, though the nearest doubles do not divide. */
static bool fits_step(json_t *schema, const struct subject *subject, struct error *err)
{
	json_t *step = json_object_get(schema, "multipleOf"), *value = subject->value;

	if (!step || !json_is_number(value))
		return true;

	double times = json_number_value(value) / json_number_value(step);
	bool divides = json_is_integer(value) && json_is_integer(step)
			       ? json_integer_value(value) % json_integer_value(step) == 0
			       : fabs(times - round(times)) <= fabs(times) * 2 * DBL_EPSILON;

	return divides || subject_refuse(subject, "must be a multiple of ", step, "", err);
}

static bool fits_pattern(json_t *schema, const struct subject *subject, struct error *err)
{
	const char *text = json_string_value(subject->value);
	json_t *pattern = json_object_get(schema, "pattern");

	return !text || !pattern ||
	       subject_matches(subject, json_string_value(pattern), text,
			       json_string_length(subject->value)) ||
	       subject_refuse(subject, "must match ", pattern, "", err);
}

static bool fits_unique(json_t *schema, const struct subject *subject, struct error *err)
{
	json_t *list = subject->value, *item;

	if (!json_is_array(list) || !json_get_bool(schema, "uniqueItems", false))
		return true;
	for (size_t i = 0; subject->validation->steps && (item = json_array_get(list, i)); i++)
		for (size_t earlier = 0; earlier < i; earlier++)
			if (is_same(subject, item, json_array_get(list, earlier)))
				return subject_refuse(subject, "must not repeat an item, such as ",
						      item, "", err);
	return true;
}

static bool has_keys(const json_t *names, const struct subject *subject, struct error *err)
{
	json_t *name;

	for (size_t i = 0; (name = json_array_get(names, i)); i++)
		if (!subject_spend_on(subject, json_string_value(name)) ||
		    !json_object_get(subject->value, json_string_value(name)))
			return subject_refuse(subject, "must have '", name, "'", err);
	return true;
}

bool subject_fits_required(json_t *schema, const struct subject *subject, struct error *err)
{
	static const char *const dependents[] = { "dependentRequired", "dependencies" };
	const char *key;
	json_t *names;

	for (size_t i = 0; i < COUNT_OF(dependents); i++)
		json_object_foreach (json_object_get(schema, dependents[i]), key, names)
			if (subject_spend_on(subject, key) &&
			    json_object_get(subject->value, key) && !has_keys(names, subject, err))
				return false;
	return has_keys(json_object_get(schema, "required"), subject, err);
}

bool subject_fits_plain(json_t *schema, const struct subject *subject, struct error *err)
{
	return fits_type(schema, subject, err) && fits_choices(schema, subject, err) &&
	       fits_bounds(schema, subject, err) && fits_step(schema, subject, err) &&
	       fits_pattern(schema, subject, err) && fits_unique(schema, subject, err);
}
