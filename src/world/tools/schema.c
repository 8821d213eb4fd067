#include "world/tools/schema.h"

#include <math.h>

#include "world/condition/pattern.h"
#include "world/value.h"

static const char *const type_names[] = { "string", "number", "integer", "boolean",
					  "array",  "object", "null",	 NULL };
static const struct key type_name = { .type = KEY_TEXT, .choices = type_names };
static const struct key type_forms[] = {
	{ .type = KEY_TEXT, .choices = type_names },
	{ .type = KEY_LIST, .item = &type_name },
	{ 0 },
};
static const struct key inner_schema = { .type = KEY_OBJECT, .members = schema_keys };
static const struct key switch_or_schema[] = {
	{ .type = KEY_BOOL },
	{ .type = KEY_OBJECT, .members = schema_keys },
	{ 0 },
};

const struct key schema_keys[] = {
	{ "type", KEY_EITHER, "The value's type, or a list of types", .members = type_forms },
	{ "title", KEY_TEXT, "For the model" },
	{ "description", KEY_TEXT, "For the model" },
	{ "default", KEY_ANY, "For the model; it is not filled in" },
	{ "examples", KEY_LIST, "For the model" },
	{ "enum", KEY_LIST, "The values allowed" },
	{ "const", KEY_ANY, "The one value allowed" },
	{ "properties", KEY_MAP, "A schema for each key", .item = &inner_schema },
	{ "required", KEY_LIST, "The keys that must be there", .item = &keys_text_item },
	{ "additionalProperties", KEY_EITHER, "What other keys may hold",
	  .members = switch_or_schema },
	{ "items", KEY_OBJECT, "A schema for each item", .members = schema_keys },
	{ "anyOf", KEY_LIST, "Schemas of which one must fit", .item = &inner_schema },
	{ "pattern", KEY_TEXT, "A regular expression that the text must hold" },
	{ "minimum", KEY_NUMBER, "The least number", .min = INT64_MIN, .max = INT64_MAX },
	{ "maximum", KEY_NUMBER, "The greatest number", .min = INT64_MIN, .max = INT64_MAX },
	{ "exclusiveMinimum", KEY_NUMBER, "What a number must be above", .min = INT64_MIN,
	  .max = INT64_MAX },
	{ "exclusiveMaximum", KEY_NUMBER, "What a number must be below", .min = INT64_MIN,
	  .max = INT64_MAX },
	{ "minLength", KEY_INTEGER, "The fewest characters" },
	{ "maxLength", KEY_INTEGER, "The most characters" },
	{ "minItems", KEY_INTEGER, "The fewest items" },
	{ "maxItems", KEY_INTEGER, "The most items" },
	{ 0 },
};

/* What the table of keys cannot say. */
static bool check_inner(const struct document *document, json_t *schema, struct error *err)
{
	OWNED(patterns) struct patterns patterns = { 0 };
	const char *pattern = json_get_text(schema, "pattern");
	json_t *options = json_object_get(schema, "anyOf");
	const char *key;
	json_t *member;

	if (!json_is_object(schema))
		return true;
	json_object_foreach (schema, key, member)
		if (json_is_null(member) && !string_is(key, "const") && !string_is(key, "default"))
			return document_fail(document, schema, key, err, ERR_BAD_VALUE,
					     "'%s' is empty; fill it in or remove it", key);
	if (pattern && !patterns_add(&patterns, pattern, err)) {
		document_locate(document, schema, "pattern", err);
		return false;
	}
	json_object_foreach (json_object_get(schema, "properties"), key, member) {
		if (json_is_null(member))
			return document_fail(document, json_object_get(schema, "properties"), key,
					     err, ERR_BAD_VALUE,
					     "'%.80s' needs a schema, such as {type: string}", key);
		if (!check_inner(document, member, err))
			return false;
	}
	for (size_t i = 0; i < json_array_size(options); i++)
		if (!check_inner(document, json_array_get(options, i), err))
			return false;
	return check_inner(document, json_object_get(schema, "items"), err) &&
	       check_inner(document, json_object_get(schema, "additionalProperties"), err);
}

bool schema_check(const struct document *document, json_t *schema, struct error *err)
{
	return keys_check(document, schema, schema_keys, err) && check_inner(document, schema, err);
}

/* A value, and what the agent is to call it. The arguments as a whole have an empty path. */
struct subject {
	json_t *value;
	const char *path;
};

static bool refuse(const struct subject *subject, const char *demand, const json_t *detail,
		   const char *unit, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (subject->path[0])
		buffer_printf(&text, "'%.200s' %s", subject->path, demand);
	else
		buffer_printf(&text, "the arguments %s", demand);
	value_add_text(&text, detail);
	return error_set(err, ERR_BAD_ARGUMENTS, "%s%s", buffer_text(&text), unit);
}

static bool has_type(const json_t *value, const char *type)
{
	static const char *const names[] = {
		[JSON_OBJECT] = "object",  [JSON_ARRAY] = "array", [JSON_STRING] = "string",
		[JSON_INTEGER] = "number", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
		[JSON_FALSE] = "boolean",  [JSON_NULL] = "null",
	};
	double number = json_number_value(value);

	if (string_is(type, "integer"))
		return json_is_number(value) && number == floor(number);
	return string_is(type, names[json_typeof(value)]);
}

static bool fits_type(json_t *schema, const struct subject *subject, struct error *err)
{
	json_t *type = json_object_get(schema, "type");
	bool fits = !type || has_type(subject->value, json_string_value(type));

	for (size_t i = 0; i < json_array_size(type); i++)
		fits |= has_type(subject->value, json_string_value(json_array_get(type, i)));
	return fits || refuse(subject, "must be of type ", type, "", err);
}

static bool fits_choices(json_t *schema, const struct subject *subject, struct error *err)
{
	json_t *choices = json_object_get(schema, "enum");
	json_t *constant = json_object_get(schema, "const");

	if (choices && !value_is_among(subject->value, choices))
		return refuse(subject, "must be one of ", choices, "", err);
	return !constant || value_equal(subject->value, constant) ||
	       refuse(subject, "must be ", constant, "", err);
}

static bool fits_bounds(json_t *schema, const struct subject *subject, struct error *err)
{
	static const struct {
		const char *keyword, *type, *demand, *unit;
		int side; /* of the bound, on which the measure must lie */
		bool may_equal;
	} bounds[] = {
		{ "minimum", "number", "must be at least ", "", 1, true },
		{ "maximum", "number", "must be at most ", "", -1, true },
		{ "exclusiveMinimum", "number", "must be above ", "", 1, false },
		{ "exclusiveMaximum", "number", "must be below ", "", -1, false },
		{ "minLength", "string", "must have at least ", " characters", 1, true },
		{ "maxLength", "string", "must have at most ", " characters", -1, true },
		{ "minItems", "array", "must have at least ", " items", 1, true },
		{ "maxItems", "array", "must have at most ", " items", -1, true },
	};
	json_t *value = subject->value;

	for (size_t i = 0; i < COUNT_OF(bounds); i++) {
		json_t *bound = json_object_get(schema, bounds[i].keyword);

		if (!bound || !has_type(value, bounds[i].type))
			continue;

		double measure = json_is_number(value) ? json_number_value(value)
						       : (double)value_size(value);
		double margin = (measure - json_number_value(bound)) * bounds[i].side;

		if (margin < 0 || (margin == 0 && !bounds[i].may_equal))
			return refuse(subject, bounds[i].demand, bound, bounds[i].unit, err);
	}
	return true;
}

static bool fits_pattern(json_t *schema, const struct subject *subject, struct error *err)
{
	OWNED(patterns) struct patterns patterns = { 0 };
	const char *pattern = json_get_text(schema, "pattern");

	if (!pattern || !json_is_string(subject->value))
		return true;
	if (!patterns_add(&patterns, pattern, err))
		return false;
	return patterns_search(&patterns, pattern, json_string_value(subject->value),
			       json_string_length(subject->value)) == TRUTH_YES ||
	       refuse(subject, "must match ", json_object_get(schema, "pattern"), "", err);
}

static bool fits(json_t *schema, const struct subject *subject, struct error *err);

static bool fits_options(json_t *schema, const struct subject *subject, struct error *err)
{
	json_t *options = json_object_get(schema, "anyOf");
	struct error ignored;

	for (size_t i = 0; i < json_array_size(options); i++)
		if (fits(json_array_get(options, i), subject, &ignored))
			return true;
	return !options || refuse(subject, "must fit one of ", options, "", err);
}

static bool fits_items(json_t *schema, const struct subject *subject, struct error *err)
{
	json_t *items = json_object_get(schema, "items");

	for (size_t i = 0; items && i < json_array_size(subject->value); i++) {
		OWNED(str) char *path = string_format("%s[%zu]", subject->path, i);

		if (!fits(items, &(struct subject){ json_array_get(subject->value, i), path }, err))
			return false;
	}
	return true;
}

static bool fits_members(json_t *schema, const struct subject *subject, struct error *err)
{
	json_t *properties = json_object_get(schema, "properties");
	json_t *required = json_object_get(schema, "required");
	json_t *others = json_object_get(schema, "additionalProperties");
	const char *key;
	json_t *member;

	for (size_t i = 0; json_is_object(subject->value) && i < json_array_size(required); i++) {
		json_t *name = json_array_get(required, i);

		if (!json_object_get(subject->value, json_string_value(name)))
			return refuse(subject, "must have '", name, "'", err);
	}
	json_object_foreach (subject->value, key, member) {
		json_t *own = json_object_get(properties, key);
		OWNED(str)
		char *path =
			string_format("%s%s%.80s", subject->path, subject->path[0] ? "." : "", key);

		if (!own && json_is_false(others)) {
			OWNED(str) char *known = value_list_keys(properties);

			return error_set(err, ERR_BAD_ARGUMENTS,
					 "'%s' is not known; the known keys are: %s", path, known);
		}
		if (!fits(own ? own : others, &(struct subject){ member, path }, err))
			return false;
	}
	return true;
}

static bool fits(json_t *schema, const struct subject *subject, struct error *err)
{
	return !json_is_object(schema) ||
	       (fits_type(schema, subject, err) && fits_choices(schema, subject, err) &&
		fits_bounds(schema, subject, err) && fits_pattern(schema, subject, err) &&
		fits_options(schema, subject, err) && fits_items(schema, subject, err) &&
		fits_members(schema, subject, err));
}

bool schema_validate(json_t *schema, json_t *args, struct error *err)
{
	if (!json_is_object(args))
		return error_set(err, ERR_BAD_ARGUMENTS, "the arguments must be a JSON object");
	return fits(schema, &(struct subject){ args, "" }, err);
}
