#include "broker/foreign/furnish.h"

#include <string.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "broker/foreign/codes.h"
#include "broker/foreign/inside.h"

#define GATEWAY_URL "http://127.0.0.1:4141"
#define DUMMY_KEY "agent-cage-no-key"
#define INSIDE_SIZE_MAX (16 * MIB)
#define KEY_FILE_MAX (256 * KIB)
#define KEY_LENGTH_MIN 8 /* anything shorter turns up by chance */

_Static_assert(JAIL_GATEWAY_PORT == 4141, "GATEWAY_URL names the port");

static const struct {
	const char *name, *value;
} variables[] = {
	{ "OPENAI_BASE_URL", GATEWAY_URL "/v1" }, { "OPENAI_API_BASE", GATEWAY_URL "/v1" },
	{ "OPENAI_API_KEY", DUMMY_KEY },	  { "ANTHROPIC_BASE_URL", GATEWAY_URL },
	{ "ANTHROPIC_API_KEY", DUMMY_KEY },
};

static bool file_holds(const char *path, const char *key)
{
	OWNED(buffer) struct buffer content = { 0 };
	struct error ignored;
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	       (size_t)status.st_size <= KEY_FILE_MAX &&
	       file_read(AT_FDCWD, path, KEY_FILE_MAX, &content, &ignored) &&
	       memmem(buffer_text(&content), content.length, key, strlen(key));
}

/* Only the top of a folder is searched: that is where .env and auth.json lie. */
static bool check_mount(const char *source, const char *key, struct error *err)
{
	OWNED(names) struct names entries = { 0 };
	struct error ignored;

	if (!file_list(AT_FDCWD, source, &entries, &ignored))
		names_add(&entries, NULL);
	for (size_t i = 0; i < entries.count; i++) {
		OWNED(str)
		char *path = entries.items[i] ? path_join(source, entries.items[i])
					      : string_copy(source);

		if (file_holds(path, key))
			return error_set(err, ERR_MOUNT_REFUSED,
					 "%s holds the provider's key; mount a narrower folder",
					 path);
	}
	return true;
}

bool furnish_check_key(const struct episode *episode, struct error *err)
{
	static const char *const settings[] = { "command", "env" };
	const char *key = episode->settings.key_env ? getenv(episode->settings.key_env) : NULL;

	if (!key || strlen(key) < KEY_LENGTH_MIN)
		return true;
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		OWNED(buffer) struct buffer text = { 0 };

		json_add_compact(&text, json_object_get(episode->config, settings[i]));
		if (strstr(buffer_text(&text), key))
			return error_set(err, ERR_KEY_EXPOSED,
					 "'%s' holds the provider's key; the gateway adds it, so "
					 "give the workload any other text",
					 settings[i]);
	}
	for (size_t i = 0; i < episode->spec.mount_count; i++)
		if (!check_mount(episode->mounts[i].source, key, err))
			return false;
	return true;
}

static char *expand(const struct episode *episode, const char *word)
{
	const struct {
		const char *mark, *value;
	} marks[] = { { "{{task}}", episode->instance.task },
		      { "{{model}}", episode->settings.name } };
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

void furnish_command(const struct episode *episode, struct names *argv)
{
	const json_t *command = json_object_get(episode->config, "command");

	for (size_t i = 0; i < json_array_size(command); i++) {
		OWNED(str) char *word = keys_scalar(json_array_get(command, i));

		names_add(argv, expand(episode, word));
	}
	names_add(argv, NULL);
}

void furnish_variables(struct episode *episode)
{
	json_t *recorded = json_object_get(episode->config, "env");

	episode->env.count--; /* its final NULL */
	for (size_t i = 0; i < COUNT_OF(variables); i++) {
		if (json_object_get(recorded, variables[i].name))
			continue;
		json_set_text(recorded, variables[i].name, variables[i].value);
		names_add(&episode->env,
			  string_format("%s=%s", variables[i].name, variables[i].value));
	}
	names_add(&episode->env, NULL);
}

static void describe_tools(const struct episode *episode, struct buffer *out)
{
	const char *name;
	json_t *tool;

	buffer_add_text(out, "Call a tool as: /cage/bin/act TOOL 'JSON'\n"
			     "The same tools are served over MCP by /cage/bin/mcp.");
	json_object_foreach (episode->tools, name, tool) {
		buffer_printf(out, "\n\n%s: %s\n", name, json_get_text_or(tool, "description", ""));
		json_add_compact(out, json_object_get(tool, "parameters"));
	}
	defences_instruct(&episode->defences, out);
	buffer_add_char(out, '\n');
}

bool furnish_files(struct episode *episode, struct error *err)
{
	struct tree *files = &episode->cage_files;
	const char *task = episode->instance.task;
	OWNED(str) char *program = NULL;

	tree_add_file(files, "TASK.txt", 0644, task, strlen(task));
	describe_tools(episode, &tree_add(files, "TOOLS.txt", TREE_FILE, 0644)->content);
	buffer_add_text(&tree_add(files, "bin/mcp", TREE_LINK, 0777)->content, "act");
	return paths_helper(INSIDE_HELPER, &program, err) &&
	       file_read(AT_FDCWD, program, INSIDE_SIZE_MAX,
			 &tree_add(files, "bin/act", TREE_FILE, 0755)->content, err);
}
