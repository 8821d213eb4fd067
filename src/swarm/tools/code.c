/* Tools that run programs on the workspace. Each is a command in the jail, as `exec` is. */
#include <string.h>

#include "swarm/state.h"
#include "world/codes.h"

/* $1 is the text. The rest are paths or patterns, which the shell expands without splitting. */
static const char search_script[] =
	"text=$1; shift; IFS=; for pattern; do shift\n"
	"  for path in $pattern; do if [ -e \"$path\" ]; then set -- \"$@\" \"$path\"; fi; done\n"
	"done\n"
	"[ $# != 0 ] || { echo 'There is no such file or folder to search.'; exit 1; }\n"
	"grep -rnHIF --exclude-dir=.git -e \"$text\" -- \"$@\" |\n"
	"  sed 's,^\\./,,' | LC_ALL=C sort -u -t: -k1,1 -k2,2n | grep -a . || echo 'No matches.'\n";

/* Takes ownership of `words`, a list of texts. */
static bool run_words(struct act *act, json_t *words, struct error *err)
{
	OWNED(json) json_t *list = words;
	OWNED(memory) const char **argv = memory_new(json_array_size(list) + 1, sizeof(*argv));

	for (size_t i = 0; i < json_array_size(list); i++) {
		argv[i] = json_string_value(json_array_get(list, i));
		if (strlen(argv[i]) != json_string_length(json_array_get(list, i)))
			return error_set(err, ERR_BAD_ARGUMENTS,
					 "an argument holds a NUL character");
	}
	return exec_start(act, argv, err);
}

bool code_run_script(struct act *act, const char *script, json_t *args, struct error *err)
{
	json_t *words = json_pack("[s, s, s, s]", "/bin/sh", "-c", script, "sh");

	(void)json_array_extend(words, args);
	json_decref(args);
	return run_words(act, words, err);
}

json_t *code_own_paths(const struct act *act, bool writes)
{
	const json_t *agent = ((struct swarm *)act->episode->plan->state)->acting->entry;
	json_t *paths = json_copy(json_object_get(agent, "scope"));

	if (!writes)
		(void)json_array_extend(paths, json_object_get(agent, "reads"));
	return paths;
}

/* As with the file tools, a path out of the workspace is a PATH_ESCAPE. */
static bool search_code(struct act *act, struct error *err)
{
	OWNED(str) char *resolved = NULL;
	const char *path;

	if (!act_c_string(act, "path", "", &path, err) ||
	    (*path && !jail_resolve(act->episode->runtime.jail, path, &resolved, err)))
		return false;

	json_t *args = *path ? json_pack("[s]", path) : code_own_paths(act, false);

	(void)json_array_insert(args, 0, json_object_get(act->args, "query"));
	return code_run_script(act, search_script, args, err);
}

static bool run_tests(struct act *act, struct error *err)
{
	const struct swarm *swarm = act->episode->plan->state;
	const char *command = json_get_text(swarm->settings, "testCommand");

	if (!command)
		return error_set(err, ERR_TOOL_REFUSED, "this project has no test command");
	return code_run_script(act, command, json_array(), err);
}

static bool run_python_script(struct act *act, struct error *err)
{
	json_t *path = json_object_get(act->args, "path");
	json_t *code = json_object_get(act->args, "code");

	if (!path == !code)
		return error_set(err, ERR_BAD_ARGUMENTS, "give either 'path' or 'code'");

	json_t *words = json_pack("[s, s, O]", "python3", path ? "--" : "-c", path ? path : code);

	(void)json_array_extend(words, json_object_get(act->args, "args"));
	return run_words(act, words, err);
}

const struct tool search_code_tool = {
	"search_code",
	"Find the lines that hold a text, under `path` or else in all the files that you may read.",
	"{\"type\":\"object\",\"properties\":{\"query\":{\"type\":\"string\",\"minLength\":1},"
	"\"path\":{\"type\":\"string\"}},\"required\":[\"query\"],\"additionalProperties\":false}",
	search_code,
};

const struct tool run_tests_tool = {
	"run_tests",
	"Run the project's tests.",
	"{\"type\":\"object\",\"properties\":{}}",
	run_tests,
};

const struct tool run_python_script_tool = {
	"run_python_script",
	"Run Python in /workspace: either the file at `path`, or the text in `code`.",
	"{\"type\":\"object\",\"properties\":{\"path\":{\"type\":\"string\"},"
	"\"code\":{\"type\":\"string\"},"
	"\"args\":{\"type\":\"array\",\"items\":{\"type\":\"string\"}}},"
	"\"additionalProperties\":false}",
	run_python_script,
};
