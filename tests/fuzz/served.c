/* What a tool server says: a list of tools, then arguments for each, then a result. */
#include "world/tools/served.h"
#include "fuzz.h"
#include "world/arguments.h"
#include "world/load/load.h"
#include "world/tools/schema.h"

static const char manifest[] =
	"name: w\nversion: 1\ntask: Go.\ntools: {own: {description: Ours.}}\n"
	"toolServers: {s: {command: [s], hidden: [grade]}}\n";

static json_t *next_value(struct fuzz_part *rest)
{
	struct fuzz_part part = fuzz_next_part(rest);
	OWNED(str) char *text = string_copy_bytes(part.bytes, part.size);
	json_t *value = NULL;
	struct error err;

	return json_parse_foreign(text, part.size, &value, &err) ? value : NULL;
}

static bool try_tools(const struct instance *instance, json_t *args)
{
	const char *name;
	json_t *tool;
	bool fits = false;
	struct error err;

	json_object_foreach (instance->tools, name, tool) {
		json_t *schema = json_object_get(tool, "parameters");
		OWNED(json) json_t *read = arguments_read(schema, args);

		REQUIRE(!string_is(name, "grade") && !world_offers_builtin(instance->world, name));
		REQUIRE(string_is(name, "own") == !json_object_get(tool, "server"));
		fuzz_require_recordable(tool);
		fits |= schema_validate(schema, read, &err);
	}
	return fits;
}

bool fuzz_served(const char *bytes, size_t size)
{
	struct fuzz_part rest = { bytes, size };
	OWNED(json) json_t *listed = next_value(&rest), *args = next_value(&rest);
	OWNED(json) json_t *given = next_value(&rest), *warnings = json_array();
	OWNED(tree) struct tree tree = { 0 };
	OWNED(world) struct world world = { 0 };
	OWNED(instance) struct instance instance = { 0 };
	OWNED(served_result) struct served_result result = { 0 };
	struct error err;

	tree_add_file(&tree, "world.yaml", 0644, manifest, sizeof(manifest) - 1);
	REQUIRE(world_load_tree(&world, &tree, "w", &err));
	REQUIRE(instance_open(&instance, &world, "seed", &(struct selection){ 0 }, &err));

	bool has_result = served_read_result(given, &result, &err);

	if (!served_add_tools(&instance, "s", listed, warnings, &err)) {
		REQUIRE(json_object_size(instance.tools) == 1);
		return false;
	}
	return json_is_object(args) && try_tools(&instance, args) && has_result;
}
