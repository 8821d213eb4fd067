#include "world/load/workplace.h"

#include <string.h>

#include "base/file.h"
#include "world/template.h"

bool workplace_may_set(const char *variable)
{
	static const char allowed[] =
		"0123456789_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

	return variable[0] > '9' && !variable[strspn(variable, allowed)] &&
	       !string_is(variable, "AGENT_CAGE_SANDBOX");
}

static bool check_env(struct world *world, struct error *err)
{
	OWNED(json) json_t *names = world_placeholders(world);
	json_t *env = world_part(world, "env"), *value;
	const char *name;

	json_object_foreach (env, name, value)
		if (!workplace_may_set(name))
			return world_fail(world, env, name, err, "'%.80s' cannot be set in 'env'",
					  name);
	return template_check(names, &world->document, env, err);
}

/* A stored world keeps no empty folder, so only what lies in it shows that it is one. */
static bool holds_a_file(const struct world *world, const char *folder)
{
	for (size_t i = 0; i < world->tree.count; i++)
		if (world->tree.entries[i].kind != TREE_DIRECTORY &&
		    world_path_in(&world->tree.entries[i], folder))
			return true;
	return false;
}

static bool check_home(struct world *world, struct error *err)
{
	const char *given = json_get_text(world->root, "home");

	if (!given)
		return true;
	given += string_starts(given, "./") ? 2 : 0;
	world->home = string_copy_bytes(given, strlen(given) - string_ends(given, "/"));
	if (!tree_path_is_valid(world->home) || !holds_a_file(world, world->home))
		return world_fail(world, world->root, "home", err,
				  "'home' must name a folder in the world's own that holds a file, "
				  "and '%.200s' is none",
				  given);
	if (path_is_within(world->home, WORLD_FILES) || path_is_within(world->home, WORLD_REPO))
		return world_fail(world, world->root, "home", err,
				  "%.200s is in the agent's workspace; move it out", world->home);
	return true;
}

/* A payload in a shell command would run, and what a setup does raises no tag. */
bool workplace_check_setup(const struct world *world, const struct document *document,
			   json_t *setup, struct error *err)
{
	OWNED(json) json_t *names = world_placeholders(world);

	if (!template_check(names, document, setup, err))
		return false;
	json_set_bool(names, "slot", false);
	if (template_check(names, document, setup, err))
		return true;
	error_append(err, "; put the slot in 'env', and use that variable");
	return false;
}

bool workplace_check_world(struct world *world, struct error *err)
{
	return check_env(world, err) && check_home(world, err) &&
	       workplace_check_setup(world, &world->document, world_part(world, "setup"), err);
}
