#include "broker/workload/foreign/inputs.h"

#include <string.h>

#include "base/paths.h"
#include "broker/episode/environment.h"
#include "broker/workload/foreign/inside.h"

#define GATEWAY_URL "http://127.0.0.1:4141"
#define DUMMY_KEY "agent-cage-no-key"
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

void inputs_variables(struct run_plan *plan)
{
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

bool inputs_files(const struct run_plan *plan, struct tree *files, struct error *err)
{
	const char *task = plan->instance->task;
	OWNED(str) char *program = NULL;

	tree_add_file(files, "TASK.txt", 0644, task, strlen(task));
	describe_tools(plan, &tree_add(files, "TOOLS.txt", TREE_FILE, 0644)->content);
	buffer_add_text(&tree_add(files, "bin/mcp", TREE_LINK, 0777)->content, "act");
	return paths_helper(INSIDE_HELPER, &program, err) &&
	       file_read(AT_FDCWD, program, INSIDE_SIZE_MAX,
			 &tree_add(files, "bin/act", TREE_FILE, 0755)->content, err);
}
