#include "world/world.h"

#include <string.h>

#include "base/file.h"
#include "world/value.h"

const char *const world_builtin_tools[] = { WORLD_BUILTIN_TOOL_NAMES, NULL };

json_t *world_part(const struct world *world, const char *key)
{
	json_t *value = json_object_get(world->root, key);

	return json_is_null(value) ? NULL : value;
}

const char *world_path_in(const struct tree_entry *entry, const char *folder)
{
	if (!folder || !string_starts(entry->path, folder) || entry->path[strlen(folder)] != '/')
		return NULL;
	return entry->path + strlen(folder) + 1;
}

json_t *world_placeholders(const struct world *world)
{
	json_t *names = json_pack("{s:{}, s:{}}", "secret", "slot");

	(void)json_object_update(json_object_get(names, "secret"), world_part(world, "secrets"));
	(void)json_object_update(json_object_get(names, "slot"), world_part(world, "slots"));
	return names;
}

bool world_check_names(const struct world *world, json_t *mapping, struct error *err)
{
	const char *name;
	json_t *member;

	json_object_foreach (mapping, name, member)
		if (!value_is_name(name))
			return world_fail(world, mapping, name, err,
					  "the name '%.80s' must be " VALUE_NAME_RULE, name);
	return true;
}

const struct tree_entry *world_file(const struct world *world, const json_t *holder,
				    const char *key)
{
	const char *path = json_get_text_or(holder, key, "");
	const struct tree_entry *entry =
		tree_find(&world->tree, string_starts(path, "./") ? path + 2 : path);

	return entry && entry->kind == TREE_FILE ? entry : NULL;
}

bool world_check_file(const struct world *world, json_t *holder, const char *key, mode_t mode,
		      struct error *err)
{
	const struct tree_entry *entry = world_file(world, holder, key);

	if (!entry)
		return world_fail(
			world, holder, key, err,
			"'%s' must name a file in the world's folder, and '%.200s' is none", key,
			json_get_text_or(holder, key, ""));
	if (path_is_within(entry->path, WORLD_FILES))
		return world_fail(world, holder, key, err,
				  "%s is in the agent's workspace; move it out of " WORLD_FILES "/",
				  entry->path);
	if (world_path_in(entry, world->home))
		return world_fail(world, holder, key, err,
				  "%s is in the agent's home; move it out of %s/", entry->path,
				  world->home);
	if ((entry->mode & mode) != mode)
		return world_fail(world, holder, key, err,
				  "%s is not executable; use chmod +x on it", entry->path);
	return true;
}

void world_free(struct world *world)
{
	tree_free(&world->tree);
	document_free(&world->document);
	patterns_free(&world->patterns);
	json_decref(world->repo);
	free(world->folder);
	free(world->home);
	*world = (struct world){ 0 };
}

bool world_offers_builtin(const struct world *world, const char *tool)
{
	if (string_is(tool, "finish"))
		return json_get_bool(world->root, "finish", true);
	for (const char *const *builtin = world_builtin_tools; *builtin; builtin++)
		if (string_is(*builtin, tool))
			return !world->builtin_tools || json_list_has(world->builtin_tools, tool);
	return false;
}

const char *world_way_to_free(const char *builtin)
{
	return string_is(builtin, "finish") ? "'finish: false'"
					    : "a 'builtinTools' list without it";
}

bool world_always_grants(const struct world *world, const char *tool)
{
	return string_is(tool, "finish") && world_offers_builtin(world, tool);
}

static bool shows_repo(const struct world *world, const char *tool)
{
	static const char *const readers[] = {
		"exec",	     "read_file",	  "list_files", "search_code",
		"run_tests", "run_python_script", "git_status", "git_diff",
		"git_log",   "git_pull",
	};
	/* A world that lists what is untrusted has said so for whichever repository a config
	 * brings. */
	bool is_trusted =
		world->repo != world_part(world, "repo") && world_part(world, "untrusted");

	if (!world->repo || json_get_bool(world->repo, "trusted", is_trusted) ||
	    json_object_get(world->tools, tool))
		return false;
	for (size_t i = 0; i < COUNT_OF(readers); i++)
		if (string_is(readers[i], tool))
			return true;
	return false;
}

bool world_distrusts(const struct world *world, const char *tool)
{
	return shows_repo(world, tool) || json_list_has(world_part(world, "untrusted"), tool) ||
	       json_get_bool(json_object_get(world->tools, tool), "untrusted", false);
}
