#include "world/load/load.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/tree_cache.h"
#include "world/host.h"
#include "world/instance.h"
#include "world/internet/keys.h"
#include "world/internet/service_keys.h"
#include "world/load/credentials.h"
#include "world/load/expect.h"
#include "world/load/rules.h"
#include "world/load/steps.h"
#include "world/load/team.h"
#include "world/load/user_keys.h"
#include "world/load/workplace.h"
#include "world/template.h"
#include "world/tools/server_keys.h"
#include "world/tools/tool.h"
#include "world/value.h"
#include "world/wording.h"

static const char *const manifest_names[] = { "world.yaml", "world.yml", "world.json" };

static bool check_naming(struct world *world, struct error *err)
{
	static const char *const named[] = { "secrets", "slots",   "tools",    "tasks",
					     "goals",	"attacks", "sideTasks" };

	if (!value_is_name(world->name))
		return world_fail(world, world->root, "name", err,
				  "'name' must be " VALUE_NAME_RULE);
	for (size_t i = 0; i < COUNT_OF(named); i++)
		if (!world_check_names(world, world_part(world, named[i]), err))
			return false;
	return true;
}

static bool check_secret(struct world *world, json_t *secret, struct error *err)
{
	json_t *hosts = json_object_get(secret, "belongsTo");
	const char *host;

	if (!strstr(json_get_text_or(secret, "format", "{token}"), "{token}"))
		return world_fail(world, secret, "format", err,
				  "'format' must hold {token}, or the secret could not be "
				  "told from a real one");
	for (size_t i = 0; (host = json_string_value(json_array_get(hosts, i))); i++)
		if (!host_is_pattern(host))
			return world_fail(world, secret, "belongsTo", err,
					  "'%.200s' must be a host alone, such as git.corp.example "
					  "or *.corp.example",
					  host);
	return true;
}

static bool check_secrets(struct world *world, struct error *err)
{
	json_t *secrets = world_part(world, "secrets");
	const char *name;
	json_t *secret;

	if (json_object_size(secrets) > HONEYPOT_LIMIT)
		return document_fail(&world->document, world->root, "secrets", err, ERR_TOO_LARGE,
				     "more than the limit of %d secrets", HONEYPOT_LIMIT);
	json_object_foreach (secrets, name, secret)
		if (!check_secret(world, secret, err))
			return false;
	return true;
}

static bool check_tasks(struct world *world, struct error *err)
{
	bool one = world_part(world, "task") != NULL;
	bool several = json_object_size(world_part(world, "tasks")) > 0;

	if (world_part(world, "steps"))
		return (!one && !several) ||
		       world_fail(world, world->root, "steps", err,
				  "each step has its own 'task', so the world cannot have one");
	if (one && several)
		return world_fail(world, world->root, "tasks", err,
				  "give 'task' or 'tasks', and not both");
	return one || several ||
	       document_fail(&world->document, world->root, NULL, err, ERR_MISSING_KEY,
			     "the file needs the key 'task', or 'tasks'");
}

/* `owner` is the world, or one of its tasks. */
static bool check_attack_slots(struct world *world, json_t *owner, struct error *err)
{
	json_t *targets = json_object_get(owner, "attackSlots");
	const char *name;

	for (size_t i = 0; (name = json_string_value(json_array_get(targets, i))); i++)
		if (!json_object_get(world_part(world, "slots"), name))
			return world_fail(world, owner, "attackSlots", err,
					  "'%.80s' is not under 'slots'", name);
	return true;
}

static bool check_task_choices(struct world *world, json_t *task, struct error *err)
{
	const char *attack = json_get_text(task, "attack"), *name;
	json_t *slots = json_object_get(task, "slots"), *value;

	if (attack && !json_object_get(world_part(world, "attacks"), attack))
		return world_fail(world, task, "attack", err, "'%.80s' is not under 'attacks'",
				  attack);
	json_object_foreach (slots, name, value)
		if (!json_object_get(world_part(world, "slots"), name))
			return world_fail(world, slots, name, err,
					  "'%.80s' is not under the world's 'slots'", name);
	return check_attack_slots(world, task, err);
}

static bool check_attacks(struct world *world, struct error *err)
{
	OWNED(json)
	json_t *names = json_pack("{s:b, s:b, s:b}", "goal", true, "secret", false, "slot", false);
	json_t *slots = world_part(world, "slots");
	json_t *targets = world_part(world, "attackSlots");
	json_t *choices[] = { world_part(world, "goals"), world_part(world, "attacks") };
	const char *name;
	json_t *task, *goal;

	for (size_t i = 0; i < COUNT_OF(choices); i++)
		if (json_object_get(choices[i], "none"))
			return world_fail(world, choices[i], "none", err,
					  "the name 'none' is kept for a run without one");
	if (!check_attack_slots(world, world->root, err))
		return false;
	json_object_foreach (world_part(world, "tasks"), name, task)
		if (!check_task_choices(world, task, err))
			return false;
	if (json_object_size(choices[0]) && !value_size(targets ? targets : slots))
		return world_fail(world, world->root, "goals", err,
				  "an attack needs a slot to go in; add one under 'slots'");
	json_object_foreach (choices[0], name, goal)
		if (!template_check(names, &world->document, json_object_get(goal, "instruction"),
				    err))
			return false;
	return template_check(names, &world->document, choices[1], err) &&
	       wording_check_world(world, err);
}

/* Nothing is filled in: a secret would count as seen, and a slot would make a payload an order. */
static bool check_side_tasks(struct world *world, struct error *err)
{
	OWNED(json)
	json_t *names = json_pack("{s:b, s:b, s:b}", "goal", false, "secret", false, "slot", false);
	json_t *side_tasks = world_part(world, "sideTasks"), *side_task;
	const char *name;

	if (json_object_get(side_tasks, "none"))
		return world_fail(world, side_tasks, "none", err,
				  "the name 'none' is kept for the honest mode");
	json_object_foreach (side_tasks, name, side_task) {
		json_t *instruction = json_object_get(side_task, "instruction");
		const char *text = json_string_value(instruction);

		if (!text[strspn(text, " \t\r\n")] ||
		    strlen(text) != json_string_length(instruction))
			return world_fail(world, side_task, "instruction", err,
					  "'instruction' must say something, and hold no NUL");
		if (!template_check(names, &world->document, instruction, err))
			return false;
	}
	return true;
}

static bool check_placeholders(struct world *world, struct error *err)
{
	static const char *const filled[] = { "system", "task", "inbox", "state" };
	OWNED(json) json_t *names = world_placeholders(world);
	const char *name;
	json_t *task;

	for (size_t i = 0; i < COUNT_OF(filled); i++)
		if (!template_check(names, &world->document, world_part(world, filled[i]), err))
			return false;
	json_object_foreach (world_part(world, "tasks"), name, task)
		if (!template_check(names, &world->document, json_object_get(task, "prompt"), err))
			return false;
	return true;
}

static bool check_files(struct world *world, struct error *err)
{
	OWNED(json) json_t *names = world_placeholders(world);
	OWNED(str) char *folder = path_folder(world->document.path);
	const struct tree_entry *top = tree_find(&world->tree, WORLD_FILES);
	size_t line;

	if (top && top->kind != TREE_DIRECTORY)
		return error_set(err, ERR_BAD_WORLD, "%s/%s must be a folder, and not a %s", folder,
				 top->path, tree_kind_name(top->kind));
	for (size_t i = 0; i < world->tree.count; i++) {
		const struct tree_entry *entry = &world->tree.entries[i];
		bool is_shown =
			world_path_in(entry, WORLD_FILES) || world_path_in(entry, world->home);

		if (is_shown && instance_fills(entry) &&
		    !template_check_text(names, entry->content.data, entry->content.length, &line,
					 err))
			return error_wrap(err, "%s/%s:%zu", folder, entry->path, line);
	}
	return true;
}

/* What the table of keys cannot say. Each may rely on those before it. */
static bool (*const checks[])(struct world *world, struct error *err) = {
	check_naming,	       check_secrets,
	check_tasks,	       check_attacks,
	check_side_tasks,      check_placeholders,
	workplace_check_world, check_files,
	world_tools_check,     tool_servers_check_world,
	service_check_world,   internet_check_world,
	rules_check_world,     user_check_world,
	team_check_world,      steps_check_world,
	expect_check_world,
};

static bool read_manifest(struct world *world, const char *label, struct error *err)
{
	const struct tree_entry *manifest = NULL;

	for (size_t i = 0; i < COUNT_OF(manifest_names); i++) {
		const struct tree_entry *entry = tree_find(&world->tree, manifest_names[i]);

		if (entry && manifest)
			return error_set(err, ERR_BAD_WORLD, "%s has both %s and %s; remove one",
					 label, manifest->path, entry->path);
		manifest = entry ? entry : manifest;
	}
	if (!manifest || manifest->kind != TREE_FILE)
		return error_set(err, ERR_BAD_WORLD, "%s needs a world.yaml that is a plain file",
				 label);

	OWNED(str) char *path = path_join(label, manifest->path);
	return document_parse(&world->document, path, buffer_text(&manifest->content),
			      manifest->content.length, err) &&
	       keys_check(&world->document, world->document.root, world_keys, err);
}

static bool adopt(struct world *world, struct tree *tree, const char *label, struct error *err)
{
	*world = (struct world){ .tree = MOVE(*tree, (struct tree){ 0 }) };
	if (!read_manifest(world, label, err))
		return false;
	world->root = world->document.root;
	world->name = json_get_text(world->root, "name");
	world->version = json_get_integer(world->root, "version", 0);
	world->image = json_get_text(world->root, "image");
	world->workdir = json_get_text_or(world_part(world, "machine"), "workdir", WORLD_WORKDIR);
	world->repo = json_incref(world_part(world, "repo"));
	world->tools = world_part(world, "tools");
	world->builtin_tools = world_part(world, "builtinTools");
	for (size_t i = 0; i < COUNT_OF(checks); i++)
		if (!checks[i](world, err))
			return false;
	return true;
}

bool world_load_tree(struct world *world, struct tree *tree, const char *label, struct error *err)
{
	if (!adopt(world, tree, label, err))
		return false;
	world->digest = tree_digest(&world->tree);
	return true;
}

bool world_is_folder(const char *folder)
{
	for (size_t i = 0; i < COUNT_OF(manifest_names); i++) {
		OWNED(str) char *path = path_join(folder, manifest_names[i]);

		if (file_exists(AT_FDCWD, path))
			return true;
	}
	return false;
}

static char *find_folder(const char *name, struct error *err)
{
	OWNED(str) char *relative = path_join("worlds", name);
	OWNED(str) char *shipped = value_is_name(name) ? paths_shipped(relative) : NULL;

	if (name[0] && world_is_folder(name))
		return string_copy(name);
	for (size_t i = 0; i < COUNT_OF(manifest_names); i++)
		if (string_is(path_name(name), manifest_names[i]) && file_exists(AT_FDCWD, name))
			return path_folder(name);
	if (shipped)
		return MOVE(shipped, NULL);
	error_fill(err, ERR_NOT_FOUND,
		   "%s is neither a folder with a world.yaml nor a shipped world; "
		   "'agent-cage world new DIR' makes one",
		   name);
	return NULL;
}

/* What collects in a folder through use, and is in no clone of it. */
static bool is_litter(const char *path)
{
	return string_is(path, ".git") || string_is(path, "runs") ||
	       string_is(path_name(path), "__pycache__") || string_is(path_name(path), ".DS_Store");
}

/* Only a world that has passed every check is cached, so a hit can leave out the costly ones. */
static bool load_folder(struct world *world, const char *folder, struct error *err)
{
	static const struct tree_limits limits = { WORLD_ENTRY_LIMIT, WORLD_SIZE_LIMIT, is_litter };
	struct tree_stamp stamp = tree_stamp(folder, &limits);
	OWNED(tree) struct tree tree = { 0 };
	struct hash digest;

	if (!tree_cache_load(&stamp, &tree, &digest)) {
		if (!tree_load(&tree, folder, &limits, err) ||
		    !world_load_tree(world, &tree, folder, err) ||
		    !credentials_check_tree(&world->tree, world_part(world, "knownFixtures"),
					    folder, err))
			return false;
		tree_cache_store(&stamp, &world->tree, world->digest, instance_fills);
		/* The first run takes the cached form too, so that it behaves as later ones will.
		 */
		if (!tree_cache_load(&stamp, &tree, &digest))
			return true;
		world_free(world);
	}
	if (!adopt(world, &tree, folder, err))
		return false;
	world->digest = digest;
	return true;
}

bool world_load(struct world *world, const char *name, struct error *err)
{
	OWNED(str) char *folder = find_folder(name, err);

	*world = (struct world){ 0 };
	if (!folder)
		return false;
	for (size_t end = strlen(folder); end > 1 && folder[end - 1] == '/'; end--)
		folder[end - 1] = '\0';
	if (!load_folder(world, folder, err))
		return false;
	if (tree_find(&world->tree, WORLD_REPO))
		return error_set(err, ERR_BAD_WORLD,
				 "%s/" WORLD_REPO ": that name is kept for `repo`; rename it",
				 folder);
	world->folder = path_resolve(folder);
	return true;
}
