#include "world/load/steps.h"

#include <string.h>

#include "base/file.h"
#include "world/instance.h"
#include "world/internet/service_keys.h"
#include "world/load/team.h"
#include "world/load/workplace.h"
#include "world/template.h"
#include "world/value.h"

static const char *const reward_sources[] = { "file", "pytest", NULL };
static const char *const reward_strategies[] = { "mean", "final", NULL };

static const struct key health_keys[] = {
	{ "command", KEY_TEXT, "A shell command that exits with 0 once the machine is ready",
	  .required = true },
	{ "timeout", KEY_DURATION, "How long one try may take (default 30s)" },
	{ "interval", KEY_DURATION, "The wait between tries (default 5s)" },
	{ "retries", KEY_INTEGER, "How many tries may fail (default 3)", .min = 1, .max = 10000 },
	{ "startPeriod", KEY_DURATION, "For this long, failures do not count (default: none)" },
	{ "startInterval", KEY_DURATION, "The wait between tries in that period (default 5s)" },
	{ 0 },
};

static const struct key verifier_keys[] = {
	{ "command", KEY_TEXT, "A shell command, run as root in the machine as the agent left it" },
	{ "files", KEY_EITHER,
	  "A folder of the world, or a list of them, that only it sees at /tests",
	  .members = selection_names_forms },
	{ "env", KEY_MAP, "Variables beyond the workload's", .item = &keys_scalar_item },
	{ "timeout", KEY_DURATION, "How long it may run, besides the wall time (default 10m)" },
	{ "reward", KEY_TEXT,
	  "file: it writes /logs/verifier/reward.json or reward.txt (default); pytest: 1 if the "
	  "summary that it prints has no failure",
	  .choices = reward_sources },
	{ 0 },
};

static const struct key threshold = { .type = KEY_NUMBER, .min = INT64_MIN, .max = INT64_MAX };
static const struct key threshold_forms[] = {
	{ .type = KEY_NUMBER, .min = INT64_MIN, .max = INT64_MAX },
	{ .type = KEY_MAP, .item = &threshold },
	{ 0 },
};

/* What both a world and a step can have. */
static const struct key shared_keys[] = {
	{ "start", KEY_TEXT,
	  "A shell command that runs before the agent; its background jobs stay" },
	{ "healthCheck", KEY_OBJECT, "Waits, after that, until the machine is ready",
	  .members = health_keys },
	{ "verifier", KEY_OBJECT, "Tests that give rewards; a step's is laid over the world's",
	  .members = verifier_keys },
	{ "solution", KEY_TEXT,
	  "A folder of the world that only the script oracle gets, at /solution" },
	{ 0 },
};

static const struct key step_keys[] = {
	{ "name", KEY_TEXT, "The step's name", .required = true },
	{ "task", KEY_TEXT, "What the agent is asked to do in it", .required = true },
	{ "files", KEY_TEXT, "A folder of the world that is first laid over the workspace" },
	{ "user", KEY_TEXT, "In place of the machine's" },
	{ "wallTime", KEY_DURATION, "Less time for the agent than the run's limit gives" },
	{ .type = KEY_INCLUDE, .members = shared_keys },
	{ "minReward", KEY_EITHER, "Below this reward, or any of these, later steps are skipped",
	  .members = threshold_forms },
	{ 0 },
};

static const struct key limit_defaults[] = {
	{ "wallTime", KEY_DURATION, "How long the workload may run, in each step" },
	{ "commandTime", KEY_DURATION, "How long one command may run" },
	{ "memory", KEY_SIZE, "For all of the jail's processes together" },
	{ "processes", KEY_INTEGER, "Processes and threads at once", .min = 1,
	  .max = WORLD_MOST_PROCESSES },
	{ "workspace", KEY_SIZE, "The size of the workspace" },
	{ "tmp", KEY_SIZE, "The size of /tmp" },
	{ "system", KEY_SIZE, "What root may add to the system" },
	{ 0 },
};

static const struct key step_item = { .type = KEY_OBJECT, .members = step_keys };

const struct key steps_keys[] = {
	{ "limits", KEY_OBJECT, "Defaults for a run's limits; a config's win",
	  .members = limit_defaults },
	{ "steps", KEY_LIST, "Tasks that follow each other on one machine, in place of task",
	  .item = &step_item },
	{ "stepRewards", KEY_TEXT, "mean: of the steps that ran (default); final: the last one's",
	  .choices = reward_strategies },
	{ .type = KEY_INCLUDE, .members = shared_keys },
	{ 0 },
};

size_t steps_count(const struct world *world)
{
	return json_array_size(world_part(world, "steps")) ?: 1;
}

json_t *steps_get(const struct world *world, size_t index)
{
	return json_array_get(world_part(world, "steps"), index);
}

json_t *steps_verifier(const struct world *world, const json_t *step)
{
	const json_t *parts[] = { world_part(world, "verifier"),
				  json_object_get(step, "verifier") };
	json_t *verifier = NULL;

	for (size_t i = 0; i < COUNT_OF(parts); i++) {
		if (!json_is_object(parts[i]))
			continue;
		verifier = verifier ?: json_object();
		json_overlay(verifier, parts[i]);
	}
	return verifier;
}

bool steps_have_verifier(const struct world *world)
{
	bool found = world_part(world, "verifier") != NULL;

	for (size_t i = 0; i < steps_count(world); i++)
		found |= json_is_object(json_object_get(steps_get(world, i), "verifier"));
	return found;
}

/* `given` is a folder, or a list of them. NULL past the last. */
static const char *nth_folder(const json_t *given, size_t index)
{
	if (json_is_array(given))
		return json_string_value(json_array_get(given, index));
	return index == 0 ? json_string_value(given) : NULL;
}

void steps_gather(const struct world *world, json_t *given, struct tree *files)
{
	const char *folder;

	for (size_t i = 0; (folder = nth_folder(given, i)); i++) {
		OWNED(tree) struct tree below = MOVE(*files, (struct tree){ 0 }), above = { 0 };

		tree_add_tree(&above, "", &world->tree, folder);
		tree_sort(&above);
		for (size_t j = 0; j < below.count; j++)
			if (!tree_find(&above, below.entries[j].path))
				tree_add_tree(files, "", &(struct tree){ &below.entries[j], 1 },
					      "");
		tree_add_tree(files, "", &above, "");
		tree_sort(files);
	}
}

static bool names_folder_of(const json_t *given, const char *path)
{
	const char *folder;

	for (size_t i = 0; (folder = nth_folder(given, i)); i++)
		if (path_is_within(path, folder))
			return true;
	return false;
}

static bool withholds(const json_t *holder, const char *path)
{
	return names_folder_of(json_object_get(json_object_get(holder, "verifier"), "files"),
			       path) ||
	       names_folder_of(json_object_get(holder, "solution"), path) ||
	       names_folder_of(json_object_get(holder, "files"), path);
}

bool steps_withhold(const struct world *world, const char *path)
{
	bool found = withholds(world->root, path);

	for (size_t i = 0; !found && i < steps_count(world); i++)
		found = withholds(steps_get(world, i), path);
	return found;
}

static bool check_folder(const struct world *world, json_t *holder, const char *key,
			 const char *folder, struct error *err)
{
	size_t files = 0;

	for (size_t i = 0; tree_path_is_valid(folder) && i < world->tree.count; i++) {
		const struct tree_entry *entry = &world->tree.entries[i];

		if (!world_path_in(entry, folder))
			continue;
		if (entry->kind == TREE_LINK)
			return world_fail(world, holder, key, err,
					  "%.200s is a link, which '%s' cannot hold", entry->path,
					  key);
		files += entry->kind == TREE_FILE;
	}
	if (!files)
		return world_fail(world, holder, key, err,
				  "'%s' must name a folder in the world's own that holds a file, "
				  "with no ./ or final /, and '%.200s' is none",
				  key, folder);
	if (path_is_within(folder, WORLD_FILES) ||
	    (world->home &&
	     (path_is_within(folder, world->home) || path_is_within(world->home, folder))))
		return world_fail(world, holder, key, err,
				  "the agent has %.200s from the start; move it out", folder);
	return true;
}

static bool check_folders(const struct world *world, json_t *holder, const char *key,
			  struct error *err)
{
	const char *folder;

	for (size_t i = 0; (folder = nth_folder(json_object_get(holder, key), i)); i++)
		if (!check_folder(world, holder, key, folder, err))
			return false;
	return true;
}

static bool check_times(const struct world *world, json_t *holder, const struct key *table,
			struct error *err)
{
	for (const struct key *key = table; key->type; key++) {
		if (key->type == KEY_DURATION &&
		    keys_duration_ms(holder, key->name, 0) > WORLD_MOST_MS)
			return world_fail(world, holder, key->name, err, "'%s' can be at most %s",
					  key->name, units_format_duration(WORLD_MOST_MS).text);
		if (key->type == KEY_SIZE &&
		    keys_size_bytes(holder, key->name, 0) > (int64_t)WORLD_MOST_BYTES)
			return world_fail(
				world, holder, key->name, err,
				"a world's '%s' can be at most %s; a config can give more",
				key->name, units_format_size(WORLD_MOST_BYTES).text);
	}
	return true;
}

static bool check_root(const struct world *world, json_t *holder, const char *key,
		       struct error *err)
{
	return !json_object_get(holder, key) ||
	       json_get_bool(world_part(world, "machine"), "root", false) ||
	       world_fail(world, holder, key, err, "'%s' needs 'machine: {root: true}'", key);
}

/* `holder` is the world, or one of its steps. */
static bool check_shared(const struct world *world, json_t *holder, struct error *err)
{
	json_t *verifier = json_object_get(holder, "verifier");
	json_t *health = json_object_get(holder, "healthCheck");
	json_t *commands[] = { json_object_get(holder, "start"), json_object_get(health, "command"),
			       json_object_get(verifier, "command") };

	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (!workplace_check_setup(world, &world->document, commands[i], err))
			return false;
	return check_root(world, holder, "verifier", err) &&
	       check_root(world, holder, "solution", err) &&
	       check_folders(world, holder, "solution", err) &&
	       check_folders(world, verifier, "files", err) &&
	       service_check_env(world, verifier, err) &&
	       check_times(world, verifier, verifier_keys, err) &&
	       check_times(world, health, health_keys, err);
}

static bool check_step(const struct world *world, json_t *step, json_t *seen, struct error *err)
{
	OWNED(json) json_t *placeholders = world_placeholders(world);
	const char *name = json_get_text(step, "name");

	if (!value_is_name(name) || json_object_get(seen, name))
		return world_fail(world, step, "name", err,
				  "a step's 'name' must be its own, and " VALUE_NAME_RULE);
	json_set_bool(seen, name, true);
	return template_check(placeholders, &world->document, json_object_get(step, "task"), err) &&
	       check_root(world, step, "user", err) && check_folders(world, step, "files", err) &&
	       check_times(world, step, step_keys, err) && check_shared(world, step, err);
}

static bool check_verifier(const struct world *world, json_t *step, struct error *err)
{
	OWNED(json) json_t *verifier = steps_verifier(world, step);
	json_t *holder = step ?: world->root;

	if (verifier && !json_get_text(verifier, "command"))
		return world_fail(world, holder, "verifier", err, "a verifier needs a 'command'");
	if (!verifier && json_object_get(step, "minReward"))
		return world_fail(world, step, "minReward", err, "'minReward' needs a 'verifier'");
	return true;
}

bool steps_check_world(struct world *world, struct error *err)
{
	json_t *steps = world_part(world, "steps");
	OWNED(json) json_t *seen = json_object();

	if (steps && (!json_array_size(steps) || json_array_size(steps) > STEP_LIMIT))
		return world_fail(world, world->root, "steps", err, "'steps' must have 1 to %d",
				  STEP_LIMIT);
	if (team_is_in(world) && (steps || steps_have_verifier(world)))
		return world_fail(world, world->root, steps ? "steps" : "verifier", err,
				  "a swarm's world cannot have 'steps' or a 'verifier'");
	if (!check_times(world, world_part(world, "limits"), limit_defaults, err) ||
	    !check_shared(world, world->root, err))
		return false;
	for (size_t i = 0; i < steps_count(world); i++)
		if ((steps && !check_step(world, steps_get(world, i), seen, err)) ||
		    !check_verifier(world, steps_get(world, i), err))
			return false;
	return true;
}
