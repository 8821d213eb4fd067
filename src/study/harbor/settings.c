#include "study/harbor/settings.h"

#include <math.h>
#include <string.h>

#include "base/keys.h"
#include "base/text.h"
#include "base/toml.h"
#include "world/load/steps.h"
#include "world/value.h"

#define SECONDS(name)                                                   \
	{                                                               \
		name, KEY_NUMBER, .min = 0, .max = WORLD_MOST_MS / 1000 \
	}
#define TEXTS(name)                                     \
	{                                               \
		name, KEY_LIST, .item = &keys_text_item \
	}
#define VARIABLES(name)                                \
	{                                              \
		name, KEY_MAP, .item = &keys_text_item \
	}
#define TABLE(name, keys)                           \
	{                                           \
		name, KEY_OBJECT, .members = (keys) \
	}

static const char *const network_modes[] = { "public", "no-network", "allowlist", NULL };
static const char *const strategies[] = { "mean", "final", NULL };
static const char *const verifier_modes[] = { "shared", "separate", NULL };
static const char *const transports[] = { "stdio", "sse", "streamable-http", "http", NULL };

static const struct key network_keys[] = {
	{ "network_mode", KEY_TEXT, .choices = network_modes },
	TEXTS("allowed_hosts"),
	{ 0 },
};

static const struct key agent_keys[] = {
	SECONDS("timeout_sec"),
	{ "user", KEY_SCALAR },
	{ .type = KEY_INCLUDE, .members = network_keys },
	{ 0 },
};

static const struct key verifier_keys[] = {
	{ .type = KEY_INCLUDE, .members = agent_keys },
	VARIABLES("env"),
	{ "environment_mode", KEY_TEXT, .choices = verifier_modes },
	{ "environment", KEY_OBJECT },
	{ "collect", KEY_LIST },
	{ 0 },
};

static const struct key health_keys[] = {
	{ "command", KEY_TEXT, .required = true },
	SECONDS("interval_sec"),
	SECONDS("timeout_sec"),
	SECONDS("start_period_sec"),
	SECONDS("start_interval_sec"),
	{ "retries", KEY_INTEGER, .min = 0, .max = 10000 },
	{ 0 },
};

static const struct key server_keys[] = {
	{ "name", KEY_TEXT, .required = true },
	{ "transport", KEY_TEXT, .choices = transports },
	{ "url", KEY_TEXT },
	{ "command", KEY_TEXT },
	TEXTS("args"),
	VARIABLES("headers"),
	{ 0 },
};
static const struct key server_item = { .type = KEY_OBJECT, .members = server_keys };

static const struct key environment_keys[] = {
	{ "build_timeout_sec", KEY_NUMBER },
	{ "docker_image", KEY_TEXT },
	{ "os", KEY_TEXT },
	{ "cpus", KEY_NUMBER },
	{ "memory_mb", KEY_INTEGER, .min = 1, .max = INT32_MAX },
	{ "storage_mb", KEY_INTEGER, .min = 1, .max = INT32_MAX },
	{ "memory", KEY_SIZE },
	{ "storage", KEY_SIZE },
	{ "gpus", KEY_INTEGER },
	TEXTS("gpu_types"),
	{ "tpu", KEY_OBJECT },
	{ "mcp_servers", KEY_LIST, .item = &server_item },
	VARIABLES("env"),
	{ "skills_dir", KEY_TEXT },
	TABLE("healthcheck", health_keys),
	{ "workdir", KEY_TEXT },
	{ "allow_internet", KEY_BOOL },
	{ .type = KEY_INCLUDE, .members = network_keys },
	{ 0 },
};

static const struct key step_keys[] = {
	{ "name", KEY_TEXT, .required = true },
	TABLE("agent", agent_keys),
	TABLE("verifier", verifier_keys),
	{ "min_reward", KEY_ANY },
	TABLE("healthcheck", health_keys),
	{ "artifacts", KEY_LIST },
	{ 0 },
};
static const struct key step_item = { .type = KEY_OBJECT, .members = step_keys };
static const struct key solution_keys[] = { VARIABLES("env"), { 0 } };

static const struct key newer_keys[] = {
	{ "schema_version", KEY_SCALAR },
	{ "version", KEY_SCALAR },
	{ "task", KEY_OBJECT },
	{ "metadata", KEY_OBJECT },
	{ "source", KEY_TEXT },
	TABLE("agent", agent_keys),
	TABLE("verifier", verifier_keys),
	TABLE("environment", environment_keys),
	TABLE("solution", solution_keys),
	{ "multi_step_reward_strategy", KEY_TEXT, .choices = strategies },
	{ "steps", KEY_LIST, .item = &step_item },
	{ "artifacts", KEY_LIST },
	{ 0 },
};

/* Its other keys only describe the task. */
static const struct key older_keys[] = {
	{ "instruction", KEY_TEXT, .required = true },
	{ "parser_name", KEY_TEXT },
	SECONDS("max_agent_timeout_sec"),
	SECONDS("max_test_timeout_sec"),
	{ "run_tests_in_same_shell", KEY_BOOL },
	{ "*", KEY_ANY },
	{ 0 },
};

/* From the top of task.toml, or of a step. Any value but `allowed`, 0 or an empty list is refused.
 */
static const struct {
	const char *path, *allowed, *why;
} refusals[] = {
	{ "environment.os", "linux", "a jail is Linux" },
	{ "environment.gpus", NULL, "a jail has no GPU" },
	{ "environment.tpu", NULL, "a jail has no TPU" },
	{ "environment.skills_dir", NULL, "no agent is given skills" },
	{ "verifier.environment_mode", "shared", "the tests run in the agent's machine" },
	{ "verifier.environment", NULL, "the tests run in the agent's machine" },
	{ "verifier.collect", NULL, "nothing is collected but the workspace" },
};

void settings_put_duration(json_t *to, const char *key, const json_t *from, const char *name)
{
	int64_t ms = (int64_t)ceil(json_number_value(json_object_get(from, name)) * 1000);

	if (ms > 0)
		json_set_text(to, key, units_format_duration(ms).text);
}

char *settings_user(const json_t *section)
{
	return keys_scalar(json_object_get(section, "user"));
}

/* As in Harbor, only a whole value can be a variable. */
static bool take_defaults(json_t *holder, const char *path, struct error *err)
{
	const char *name;
	json_t *value;

	json_object_foreach (value_at(holder, path), name, value) {
		const char *text = json_string_value(value), *fallback = text + strcspn(text, ":}");

		if (!string_starts(text, "${") || !string_ends(text, "}") ||
		    (fallback[0] == '}' && fallback[1] != '\0'))
			continue;
		if (!string_starts(fallback, ":-") || strstr(fallback, "${"))
			return error_set(
				err, ERR_TASK_UNSUPPORTED,
				"%s.%.80s is %.80s, and nothing is taken from the host; give "
				"it a plain default, as in ${NAME:-value}",
				path, name, text);

		OWNED(str) char *given = string_copy_bytes(fallback + 2, strlen(fallback + 2) - 1);

		(void)json_string_set(value, given);
	}
	return true;
}

/* `holder` is the whole, or a step. */
static bool check_part(json_t *holder, struct error *err)
{
	OWNED(str) char *user = settings_user(json_object_get(holder, "verifier"));

	for (size_t i = 0; i < COUNT_OF(refusals); i++) {
		json_t *value = value_at(holder, refusals[i].path);
		const char *text = json_string_value(value), *allowed = refusals[i].allowed;

		if ((value_size(value) || json_integer_value(value) || json_is_object(value)) &&
		    !(text && allowed && strcasecmp(text, allowed) == 0))
			return error_set(err, ERR_TASK_UNSUPPORTED, "%s: %s", refusals[i].path,
					 refusals[i].why);
	}
	if (user && !string_is(user, "root") && !string_is(user, "0"))
		return error_set(err, ERR_TASK_UNSUPPORTED,
				 "verifier.user: the tests run as root, out of the agent's reach");
	return take_defaults(holder, "environment.env", err) &&
	       take_defaults(holder, "verifier.env", err) &&
	       take_defaults(holder, "solution.env", err);
}

static bool read_newer(struct task *task, const struct buffer *text, struct error *err)
{
	if (!toml_parse("task.toml", buffer_text(text), text->length, &task->settings, err))
		return false;
	if (!keys_check(NULL, task->settings, newer_keys, err) || !check_part(task->settings, err))
		return error_wrap(err, "task.toml");

	const json_t *steps = json_object_get(task->settings, "steps");

	if (json_array_size(steps) > STEP_LIMIT)
		return error_set(err, ERR_TOO_LARGE, "task.toml: more than the limit of %d steps",
				 STEP_LIMIT);
	for (size_t i = 0; i < json_array_size(steps); i++)
		if (!check_part(json_array_get(steps, i), err))
			return error_wrap(err, "task.toml: step %zu", i + 1);
	return !task_find(task, "trajectory.json") ||
	       error_set(err, ERR_TASK_UNSUPPORTED,
			 "trajectory.json: an agent cannot be given an earlier conversation");
}

static bool read_older(struct task *task, const struct buffer *text, struct error *err)
{
	OWNED(document) struct document file = { 0 };

	if (!document_parse(&file, "task.yaml", buffer_text(text), text->length, err) ||
	    !keys_check(&file, file.root, older_keys, err))
		return false;
	if (!string_is(json_get_text_or(file.root, "parser_name", "pytest"), "pytest"))
		return error_set(err, ERR_TASK_UNSUPPORTED,
				 "task.yaml: parser_name: only pytest's summary can be read");
	if (json_get_bool(file.root, "run_tests_in_same_shell", false))
		return error_set(err, ERR_TASK_UNSUPPORTED,
				 "task.yaml: run_tests_in_same_shell: an agent's shell lasts for "
				 "one command");
	task->settings = json_pack(
		"{s:O, s:{s:f}, s:{s:f}}", "instruction", json_object_get(file.root, "instruction"),
		"agent", "timeout_sec",
		json_number_value(json_object_get(file.root, "max_agent_timeout_sec")) ?: 360.0,
		"verifier", "timeout_sec",
		json_number_value(json_object_get(file.root, "max_test_timeout_sec")) ?: 60.0);
	return true;
}

bool settings_read(struct task *task, struct error *err)
{
	const struct tree_entry *file = task_find(task, task->is_older ? "task.yaml" : "task.toml");

	if (!file || file->kind != TREE_FILE)
		return error_set(err, ERR_BAD_TASK, "it needs a file task.toml, or task.yaml");

	OWNED(buffer) struct buffer text = buffer_clone(&file->content);

	text_normalise_file(&text);
	return (task->is_older ? read_older : read_newer)(task, &text, err);
}
