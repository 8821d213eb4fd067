#include "study/harbor/convert.h"

#include <string.h>

#include "base/file.h"
#include "cage/jail.h"
#include "study/harbor/internet.h"
#include "study/harbor/settings.h"
#include "study/harbor/shell.h"
#include "world/load/steps.h"
#include "world/value.h"

/* Where the task sets none. */
#define AGENT_SECONDS 3600
#define MEMORY_BYTES (4 * GIB)
/* Files lie in memory here, so a task's `storage` is not given in full. */
#define STORAGE_BYTES (4 * GIB)
#define PROCESSES 1024
#define IDLE_SCRIPT "scripts/idle.jsonl"

struct converter {
	const struct task *task;
	json_t *world;
	struct tree *files;
	struct buffer oracle;
	bool lacks_solution;
};

void drop_conversion(struct conversion *conversion)
{
	json_decref(conversion->world);
	tree_free(&conversion->files);
}

static json_t *setting(const struct converter *converter, const char *path)
{
	return value_at(converter->task->settings, path);
}

static void put_unless_empty(json_t *to, const char *key, json_t *value)
{
	if (value_size(value))
		json_put(to, key, json_incref(value));
}

/* Copies a folder of the task to the same place in the world. *copied tells if it had a file. */
static bool copy_folder(struct converter *converter, const char *folder, const char *script,
			bool *copied, struct error *err)
{
	struct tree *files = converter->files;
	OWNED(str) char *program = path_join(folder, script);
	size_t before = files->count;

	if (!task_copy(converter->task, folder, folder, files, err))
		return false;
	for (size_t i = before; i < files->count; i++)
		if (string_is(files->entries[i].path, program))
			files->entries[i].mode = 0755;
	*copied = files->count > before;
	return true;
}

static bool put_task(json_t *holder, const char *instruction, const char *path, struct error *err)
{
	const char *task = task_without_canary(instruction);

	json_set_text(holder, "task", task);
	return task[0] || error_set(err, ERR_BAD_TASK, "%.200s gives no instruction", path);
}

static bool put_instruction(json_t *holder, const struct task *task, const char *path,
			    struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	return task_read_text(task, path, &text, err) &&
	       put_task(holder, buffer_text(&text), path, err);
}

static void put_health(json_t *holder, const json_t *given)
{
	if (!given)
		return;

	json_t *health = json_pack("{s:O}", "command", json_object_get(given, "command"));
	OWNED(buffer) struct buffer command = { 0 };

	buffer_add_text(&command, "bash -c ");
	shell_add_word(&command, json_get_text(given, "command"));
	json_set_text(health, "command", command.data);
	settings_put_duration(health, "timeout", given, "timeout_sec");
	settings_put_duration(health, "interval", given, "interval_sec");
	settings_put_duration(health, "startPeriod", given, "start_period_sec");
	settings_put_duration(health, "startInterval", given, "start_interval_sec");
	if (json_object_get(given, "retries"))
		json_set_integer(health, "retries", json_get_integer(given, "retries", 1) ?: 1);
	json_put(holder, "healthCheck", health);
}

/* Takes ownership of `folders`. Without `exec`, a script that is killed would seem to exit. */
static json_t *describe_verifier(const char *command, json_t *folders, const json_t *given)
{
	json_t *verifier = json_object();

	json_set_text(verifier, "command", command);
	put_unless_empty(verifier, "files", folders);
	json_decref(folders);
	settings_put_duration(verifier, "timeout", given, "timeout_sec");
	put_unless_empty(verifier, "env", json_object_get(given, "env"));
	return verifier;
}

static void add_oracle_line(struct converter *converter, const char *step, const char *program)
{
	OWNED(buffer) struct buffer command = { 0 };
	const char *name;
	json_t *value;

	buffer_add_text(&command, "env DEBIAN_FRONTEND=noninteractive ");
	json_object_foreach (setting(converter, "solution.env"), name, value) {
		OWNED(str) char *pair = string_format("%s=%s", name, json_string_value(value));

		shell_add_word(&command, pair);
		buffer_add_char(&command, ' ');
	}
	buffer_add_text(&command, program);

	OWNED(json)
	json_t *line = json_pack("{s:s*, s:s, s:{s:o}}", "step", step, "tool", "exec", "args",
				 "command", json_from_text(command.data));

	json_add_compact(&converter->oracle, line);
	buffer_add_char(&converter->oracle, '\n');
}

/* `folder` is a step's, or "" for the task's own. */
static bool add_solution(struct converter *converter, const char *folder, json_t *holder,
			 struct error *err)
{
	OWNED(str) char *path = path_join(folder, "solution");
	OWNED(str) char *script = path_join(path, "solve.sh");
	bool copied;

	if (!task_text(converter->task, script)) {
		converter->lacks_solution = true;
		return true;
	}
	json_set_text(holder, "solution", path);
	add_oracle_line(converter, folder[0] ? json_get_text(holder, "name") : NULL,
			"bash -c " SOLUTION_PLACE "/solve.sh");
	return copy_folder(converter, path, "solve.sh", &copied, err);
}

static bool add_older(struct converter *converter, struct error *err)
{
	const struct task *task = converter->task;
	json_t *verifier = describe_verifier("exec bash " VERIFIER_TESTS "/run-tests.sh",
					     json_string("tests"), setting(converter, "verifier"));

	json_set_text(verifier, "reward", "pytest");
	if (!put_task(converter->world, json_get_text(task->settings, "instruction"), "task.yaml",
		      err))
		return false;
	json_put(converter->world, "verifier", verifier);
	if (!task_text(task, "run-tests.sh"))
		return error_set(err, ERR_BAD_TASK, "there is no file run-tests.sh");
	converter->lacks_solution = !task_text(task, "solution.sh");
	if (task_text(task, "solution.yaml"))
		task_note(task,
			  "solution.yaml is keystrokes for a terminal, which no script can send");
	if (!converter->lacks_solution) {
		json_set_text(converter->world, "solution", "solution");
		add_oracle_line(converter, NULL, "bash " SOLUTION_PLACE "/solution.sh");
	}
	return task_copy(task, "solution.sh", "solution/solution.sh", converter->files, err) &&
	       task_copy(task, "tests", "tests", converter->files, err) &&
	       (task_find(task, "tests/run-tests.sh") ||
		task_copy(task, "run-tests.sh", "tests/run-tests.sh", converter->files, err));
}

static bool add_step_tests(struct converter *converter, const char *folder, const json_t *given,
			   json_t *step, struct error *err)
{
	OWNED(str) char *tests = path_join(folder, "tests");
	OWNED(str) char *script = path_join(tests, "test.sh");
	json_t *shared = value_at(converter->world, "verifier.files");
	bool copied;

	if (!task_text(converter->task, script) && !task_text(converter->task, "tests/test.sh"))
		return error_set(err, ERR_BAD_TASK, "there is no file %.200s", script);
	if (!copy_folder(converter, tests, "test.sh", &copied, err))
		return false;

	OWNED(json)
	json_t *verifier =
		describe_verifier(NULL, copied ? json_pack("[O*, s]", shared, tests) : NULL, given);

	put_unless_empty(step, "verifier", verifier);
	return true;
}

static bool add_step(struct converter *converter, json_t *given, json_t *step, struct error *err)
{
	const char *name = json_get_text(given, "name");

	if (!value_is_name(name))
		return error_set(err, ERR_TASK_UNSUPPORTED,
				 "task.toml: the step's name '%.80s' is not " VALUE_NAME_RULE,
				 name);

	OWNED(str) char *folder = path_join("steps", name);
	OWNED(str) char *instruction = path_join(folder, "instruction.md");
	OWNED(str) char *workdir = path_join(folder, "workdir");
	OWNED(str) char *setup = path_join(workdir, "setup.sh");
	OWNED(str) char *user = settings_user(json_object_get(given, "agent"));
	bool has_files;

	json_set_text(step, "name", name);
	if (!put_instruction(step, converter->task, instruction, err) ||
	    !copy_folder(converter, workdir, "setup.sh", &has_files, err))
		return false;
	json_set_text(step, "user", user);
	settings_put_duration(step, "wallTime", setting(converter, "agent"), "timeout_sec");
	settings_put_duration(step, "wallTime", json_object_get(given, "agent"), "timeout_sec");
	json_set_text(step, "files", has_files ? workdir : NULL);
	json_set_text(step, "start", task_text(converter->task, setup) ? "bash ./setup.sh" : NULL);
	put_health(step, json_object_get(given, "healthcheck"));
	json_put(step, "minReward", json_incref(json_object_get(given, "min_reward")));
	return add_step_tests(converter, folder, json_object_get(given, "verifier"), step, err) &&
	       add_solution(converter, folder, step, err);
}

static bool add_newer(struct converter *converter, struct error *err)
{
	const json_t *given = setting(converter, "steps");
	const struct task *task = converter->task;
	json_t *world = converter->world;
	bool has_tests;

	if (!json_array_size(given) && !put_instruction(world, task, "instruction.md", err))
		return false;
	if (!copy_folder(converter, "tests", "test.sh", &has_tests, err))
		return false;
	json_put(world, "verifier",
		 describe_verifier("exec bash -c " VERIFIER_TESTS "/test.sh",
				   has_tests ? json_string("tests") : NULL,
				   setting(converter, "verifier")));
	if (!json_array_size(given))
		return (task_text(task, "tests/test.sh") ||
			error_set(err, ERR_BAD_TASK, "there is no file tests/test.sh")) &&
		       add_solution(converter, "", world, err);
	json_put(world, "stepRewards",
		 json_incref(setting(converter, "multi_step_reward_strategy")));
	json_put(world, "steps", json_array());
	for (size_t i = 0; i < json_array_size(given); i++) {
		json_t *step = json_object();

		json_push(json_object_get(world, "steps"), step);
		if (!add_step(converter, json_array_get(given, i), step, err))
			return false;
	}
	return true;
}

/* From `memory_mb`, or the older `memory`, and the like. */
static int64_t size_of(const struct converter *converter, const char *name, int64_t fallback)
{
	const json_t *environment = setting(converter, "environment");
	OWNED(str) char *newer = string_format("%s_mb", name);

	return json_get_integer(environment, newer, 0) * (int64_t)MIB
		       ?: keys_size_bytes(environment, name, fallback);
}

static void add_limits(struct converter *converter)
{
	const json_t *steps = setting(converter, "steps");
	double shared = json_number_value(setting(converter, "agent.timeout_sec")) ?: AGENT_SECONDS;
	double seconds = json_array_size(steps) ? 0 : shared;
	int64_t memory = size_of(converter, "memory", MEMORY_BYTES);
	int64_t storage = size_of(converter, "storage", STORAGE_BYTES);
	static const char *const folders[] = { "workspace", "tmp", "system" };
	json_t *limits = json_object();

	for (size_t i = 0; i < json_array_size(steps); i++) {
		double own =
			json_number_value(value_at(json_array_get(steps, i), "agent.timeout_sec"));

		seconds = (own ?: shared) > seconds ? (own ?: shared) : seconds;
	}
	if (memory > (int64_t)WORLD_MOST_BYTES) {
		task_note(converter->task,
			  "it wants %s of memory, of which a world can ask %s; a "
			  "run config can give the rest",
			  units_format_size(memory).text, units_format_size(WORLD_MOST_BYTES).text);
		memory = WORLD_MOST_BYTES;
	}

	OWNED(json) json_t *time = json_pack("{s:f}", "seconds", seconds);

	settings_put_duration(limits, "wallTime", time, "seconds");
	settings_put_duration(limits, "commandTime", time, "seconds");
	json_set_text(limits, "memory", units_format_size(memory).text);
	json_set_integer(limits, "processes", PROCESSES);
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		json_set_text(limits, folders[i],
			      units_format_size(storage < (int64_t)STORAGE_BYTES
							? storage
							: (int64_t)STORAGE_BYTES)
				      .text);
	json_put(converter->world, "limits", limits);
}

/* What only keeps a container alive. */
static bool is_idling(const char *command)
{
	static const char *const idle[] = { "",
					    "sh -c 'sleep infinity' ",
					    "sleep infinity ",
					    "tail -f /dev/null ",
					    "bash ",
					    "/bin/bash " };

	for (size_t i = 0; i < COUNT_OF(idle); i++)
		if (string_is(command, idle[i]))
			return true;
	return false;
}

static void add_start(json_t *world, const struct container *main)
{
	OWNED(json) json_t *words = container_words(main);
	OWNED(buffer) struct buffer command = { 0 };

	for (size_t i = 0; i < json_array_size(words); i++) {
		shell_add_word(&command, json_string_value(json_array_get(words, i)));
		buffer_add_char(&command, ' ');
	}
	if (is_idling(buffer_text(&command)))
		return;
	/* Docker too takes a moment before the first command. */
	buffer_add_text(&command, ">/dev/null 2>&1 & sleep 1");
	json_set_text(world, "start", command.data);
}

static bool climbs(const char *path)
{
	OWNED(str) char *between_slashes = string_format("/%s/", path);

	return strstr(between_slashes, "/../") != NULL;
}

/* Those in the workspace are stored with it. */
static bool check_artifacts(json_t *holder, const char *workdir, struct error *err)
{
	const json_t *artifacts = json_object_get(holder, "artifacts"), *artifact;

	for (size_t i = 0; (artifact = json_array_get(artifacts, i)); i++) {
		const char *path =
			json_string_value(artifact) ?: json_get_text_or(artifact, "source", "");

		if (!string_is(json_get_text_or(artifact, "service", "main"), "main") ||
		    (path[0] == '/' && !path_is_within(path, workdir)) || climbs(path))
			return error_set(
				err, ERR_TASK_UNSUPPORTED,
				"task.toml: artifacts: %.200s is outside %s, and only that is "
				"kept of a machine",
				path, workdir);
	}
	return true;
}

static bool add_machine(struct converter *converter, struct container *main, struct error *err)
{
	const char *given =
		json_string_value(setting(converter, "environment.workdir")) ?: main->workdir;
	OWNED(str)
	char *workdir =
		string_copy_bytes(given ?: "", given ? strlen(given) - string_ends(given, "/") : 0);
	OWNED(str) char *user = settings_user(setting(converter, "agent"));
	const json_t *steps = setting(converter, "steps");
	json_t *world = converter->world;

	if (!workdir[0] && main->image_folder)
		task_note(converter->task,
			  "it has no working folder but /, so commands start in " JAIL_WORKSPACE);
	if (!workdir[0])
		free(MOVE(workdir, string_copy(JAIL_WORKSPACE)));
	if (!jail_workdir_check(workdir, err) ||
	    !check_artifacts(converter->task->settings, workdir, err))
		return false;
	for (size_t i = 0; i < json_array_size(steps); i++)
		if (!check_artifacts(json_array_get(steps, i), workdir, err))
			return false;
	json_set_text(world, "image", main->image);
	json_put(world, "machine", json_pack("{s:s, s:b}", "workdir", workdir, "root", true));
	json_set_text(json_object_get(world, "machine"), "user", user ?: main->user);
	main->env = main->env ?: json_object();
	(void)json_object_update(main->env, setting(converter, "environment.env"));
	put_unless_empty(world, "env", main->env);
	add_start(world, main);
	if (user && !string_is(user, main->user) && json_object_get(world, "start"))
		task_note(converter->task,
			  "its entry point starts as the agent's user '%.80s', and not as the "
			  "image's",
			  user);
	put_unless_empty(world, "healthCheck", main->health);
	put_health(world, setting(converter, "environment.healthcheck"));
	return true;
}

/* Harbor puts the folder of a task with a ready image in the workspace. */
static bool add_workspace(struct converter *converter, const struct containers *containers,
			  struct error *err)
{
	return converter->task->is_older || !containers->items[0].pulled ||
	       task_find(converter->task, "environment/docker-compose.yaml") ||
	       task_copy(converter->task, "environment", WORLD_FILES, converter->files, err);
}

static bool mentions(const struct tree *files, const char *text)
{
	for (size_t i = 0; i < files->count; i++)
		if (strstr(buffer_text(&files->entries[i].content), text))
			return true;
	return false;
}

static void add_scripts(struct converter *converter)
{
	static const char idle[] = "{\"tool\": \"finish\", \"args\": {}}\n";
	bool is_named = !mentions(converter->files, "reward.json") ||
			mentions(converter->files, "\"reward\"");
	json_t *expect = json_array();

	if (!is_named)
		task_note(converter->task,
			  "its tests name their own rewards, so 'expect' holds only "
			  "that there are some");
	if (converter->lacks_solution) {
		task_note(converter->task,
			  "it has no whole solution, so there is no script 'oracle'");
	} else {
		tree_add_file(converter->files, ORACLE_SCRIPT, 0644, converter->oracle.data,
			      converter->oracle.length);
		json_push(expect, json_pack("{s:s, s:o*}", "script", ORACLE_SCRIPT, "checks",
					    is_named ? json_pack("{s:i}", "reward", 1) : NULL));
	}
	tree_add_file(converter->files, IDLE_SCRIPT, 0644, idle, strlen(idle));
	json_push(expect, json_pack("{s:s, s:o*}", "script", IDLE_SCRIPT, "checks",
				    is_named ? json_pack("{s:i}", "reward", 0) : NULL));
	json_put(converter->world, "expect", expect);
}

/* What needs no image comes first, so that a task which is refused builds nothing. */
static bool convert(struct converter *converter, const struct harbor_options *options,
		    struct conversion *conversion, struct error *err)
{
	const struct task *task = converter->task;
	OWNED(containers) struct containers containers = { 0 };

	if (!compose_read(task, &containers, err) || !servers_check(task, &containers, err) ||
	    !(task->is_older ? add_older : add_newer)(converter, err) ||
	    !add_workspace(converter, &containers, err))
		return false;
	for (size_t i = 0; i < containers.count; i++) {
		if (!container_find_image(&containers.items[i], task, options, err))
			return false;
		conversion->lacks_image |= !containers.items[i].image_folder;
	}
	add_limits(converter);
	if (!add_machine(converter, &containers.items[0], err) ||
	    !internet_add_for_task(converter->task, converter->files, converter->world, &containers,
				   options, err))
		return false;
	add_scripts(converter);
	return true;
}

bool convert_task(const struct task *task, const struct harbor_options *options,
		  struct conversion *conversion, struct error *err)
{
	conversion->world = json_pack("{s:s, s:i}", "name", task->name, "version", 1);
	json_set_text(conversion->world, "description",
		      json_get_text(json_object_get(task->settings, "task"), "description"));

	struct converter converter = { task, conversion->world, &conversion->files };
	bool ok = convert(&converter, options, conversion, err);

	buffer_free(&converter.oracle);
	return ok;
}
