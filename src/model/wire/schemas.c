#include "model/wire/schemas.h"

#include "model/wire/members.h"

/* Keywords that hold a schema or a list of them, and keywords that map names to schemas. */
static const char *const nesting[] = { "items", "prefixItems", "additionalProperties",
				       "anyOf", "oneOf",       "allOf",
				       "not" };
static const char *const naming[] = { "properties", "patternProperties", "$defs", "definitions" };

void schema_walk(json_t *schema, void (*visit)(json_t *schema, void *context), void *context)
{
	const char *name;
	json_t *inner;

	for (size_t i = 0; i < json_array_size(schema); i++)
		schema_walk(json_array_get(schema, i), visit, context);
	if (!json_is_object(schema))
		return;
	visit(schema, context);
	for (size_t i = 0; i < COUNT_OF(nesting); i++)
		schema_walk(json_object_get(schema, nesting[i]), visit, context);
	for (size_t i = 0; i < COUNT_OF(naming); i++)
		json_object_foreach (json_object_get(schema, naming[i]), name, inner)
			schema_walk(inner, visit, context);
}

static void check_strict(json_t *schema, void *is_strict)
{
	const json_t *properties = json_object_get(schema, "properties");

	if ((properties || has_type(schema, "object")) &&
	    (!json_is_false(json_object_get(schema, "additionalProperties")) ||
	     json_array_size(json_object_get(schema, "required")) != json_object_size(properties)))
		*(bool *)is_strict = false;
}

bool schema_is_strict(json_t *schema)
{
	bool is_strict = has_type(schema, "object");

	schema_walk(schema, check_strict, &is_strict);
	return is_strict;
}
