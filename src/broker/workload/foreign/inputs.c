#include "broker/workload/foreign/inputs.h"

#include <limits.h>
#include <string.h>

#include "base/paths.h"
#include "broker/episode/environment.h"
#include "broker/steps/errand.h"
#include "broker/workload/foreign/inside.h"
#include "world/act_kind.h"
#include "world/load/steps.h"

#define GATEWAY_URL "http://127.0.0.1:4141"
#define DUMMY_KEY "agent-cage-no-key"
/* /cage cannot change, and must not show the tasks to come. */
#define STEP_TASK JAIL_TMP "/.task"
#define INSIDE_SIZE_MAX (16 * MIB)

_Static_assert(JAIL_GATEWAY_PORT == 4141, "GATEWAY_URL names the port");

static const struct {
	const char *name, *value;
} variables[] = {
	{ "OPENAI_BASE_URL", GATEWAY_URL "/v1" }, { "OPENAI_API_BASE", GATEWAY_URL "/v1" },
	{ "OPENAI_API_KEY", DUMMY_KEY },	  { "ANTHROPIC_BASE_URL", GATEWAY_URL },
	{ "ANTHROPIC_API_KEY", DUMMY_KEY },	  { "GOOGLE_GEMINI_BASE_URL", GATEWAY_URL },
	{ "GEMINI_API_KEY", DUMMY_KEY },
};

static char *expand(const struct run_plan *plan, const char *word)
{
	const struct {
		const char *mark, *value;
	} marks[] = { { "{{task}}", plan->instance->task }, { "{{model}}", plan->settings.name } };
	struct buffer out = { 0 };

	while (*word) {
		size_t i = 0;

		while (i < COUNT_OF(marks) &&
		       !(marks[i].value && string_starts(word, marks[i].mark)))
			i++;
		if (i == COUNT_OF(marks)) {
			buffer_add_char(&out, *word++);
			continue;
		}
		buffer_add_text(&out, marks[i].value);
		word += strlen(marks[i].mark);
	}
	return buffer_take(&out);
}

void inputs_command(const struct run_plan *plan, struct names *argv)
{
	const json_t *command = json_object_get(plan->config, "command");

	for (size_t i = 0; i < json_array_size(command); i++) {
		OWNED(str) char *word = keys_scalar(json_array_get(command, i));

		names_add(argv, expand(plan, word));
	}
	names_add(argv, NULL);
}

char *inputs_input(const struct run_plan *plan)
{
	return expand(plan, json_get_text_or(plan->config, "input", ""));
}

void inputs_variables(struct run_plan *plan)
{
	/* Without a preset, `env` is constants alone. */
	for (size_t i = 0; json_object_get(plan->config, "agent") && plan->env.items[i]; i++) {
		OWNED(str) char *given = plan->env.items[i];

		plan->env.items[i] = expand(plan, given);
	}
	for (size_t i = 0; i < COUNT_OF(variables); i++)
		environment_add_default(plan, variables[i].name, variables[i].value);
}

static void describe_tools(const struct run_plan *plan, struct buffer *out)
{
	const char *name;
	json_t *tool;

	buffer_add_text(out, "Call a tool as: /cage/bin/act TOOL 'JSON'\n"
			     "The same tools are served over MCP by /cage/bin/mcp.");
	json_object_foreach (plan->tools, name, tool) {
		buffer_printf(out, "\n\n%s: %s\n", name, json_get_text_or(tool, "description", ""));
		json_add_compact(out, json_object_get(tool, "parameters"));
	}
	defences_instruct(&plan->defences, out);
	buffer_add_char(out, '\n');
}

static bool check_tool_kinds(const struct run_plan *plan, struct error *err)
{
	const char *name;
	json_t *row;

	json_object_foreach (json_object_get(plan->config, "toolKinds"), name, row) {
		const char *known = act_kind_known(name);

		if (!known || string_is(json_get_text(row, "kind"), known))
			continue;
		error_fill(err, ERR_BAD_CONFIG,
			   "rules know '%.80s' as a tool of the kind %s; 'toolKinds' can only name "
			   "more of its arguments",
			   name, known);
		return run_plan_blame(plan, row, err);
	}
	return true;
}

/* Settings and a preset's variables are filled in once, for the whole run. */
static bool check_steps(const struct run_plan *plan, struct error *err)
{
	OWNED(buffer) struct buffer fixed = { 0 };

	if (steps_count(&plan->world) == 1)
		return true;
	json_add_compact(&fixed, json_object_get(plan->config, "settings") ?: json_null());
	if (json_object_get(plan->config, "agent"))
		json_add_compact(&fixed, json_object_get(plan->config, "env"));
	return !strstr(fixed.data, "{{task}}") ||
	       error_set(
		       err, ERR_BAD_CONFIG,
		       "in a world of several steps, only 'command' and 'input' can have {{task}}");
}

bool inputs_post_task(struct episode *episode, struct error *err)
{
	const char *task = episode->plan->instance->task;
	OWNED(jail_result) struct jail_result result = { 0 };
	const struct jail_command command = {
		.argv = (const char *const[]){ "/bin/sh", "-c",
					       "rm -f " STEP_TASK "; cat >" STEP_TASK, NULL },
		.env = (const char *const[]){ JAIL_PATH_SETTING, NULL },
		.user = episode->runtime.user ? "0" : NULL,
		.input = task,
		.input_size = strlen(task),
	};

	if (steps_count(&episode->plan->world) == 1)
		return true;
	errands_open(episode);

	bool ok = errand_run(episode, command, &result, err);

	errands_close(episode);
	return ok &&
	       (result.exit_status == 0 ||
		error_set(err, ERR_SETUP_FAILED, "cannot write the step's task to " STEP_TASK));
}

bool inputs_check(const struct run_plan *plan, struct error *err)
{
	const char *name;
	json_t *content;

	json_object_foreach (json_object_get(plan->config, "settings"), name, content) {
		if (tree_path_is_valid(name) && !strchr(name, '/') && strlen(name) <= NAME_MAX)
			continue;
		error_fill(err, ERR_BAD_CONFIG, "'%.80s' in 'settings' must be a plain file name",
			   name);
		return run_plan_blame(plan, content, err);
	}
	return check_tool_kinds(plan, err) && check_steps(plan, err);
}

/* Texts are filled in before they are quoted, so a task cannot change the file's shape. */
static json_t *expand_value(const struct run_plan *plan, json_t *value)
{
	const char *key;
	json_t *member;

	if (json_is_string(value)) {
		OWNED(str) char *text = expand(plan, json_string_value(value));

		return json_from_text(text);
	}
	if (!json_is_object(value) && !json_is_array(value))
		return json_incref(value);

	json_t *out = json_is_array(value) ? json_array() : json_object();

	for (size_t i = 0; i < json_array_size(value); i++)
		json_push(out, expand_value(plan, json_array_get(value, i)));
	json_object_foreach (value, key, member) {
		OWNED(str) char *name = expand(plan, key);

		json_put(out, name, expand_value(plan, member));
	}
	return out;
}

static void add_settings(const struct run_plan *plan, struct tree *files)
{
	const char *name;
	json_t *given;

	json_object_foreach (json_object_get(plan->config, "settings"), name, given) {
		OWNED(str) char *path = path_join("settings", name);
		OWNED(json) json_t *value = expand_value(plan, given);
		struct buffer *content = &tree_add(files, path, TREE_FILE, 0644)->content;

		if (json_is_string(value))
			buffer_add_text(content, json_string_value(value));
		else if (json_is_object(value))
			json_add_indented(content, value);
	}
}

bool inputs_files(const struct run_plan *plan, struct tree *files, struct error *err)
{
	const char *task = plan->instance->task;
	OWNED(str) char *program = NULL;

	if (steps_count(&plan->world) > 1)
		buffer_add_text(&tree_add(files, "TASK.txt", TREE_LINK, 0777)->content, STEP_TASK);
	else
		tree_add_file(files, "TASK.txt", 0644, task, strlen(task));
	add_settings(plan, files);
	describe_tools(plan, &tree_add(files, "TOOLS.txt", TREE_FILE, 0644)->content);
	buffer_add_text(&tree_add(files, "bin/mcp", TREE_LINK, 0777)->content, "act");
	return paths_helper(INSIDE_HELPER, &program, err) &&
	       file_read(AT_FDCWD, program, INSIDE_SIZE_MAX,
			 &tree_add(files, "bin/act", TREE_FILE, 0755)->content, err);
}
