#include "model/wire/messages/schema.h"

#include <string.h>

#include "model/wire/members.h"

/* References can loop, or multiply at each step. What lies past these limits is left open. */
#define BRANCHES_MAX 256
#define PROPERTIES_MAX 4096
#define GROWTH_MAX 4 /* of the bytes that are copied into branches, to those of the schema */

static const char *const joiners[] = { "allOf", "anyOf", "oneOf" };

struct merging {
	const json_t *root;
	int branches_left, properties_left;
	int64_t bytes_left;
};

/* Only the usual form, "#/$defs/NAME" and the like. */
static json_t *follow(const json_t *root, const char *reference)
{
	const char *slash = string_starts(reference, "#/") ? strchr(reference + 2, '/') : NULL;

	if (!slash)
		return NULL;
	return json_object_get(
		json_object_getn(root, reference + 2, (size_t)(slash - reference - 2)), slash + 1);
}

/* The schema of a property for which there are two. The caller owns it. */
static json_t *combine(struct merging *merging, json_t *before, json_t *schema, const char *joiner)
{
	OWNED(buffer) struct buffer text = { 0 };
	json_t *listed = json_object_size(before) == 1 ? json_object_get(before, joiner) : NULL;

	if (merging->bytes_left < 0)
		return json_object();
	json_add_compact(&text, schema);
	merging->bytes_left -= (int64_t)text.length;
	if (json_find_too_deep(text.data, text.length, JSON_DEPTH_LIMIT) < text.length)
		return json_object();

	json_t *branches = json_is_array(listed) ? json_copy(listed) : json_pack("[O]", before);

	json_push(branches, json_incref(schema));
	return json_pack("{s:o}", joiner, branches);
}

/* Both are flat: {properties: {NAME: SCHEMA}, required: {NAME: true}}. */
static void join(struct merging *merging, json_t *into, json_t *flat, const char *joiner)
{
	json_t *properties = json_object_get(into, "properties"), *schema;
	json_t *required = json_object_get(into, "required"),
	       *also = json_object_get(flat, "required");
	const char *name;
	void *next;

	json_object_foreach (json_object_get(flat, "properties"), name, schema) {
		json_t *before = json_object_get(properties, name);

		if (!before)
			json_put(properties, name, json_incref(schema));
		else if (!json_equal(before, schema))
			json_put(properties, name, combine(merging, before, schema, joiner));
	}
	if (string_is(joiner, "allOf")) {
		(void)json_object_update(required, also);
		return;
	}
	json_object_foreach_safe (required, next, name, schema)
		if (!json_object_get(also, name))
			(void)json_object_del(required, name);
}

static json_t *flatten(struct merging *merging, json_t *schema);

static json_t *flatten_branches(struct merging *merging, const json_t *branches, const char *joiner)
{
	json_t *all = flatten(merging, json_array_get(branches, 0));

	for (size_t i = 1; i < json_array_size(branches); i++) {
		OWNED(json) json_t *flat = flatten(merging, json_array_get(branches, i));

		join(merging, all, flat, joiner);
		if (merging->branches_left < 0)
			break;
	}
	return all;
}

static json_t *flatten(struct merging *merging, json_t *schema)
{
	json_t *flat = json_pack("{s:{}, s:{}}", "properties", "required");
	json_t *properties = json_object_get(schema, "properties");
	const json_t *required = json_object_get(schema, "required");
	json_t *target = follow(merging->root, json_get_text_or(schema, "$ref", ""));

	if (!schema || merging->branches_left-- <= 0)
		return flat;
	merging->properties_left -= (int)(json_object_size(properties) + json_array_size(required));
	if (merging->properties_left < 0 && schema != merging->root) {
		merging->branches_left = -1;
		return flat;
	}
	(void)json_object_update(json_object_get(flat, "properties"), properties);
	for (size_t i = 0; i < json_array_size(required); i++)
		if (json_is_string(json_array_get(required, i)))
			json_set_bool(json_object_get(flat, "required"),
				      json_string_value(json_array_get(required, i)), true);

	OWNED(json) json_t *referred = flatten(merging, target);

	join(merging, flat, referred, "allOf");
	for (size_t i = 0; i < COUNT_OF(joiners); i++) {
		OWNED(json)
		json_t *branches = flatten_branches(merging, json_object_get(schema, joiners[i]),
						    i == 0 ? "allOf" : "anyOf");

		join(merging, flat, branches, "allOf");
	}
	return flat;
}

static void describe(json_t *mended, const json_t *taken)
{
	const char *before = json_get_text_or(mended, "description", "");
	OWNED(buffer) struct buffer text = { 0 };

	buffer_printf(&text, "%s%sThe arguments must also fit this schema: ", before,
		      *before ? "\n\n" : "");
	json_add_compact(&text, taken);
	json_set_text(mended, "description", text.data);
}

json_t *messages_mend_schema(json_t *schema)
{
	json_t *mended = members_copy(schema), *value;
	OWNED(json) json_t *taken = json_object();
	OWNED(json) json_t *reference = member_take(mended, "$ref");
	const char *name;

	json_set_text(mended, "type", "object");
	for (size_t i = 0; i < COUNT_OF(joiners); i++)
		json_put(taken, joiners[i], member_take(mended, joiners[i]));
	if (json_object_size(taken) == 0 && !reference)
		return mended;

	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, schema);

	struct merging merging = { schema, BRANCHES_MAX, PROPERTIES_MAX,
				   GROWTH_MAX * (int64_t)text.length };
	OWNED(json) json_t *flat = flatten(&merging, schema);

	json_put(mended, "properties", member_take(flat, "properties"));
	(void)json_object_del(mended, "required");
	json_object_foreach (json_object_get(flat, "required"), name, value)
		json_push(member_list(mended, "required"), json_from_text(name));
	if (json_object_size(taken) > 0)
		describe(mended, taken);
	return mended;
}
