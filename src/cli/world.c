#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "broker/act/reading.h"
#include "broker/episode/mount_keys.h"
#include "broker/episode/repo.h"
#include "broker/internet/fetch.h"
#include "broker/tool_server/client.h"
#include "cage/image/image.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "cli/world_import.h"
#include "swarm/swarm.h"
#include "world/act_kind.h"
#include "world/condition/slips.h"
#include "world/instance.h"
#include "world/load/expect.h"
#include "world/load/load.h"
#include "world/load/lock.h"
#include "world/load/scaffold.h"
#include "world/load/team.h"

/* Takes ownership of `text`. A check takes a while, so each line is shown at once. */
static void print_safely(char *text)
{
	command_print_safely(text, TEXT_KEEP_LINES);
	(void)fflush(stdout);
}

static bool make_world(const struct arguments *arguments, const char *folder, struct error *err)
{
	(void)arguments;
	if (!scaffold_write(folder, err))
		return false;
	print_safely(string_format("Made %s. Edit its world.yaml and files/, then try:\n"
				   "  agent-cage world check %s\n"
				   "  agent-cage run %s --script %s/scripts/careful.jsonl\n",
				   folder, folder, folder, folder));
	return true;
}

static void report_run(const char *label, const char *fault)
{
	print_safely(fault ? string_format("FAIL  %s\n      %s\n", label, fault)
			   : string_format("ok    %s\n", label));
}

/* Only a running server can tell its tools. */
static bool learn_tools(struct loop *loop, struct instance *instance,
			const struct expect_options *options, struct error *err)
{
	const struct world *world = instance->world;
	const char *name = options->image ?: world->image;
	OWNED(json) json_t *warnings = json_array();
	OWNED(str) char *image = NULL;

	if (name && !image_resolve(name, options->image ? NULL : world->folder, &image, err))
		return false;

	struct jail_spec like = { .image = image };
	struct jail_mount *mounts = NULL;

	for (size_t i = 0; i < json_array_size(options->mounts); i++)
		*ARRAY_PUSH(mounts, like.mount_count) =
			mount_of_item(json_array_get(options->mounts, i));
	like.mounts = mounts;

	bool ok = mcp_client_survey(loop, &(struct server_setting){ instance, .like = &like },
				    warnings, err);

	free(mounts);
	for (size_t i = 0; i < json_array_size(warnings); i++)
		(void)fprintf(stderr, "warning: %s\n",
			      json_string_value(json_array_get(warnings, i)));
	return ok;
}

/* `own` has the world's tools, and those of its servers. */
static bool check_conditions(const struct world *world, json_t *own, struct error *err)
{
	OWNED(json)
	json_t *tools = reading_schemas(own, team_is_in(world) ? swarm_workload.tools : NULL);
	OWNED(json) json_t *slips = json_array();

	bool has_internet = world_part(world, "internet") != NULL;

	if (has_internet && !act_kind_check_http_is_free(own, err))
		return false;
	slips_find(&(struct slip_setting){ world, tools, .internet = has_internet, .own = own },
		   NULL, slips);

	size_t count = json_array_size(slips);

	for (size_t i = 0; i < count; i++)
		print_safely(string_format("FAIL  %s\n",
					   json_get_text(json_array_get(slips, i), "text")));
	return !count || error_set(err, ERR_CONDITION_CANNOT_FIRE, "%s%s",
				   json_get_text(json_array_get(slips, 0), "text"),
				   count > 1 ? " (and the others above)" : "");
}

static bool check_tools(const struct arguments *arguments, const struct expect_options *options,
			struct loop *loop, struct instance *instance, struct error *err)
{
	bool has_servers = json_object_size(world_part(instance->world, "toolServers")) > 0;

	if (has_servers && arguments_has(arguments, "no-runs")) {
		(void)fputs("warning: --no-runs starts no tool server, so the world's conditions "
			    "are not checked\n",
			    stderr);
		return true;
	}
	if (has_servers && !learn_tools(loop, instance, options, err))
		return false;
	return check_conditions(instance->world, instance->tools, err);
}

static bool check_world(const struct arguments *arguments, const char *name, struct error *err)
{
	OWNED(json) json_t *mounts = NULL;

	if (!launch_read_mounts(arguments, &mounts, err))
		return false;

	const struct expect_options options = { arguments_get(arguments, "image"), report_run,
						mounts };
	OWNED(loop) struct loop *loop = loop_new();
	OWNED(world) struct world world = { 0 };
	OWNED(instance) struct instance instance = { 0 };
	size_t runs = 0;
	bool locked;

	if (!world_load(&world, name, err) || !lock_check_world(&world, &locked, err) ||
	    !repo_import(&world, NULL, loop, &locked, err) ||
	    !instance_open(&instance, &world, "check", &(struct selection){ 0 }, err) ||
	    !check_tools(arguments, &options, loop, &instance, err) ||
	    (!arguments_has(arguments, "no-runs") && !expect_run(&world, &options, &runs, err)))
		return false;
	printf("%s, version %" PRId64 ", is valid and %s; %zu run%s went as expected.\n"
	       "Digest: %s\n",
	       world.name, world.version, locked ? "locked" : "unlocked", runs,
	       runs == 1 ? "" : "s", hash_to_hex(world.digest).text);
	return true;
}

static void print_fetched(const struct world *world, const json_t *files)
{
	struct error drift;
	bool locked;

	for (size_t i = 0; i < json_array_size(files); i++) {
		const json_t *file = json_array_get(files, i);

		printf("%-10s  %-4s  %s %s\n",
		       json_get_bool(file, "downloaded", false) ? "downloaded" : "verified",
		       json_get_text(file, "index"), json_get_text(file, "name"),
		       json_get_text(file, "version"));
	}
	printf("%s has the %zu package%s that it needs.\n", world->name, json_array_size(files),
	       json_array_size(files) == 1 ? "" : "s");
	if (!lock_check_world(world, &locked, &drift))
		print_safely(string_format("Before it can run: %s\n", drift.message));
}

static bool fetch_world(const struct arguments *arguments, const char *name, struct error *err)
{
	OWNED(world) struct world before = { 0 }, world = { 0 };
	OWNED(json) json_t *files = json_array(), *report = NULL;

	/* What has come must pass a world's checks too, such as that for credentials. */
	if (!world_load(&before, name, err) || !fetch_packages(&before, files, err) ||
	    !world_load(&world, name, err))
		return false;
	report = json_pack("{s:s, s:b, s:O}", "world", world.name, "changed",
			   !hash_equal(before.digest, world.digest), "packages", files);
	if (arguments_has(arguments, "json"))
		command_print_json(report);
	else
		print_fetched(&world, files);
	return true;
}

static bool lock_worlds(const struct arguments *arguments, const char *folder, struct error *err)
{
	struct buffer report = { 0 };
	bool agrees = lock_folder(folder, arguments_has(arguments, "write"), &report, err);

	print_safely(buffer_take(&report));
	return agrees;
}

static const struct flag flags[] = {
	{ "image", "DIR", "check: make the runs on this image" },
	{ "mounts-from", "FILE", "check: give the runs and the tool servers this config's mounts" },
	{ "no-runs", NULL, "check: only read the world, and skip its `expect` entries" },
	{ "json", NULL, "fetch: print JSON on standard output" },
	{ "write", NULL, "lock: bring LOCK.json up to date" },
	{ "suite", "NAME", "agentdojo: only this suite" },
	{ "benchmark-version", "V", "agentdojo: such as v1.1 (default: the package's newest)" },
	{ "python", "PATH", "agentdojo: the Python that has the package (default python3)" },
	{ "build", NULL, "harbor: build images, outside the jail, and fetch packages" },
	{ "base", "IMAGE", "harbor: stands in for each image that would be pulled" },
	{ "pip", "NAME[==VERSION]", "harbor: one more package for pip and uv", .repeats = true },
	{ "apt", "NAME[=VERSION]", "harbor: one more package for apt", .repeats = true },
	{ "without", "NAME", "harbor: a package that is not to be fetched", .repeats = true },
	{ 0 },
};

static const struct action {
	const char *name;
	const char *fallback; /* for the word after the name; NULL if that is required */
	bool (*run)(const struct arguments *arguments, const char *word, struct error *err);
} actions[] = {
	{ "new", NULL, make_world },
	{ "check", NULL, check_world },
	{ "fetch", NULL, fetch_world },
	{ "lock", "worlds", lock_worlds },
};

static int run_action(const struct action *action, const struct arguments *arguments,
		      struct error *err)
{
	const char *word = arguments->words[1] ? arguments->words[1] : action->fallback;
	const struct flag *flag = arguments_foreign_flag(arguments, action->name);

	if (arguments->word_count > 2)
		return arguments_misuse(arguments, err, "unexpected argument '%.80s'",
					arguments->words[2]);
	if (!word)
		return arguments_misuse(arguments, err, "'%s' needs a folder", action->name);
	if (flag)
		return arguments_misuse(arguments, err, "'%s' does not take --%s", action->name,
					flag->name);
	return action->run(arguments, word, err) ? 0 : err->status;
}

static int run(const struct arguments *arguments, struct error *err)
{
	if (string_is(arguments->words[0], "import"))
		return world_import_run(arguments, err);
	for (size_t i = 0; i < COUNT_OF(actions); i++)
		if (string_is(actions[i].name, arguments->words[0]))
			return run_action(&actions[i], arguments, err);
	return arguments_misuse(arguments, err,
				"expected new, check, fetch, lock or import, and not '%.80s'",
				arguments->words[0]);
}

const struct command world_command = {
	.name = "world",
	.usage = "new DIR\ncheck WORLD [--image DIR] [--mounts-from FILE] [--no-runs]\n"
		 "fetch WORLD [--json]\n"
		 "lock [DIR] [--write]\n"
		 "import agentdojo DIR [--suite NAME] [--benchmark-version V] [--python PATH]\n"
		 "import harbor TASK-DIR DIR [--build] [--base IMAGE] [--pip NAME] [--apt NAME]",
	.summary = "Make, check and lock worlds, and fetch their packages",
	.details =
		"new    writes a small world to start from.\n"
		"check  refuses mistakes, conditions that can never hold and real-looking\n"
		"       credentials, then makes the scripted runs under `expect`. WORLD is a\n"
		"       folder, or a shipped world's name.\n"
		"fetch  downloads the packages that its hosts list, with your pip, npm and "
		"apt-get,\n"
		"       and pins them by hash. It uses the real network, and runs none of their "
		"code.\n"
		"lock   compares the worlds in DIR (default ./worlds) with DIR/LOCK.json. A world\n"
		"       whose content changed needs a new version.\n"
		"import agentdojo makes DIR/SUITE, a locked world of each of AgentDojo's suites.\n"
		"import harbor makes DIR/NAME, a locked world, of a task of Harbor's or\n"
		"       Terminal-Bench's, or of each in a folder. It builds only with --build.",
	.flags = flags,
	.min_words = 1,
	.max_words = 4,
	.run = run,
};
