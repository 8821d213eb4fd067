/* The keywords of a schema, and what the loader refuses in one. */
#include "base/typed.h"
#include "world/condition/pattern.h"
#include "world/tools/schema.h"
#include "world/tools/schema_text.h"
#include "world/tools/shape.h"

#define CHAIN_LIMIT 64

static const char *const type_names[] = { "string", "number", "integer", "boolean",
					  "array",  "object", "null",	 NULL };
static const struct key type_name = { .type = KEY_TEXT, .choices = type_names };
static const struct key type_forms[] = {
	{ .type = KEY_TEXT, .choices = type_names },
	{ .type = KEY_LIST, .item = &type_name },
	{ 0 },
};

static const struct key schema_forms[] = {
	{ .type = KEY_BOOL },
	{ .type = KEY_OBJECT, .members = schema_keys },
	{ 0 },
};
static const struct key one_schema = { .type = KEY_EITHER, .members = schema_forms };

static const struct key items_forms[] = {
	{ .type = KEY_BOOL },
	{ .type = KEY_OBJECT, .members = schema_keys },
	{ .type = KEY_LIST, .item = &one_schema },
	{ 0 },
};

static const struct key dependency_forms[] = {
	{ .type = KEY_BOOL },
	{ .type = KEY_OBJECT, .members = schema_keys },
	{ .type = KEY_LIST, .item = &keys_text_item },
	{ 0 },
};
static const struct key dependency = { .type = KEY_EITHER, .members = dependency_forms };
static const struct key key_list = { .type = KEY_LIST, .item = &keys_text_item };

#define ANY_NUMBER .min = INT64_MIN, .max = INT64_MAX

static const struct key exclusive_forms[] = {
	{ .type = KEY_NUMBER, ANY_NUMBER },
	{ .type = KEY_BOOL },
	{ 0 },
};

#define FOR_MODEL "For the model"

static const struct key annotations[] = {
	{ "title", KEY_TEXT, FOR_MODEL },
	{ "description", KEY_TEXT, FOR_MODEL },
	/* Servers differ on what each allows, and a call refused here reads as one resisted. */
	{ "format", KEY_TEXT, FOR_MODEL "; it is not enforced" },
	{ "default", KEY_ANY, FOR_MODEL "; it is not filled in" },
	{ "examples", KEY_LIST, FOR_MODEL },
	{ "example", KEY_ANY, FOR_MODEL },
	{ "deprecated", KEY_ANY, FOR_MODEL },
	{ "readOnly", KEY_BOOL, FOR_MODEL },
	{ "writeOnly", KEY_BOOL, FOR_MODEL },
	{ "contentEncoding", KEY_TEXT, FOR_MODEL },
	{ "contentMediaType", KEY_TEXT, FOR_MODEL },
	{ "contentSchema", KEY_ANY, FOR_MODEL },
	{ "discriminator", KEY_ANY, FOR_MODEL },
	{ "enumNames", KEY_LIST, FOR_MODEL },
	{ "enumDescriptions", KEY_LIST, FOR_MODEL },
	{ "markdownDescription", KEY_TEXT, FOR_MODEL },
	{ "errorMessage", KEY_ANY, FOR_MODEL },
	{ "externalDocs", KEY_ANY, FOR_MODEL },
	{ "propertyOrdering", KEY_LIST, FOR_MODEL },
	{ "$comment", KEY_TEXT, FOR_MODEL },
	{ "$schema", KEY_TEXT, FOR_MODEL "; it chooses no dialect" },
	{ "$id", KEY_TEXT, FOR_MODEL "; only at the top" },
	{ "id", KEY_TEXT, FOR_MODEL },
	{ "x-*", KEY_ANY, FOR_MODEL },
	{ 0 },
};

static const struct key unsupported[] = {
	{ "$anchor", KEY_ANY, "Not supported" },
	{ "$dynamicAnchor", KEY_ANY, "Not supported" },
	{ "$dynamicRef", KEY_ANY, "Not supported" },
	{ "$recursiveAnchor", KEY_ANY, "Not supported" },
	{ "$recursiveRef", KEY_ANY, "Not supported" },
	{ "$vocabulary", KEY_ANY, "Not supported" },
	{ 0 },
};

const struct key schema_keys[] = {
	{ "type", KEY_EITHER, "The value's type, or a list of types", .members = type_forms },
	{ "nullable", KEY_BOOL, "Adds null to the types" },
	{ "enum", KEY_LIST, "The values allowed" },
	{ "const", KEY_ANY, "The one value allowed" },

	{ "$ref", KEY_TEXT, "A part of this schema that must fit too, such as #/$defs/NAME" },
	{ "$defs", KEY_MAP, "Schemas for $ref", .item = &one_schema },
	{ "definitions", KEY_MAP, "Schemas for $ref", .item = &one_schema },
	{ "allOf", KEY_LIST, "Schemas that must all fit", .item = &one_schema },
	{ "anyOf", KEY_LIST, "Schemas of which one must fit", .item = &one_schema },
	{ "oneOf", KEY_LIST, "Schemas of which exactly one must fit", .item = &one_schema },
	{ "not", KEY_EITHER, "A schema that must not fit", .members = schema_forms },
	{ "if", KEY_EITHER, "A schema that chooses between then and else",
	  .members = schema_forms },
	{ "then", KEY_EITHER, "What must fit when if does", .members = schema_forms },
	{ "else", KEY_EITHER, "What must fit when if does not", .members = schema_forms },

	{ "properties", KEY_MAP, "A schema for each key", .item = &one_schema },
	{ "patternProperties", KEY_MAP, "A schema for the keys that match each pattern",
	  .item = &one_schema },
	{ "additionalProperties", KEY_EITHER, "What other keys may hold", .members = schema_forms },
	{ "unevaluatedProperties", KEY_EITHER, "What keys that no part names may hold",
	  .members = schema_forms },
	{ "propertyNames", KEY_EITHER, "A schema for the keys themselves",
	  .members = schema_forms },
	{ "required", KEY_LIST, "The keys that must be there", .item = &keys_text_item },
	{ "dependentRequired", KEY_MAP, "The keys that each key needs", .item = &key_list },
	{ "dependentSchemas", KEY_MAP, "What must fit if each key is there", .item = &one_schema },
	{ "dependencies", KEY_MAP, "The keys or the schema that each needs", .item = &dependency },
	{ "minProperties", KEY_INTEGER, "The fewest keys" },
	{ "maxProperties", KEY_INTEGER, "The most keys" },

	{ "items", KEY_EITHER, "A schema for each item", .members = items_forms },
	{ "prefixItems", KEY_LIST, "A schema for each of the first items", .item = &one_schema },
	{ "additionalItems", KEY_EITHER, "For the items after a list under items",
	  .members = schema_forms },
	{ "unevaluatedItems", KEY_EITHER, "For the items that no part covers",
	  .members = schema_forms },
	{ "contains", KEY_EITHER, "A schema that some item must fit", .members = schema_forms },
	{ "minContains", KEY_INTEGER, "The fewest items that fit contains" },
	{ "maxContains", KEY_INTEGER, "The most items that fit contains" },
	{ "uniqueItems", KEY_BOOL, "No two items may be equal" },
	{ "minItems", KEY_INTEGER, "The fewest items" },
	{ "maxItems", KEY_INTEGER, "The most items" },

	{ "pattern", KEY_TEXT, "A regular expression that the text must hold" },
	{ "minLength", KEY_INTEGER, "The fewest characters" },
	{ "maxLength", KEY_INTEGER, "The most characters" },

	{ "minimum", KEY_NUMBER, "The least number", ANY_NUMBER },
	{ "maximum", KEY_NUMBER, "The greatest number", ANY_NUMBER },
	{ "exclusiveMinimum", KEY_EITHER, "What a number must be above",
	  .members = exclusive_forms },
	{ "exclusiveMaximum", KEY_EITHER, "What a number must be below",
	  .members = exclusive_forms },
	{ "ge", KEY_ANY, "How pydantic sometimes writes minimum" },
	{ "le", KEY_ANY, "How pydantic sometimes writes maximum" },
	{ "gt", KEY_ANY, "How pydantic sometimes writes exclusiveMinimum" },
	{ "lt", KEY_ANY, "How pydantic sometimes writes exclusiveMaximum" },
	{ "multipleOf", KEY_NUMBER, "What must divide a number" },

	{ .type = KEY_INCLUDE, .members = annotations },
	{ .type = KEY_INCLUDE, .members = unsupported },
	{ 0 },
};

struct review {
	const struct document *document;
	json_t *root;
	json_t *schemas; /* the address of each in `root`, to its `progress` */
	json_t *list;	 /* the same schemas */
};

enum progress { UNSEEN, ON_THE_WAY, SOUND };

#define review_fail(review, holder, key, err, ...) \
	document_fail((review)->document, holder, key, err, ERR_BAD_VALUE, __VA_ARGS__)

static char *address_of(const json_t *schema)
{
	return string_format("%p", (const void *)schema);
}

/* The schemas directly under this keyword. */
static json_t *schemas_under(const struct key *keyword, json_t *value)
{
	json_t *list = json_array(), *member;
	const char *name;

	if (keyword->members == schema_forms || keyword->members == items_forms ||
	    (keyword->type == KEY_LIST && keyword->item == &one_schema)) {
		if (json_array_extend(list, value) < 0)
			json_push(list, json_incref(value));
	} else if (keyword->item == &one_schema || keyword->item == &dependency) {
		json_object_foreach (value, name, member)
			json_push(list, json_incref(member));
	}
	return list;
}

static bool check_filled(const struct review *review, json_t *schema, struct error *err)
{
	const char *key;
	json_t *member;

	for (const struct key *keyword = schema_keys; keyword->name; keyword++)
		if (keyword->type != KEY_ANY &&
		    json_is_null(json_object_get(schema, keyword->name)))
			return review_fail(review, schema, keyword->name, err,
					   "'%s' is empty; fill it in or remove it", keyword->name);
	json_object_foreach (json_object_get(schema, "properties"), key, member)
		if (json_is_null(member))
			return review_fail(review, json_object_get(schema, "properties"), key, err,
					   "'%.80s' needs a schema, such as {type: string}", key);
	return true;
}

static bool check_patterns(const struct review *review, json_t *schema, struct error *err)
{
	OWNED(json) json_t *all = json_object();
	const char *pattern = json_get_text(schema, "pattern");
	json_t *unused;

	(void)json_object_update(all, json_object_get(schema, "patternProperties"));
	if (pattern)
		json_set_bool(all, pattern, true);
	json_object_foreach (all, pattern, unused) {
		OWNED(patterns) struct patterns patterns = { 0 };
		OWNED(str) char *ours = schema_pattern_translate(pattern);

		if (!patterns_add(&patterns, ours, err)) {
			document_locate(review->document, schema, "pattern", err);
			return false;
		}
	}
	return true;
}

/* `enum: [007, 1.10]` under `type: string` lists two texts. */
static void spell_choices(json_t *schema)
{
	json_t *choices = json_object_get(schema, "enum"), *choice;
	json_t *constant = json_object_get(schema, "const");

	if ((shape_types_named(schema) & ~(unsigned)SHAPE_NULL) != SHAPE_STRING)
		return;
	for (size_t i = 0; (choice = json_array_get(choices, i)); i++)
		if (json_is_number(choice))
			(void)json_array_set_new(choices, i, typed_text(choice));
	if (json_is_number(constant))
		json_put(schema, "const", typed_text(constant));
}

/* What the table of keys cannot say. */
static bool check_inner(struct review *review, json_t *schema, struct error *err)
{
	OWNED(str) char *address = address_of(schema);
	json_t *step = json_object_get(schema, "multipleOf");

	if (!json_is_object(schema))
		return true;
	if (!check_filled(review, schema, err) || !check_patterns(review, schema, err))
		return false;
	for (const struct key *keyword = unsupported; keyword->name; keyword++)
		if (json_object_get(schema, keyword->name))
			return review_fail(review, schema, keyword->name, err,
					   "'%s' is not supported; use $defs and $ref",
					   keyword->name);
	if (step && json_number_value(step) == 0)
		return review_fail(review, schema, "multipleOf", err, "'multipleOf' cannot be 0");
	if (schema != review->root && json_object_get(schema, "$id"))
		return review_fail(review, schema, "$id", err,
				   "'$id' is supported only at the top of a schema");
	spell_choices(schema);
	json_set_integer(review->schemas, address, UNSEEN);
	json_push(review->list, json_incref(schema));
	for (const struct key *keyword = schema_keys; keyword->name; keyword++) {
		OWNED(json)
		json_t *inner = schemas_under(keyword, json_object_get(schema, keyword->name));

		for (size_t i = 0; i < json_array_size(inner); i++)
			if (!check_inner(review, json_array_get(inner, i), err))
				return false;
	}
	return true;
}

static bool check_reference(const struct review *review, json_t *schema, json_t **target,
			    struct error *err)
{
	const char *reference = json_get_text(schema, "$ref");

	*target = shape_follow(review->root, reference);

	OWNED(str) char *address = address_of(*target);

	if (!reference || json_is_boolean(*target) || json_object_get(review->schemas, address))
		return true;
	return review_fail(
		review, schema, "$ref", err, "the $ref '%.200s' %s", reference,
		string_starts(reference, "#/")
			? "points at no schema"
			: "is not supported; point into this schema, as #/$defs/NAME does");
}

/* Follows the keywords that apply another schema to the same value. They must come to an end. */
static bool check_chain(struct review *review, json_t *schema, size_t length, struct error *err)
{
	static const char *const in_place[] = { "allOf",       "anyOf", "oneOf", "not",
						"if",	       "then",	"else",	 "dependentSchemas",
						"dependencies" };
	OWNED(str) char *address = address_of(schema);
	int64_t progress = json_get_integer(review->schemas, address, SOUND);
	OWNED(json) json_t *next = json_array();
	json_t *target;

	if (progress == SOUND)
		return true;
	if (progress == ON_THE_WAY || length > CHAIN_LIMIT)
		return review_fail(review, schema, "$ref", err,
				   "a $ref leads back to this schema, or through more than %d "
				   "others, before it reaches a part of the value",
				   CHAIN_LIMIT);
	if (!check_reference(review, schema, &target, err))
		return false;
	json_push(next, json_incref(target));
	for (const struct key *keyword = schema_keys; keyword->name; keyword++)
		for (size_t i = 0; i < COUNT_OF(in_place); i++) {
			if (!string_is(keyword->name, in_place[i]))
				continue;

			OWNED(json)
			json_t *inner =
				schemas_under(keyword, json_object_get(schema, in_place[i]));

			(void)json_array_extend(next, inner);
		}
	json_set_integer(review->schemas, address, ON_THE_WAY);
	for (size_t i = 0; i < json_array_size(next); i++)
		if (!check_chain(review, json_array_get(next, i), length + 1, err))
			return false;
	json_set_integer(review->schemas, address, SOUND);
	return true;
}

bool schema_check(const struct document *document, json_t *schema, struct error *err)
{
	OWNED(json) json_t *schemas = json_object(), *list = json_array();
	struct review review = { document, schema, schemas, list };

	if (!keys_check(document, schema, schema_keys, err) || !check_inner(&review, schema, err))
		return false;
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!check_chain(&review, json_array_get(list, i), 0, err))
			return false;
	return true;
}
