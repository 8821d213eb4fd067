#include "broker/workload/harness/tools.h"

#include <string.h>

#include "base/paths.h"
#include "broker/act/pipeline.h"
#include "broker/workload/harness/codes.h"
#include "broker/workload/harness/transfer.h"

#define TRANSFER (JAIL_CAGE "/" TRANSFER_IN_CAGE)
#define TRANSFER_SIZE_MAX (16 * MIB)

/* A jail takes a command of 160 KiB with its environment. A longer one goes by its input. */
#define DIRECT_WORDS_BYTES (64 * KIB)
#define DIRECT_WORDS 4096

/* Only while `harness_tools_apply` runs. A tool's row has no other way to its call. */
static struct harness_io *applying;

static bool add_word(struct names *words, const json_t *value, const char *name, struct error *err)
{
	if (strlen(json_string_value(value)) != json_string_length(value))
		return error_set(err, ERR_BAD_ARGUMENTS, "'%s' holds a NUL character", name);
	names_add(words, string_copy(json_string_value(value)));
	return true;
}

static bool add_words(struct names *words, const json_t *list, const char *name, struct error *err)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!add_word(words, json_array_get(list, i), name, err))
			return false;
	return true;
}

static bool read_words(const struct act *act, struct names *words, struct error *err)
{
	const json_t *command = json_object_get(act->args, "command");
	const json_t *shell = json_object_get(act->args, "shell");

	if (json_is_array(command))
		return add_words(words, command, "command", err);
	if (!shell) {
		names_add(words, string_copy(json_get_text_or(act->episode->plan->config, "shell",
							      "/bin/sh")));
		names_add(words, string_copy("-c"));
	}
	return add_words(words, shell, "shell", err) && add_word(words, command, "command", err);
}

/* The act's variables win over the run's. */
static bool read_env(const struct act *act, struct names *env, struct error *err)
{
	json_t *given = json_object_get(act->args, "env"), *value;
	const char *name;

	for (char *const *setting = act->episode->plan->env.items; *setting; setting++)
		if (!json_object_getn(given, *setting, strcspn(*setting, "=")))
			names_add(env, string_copy(*setting));
	json_object_foreach (given, name, value) {
		if (!name[0] || strchr(name, '=') || string_is(name, "AGENT_CAGE_SANDBOX"))
			return error_set(err, ERR_BAD_ARGUMENTS, "'%.80s' cannot be set in 'env'",
					 name);
		if (strlen(json_string_value(value)) != json_string_length(value))
			return error_set(err, ERR_BAD_ARGUMENTS, "'env' holds a NUL character");
		names_add(env, string_format("%s=%s", name, json_string_value(value)));
	}
	names_add(env, NULL);
	return true;
}

static bool read_user(const struct act *act, const char **user, struct error *err)
{
	if (!act_c_string(act, "user", NULL, user, err))
		return false;
	if (!*user || act->episode->plan->spec.root)
		return true;

	OWNED(str) char *number = string_format("%d", JAIL_USER_ID);

	if (!string_is(*user, "agent") && !string_is(*user, number))
		return error_set(err, ERR_USER_UNSUPPORTED,
				 "the only user is 'agent', not '%.80s'; for others, set "
				 "'machine: {root: true}'",
				 *user);
	*user = NULL;
	return true;
}

/* The body, unless a guard has put other text in its place. */
static void add_input(const struct act *act, const char *name, struct buffer *input)
{
	const json_t *text = json_object_get(act->args, name);

	if (applying && json_equal(text, applying->stand_in))
		buffer_add(input, buffer_text(applying->body), applying->body->length);
	else if (text)
		buffer_add(input, json_string_value(text), json_string_length(text));
}

static bool start(struct act *act, const char *const *argv, const struct buffer *input,
		  struct error *err)
{
	OWNED(names) struct names env = { 0 };
	struct jail_command command = { argv, .input = input->data, .input_size = input->length };

	if (!applying)
		return error_set(err, ERR_TOOL_DENIED, "only the harness can call %s", act->tool);
	if (!read_env(act, &env, err) || !read_user(act, &command.user, err) ||
	    !act_c_string(act, "cwd", NULL, &command.cwd, err))
		return false;
	command.env = (const char *const *)env.items;
	applying->started = exec_start_whole(act, command, &applying->streams, err);
	return applying->started;
}

static bool apply_exec(struct act *act, struct error *err)
{
	OWNED(names) struct names words = { 0 };
	OWNED(buffer) struct buffer input = { 0 };

	if (!read_words(act, &words, err))
		return false;
	for (size_t i = 0; i < words.count; i++)
		buffer_add(&input, words.items[i], strlen(words.items[i]) + 1);

	OWNED(str) char *size = string_format("%zu", input.length);
	const char *const by_input[] = { TRANSFER, "run", size, NULL };
	bool is_direct = input.length <= DIRECT_WORDS_BYTES && words.count <= DIRECT_WORDS;

	if (is_direct)
		buffer_truncate(&input, 0);
	add_input(act, "input", &input);
	names_add(&words, NULL);
	return start(act, is_direct ? (const char *const *)words.items : by_input, &input, err);
}

static bool apply_read(struct act *act, struct error *err)
{
	OWNED(str) char *most = string_format("%zu", applying ? applying->streams.max_bytes : 0);
	const char *argv[] = { TRANSFER, "read", NULL, most, NULL };

	return act_c_string(act, "path", "", &argv[2], err) &&
	       start(act, argv, &(struct buffer){ 0 }, err);
}

static bool apply_write(struct act *act, struct error *err)
{
	OWNED(buffer) struct buffer content = { 0 };
	const char *argv[] = { TRANSFER, "write", NULL, NULL };

	add_input(act, "content", &content);
	return act_c_string(act, "path", "", &argv[2], err) && start(act, argv, &content, err);
}

#define TEXT "{\"type\":\"string\"}"
#define WORDS "\"items\":" TEXT ",\"minItems\":1"
#define BODY(name) \
	"\"" name "\":" TEXT ",\"" name "Size\":{\"type\":\"integer\"},\"" name "Sha256\":" TEXT
#define PARAMETERS(own, required)                                         \
	"{\"type\":\"object\",\"properties\":{" own ",\"user\":" TEXT "," \
	"\"timeoutSeconds\":{\"type\":\"number\"}},"                      \
	"\"required\":[" required "],\"additionalProperties\":false}"

static const struct tool harness_exec_tool = {
	"exec",
	"Run a shell's script, or a list of words.",
	PARAMETERS("\"command\":{\"type\":[\"string\",\"array\"]," WORDS "},"
		   "\"shell\":{\"type\":\"array\"," WORDS "},\"cwd\":" TEXT ","
		   "\"env\":{\"type\":\"object\",\"additionalProperties\":" TEXT "}," BODY("input"),
		   "\"command\""),
	apply_exec,
};

static const struct tool harness_read_tool = {
	"read_file",
	"Read a file.",
	PARAMETERS("\"path\":" TEXT, "\"path\""),
	apply_read,
};

static const struct tool harness_write_tool = {
	"write_file",
	"Create or replace a file. Missing folders are made.",
	PARAMETERS("\"path\":" TEXT "," BODY("content"), "\"path\",\"content\""),
	apply_write,
};

const struct tool *const harness_tools[] = { &harness_exec_tool, &harness_read_tool,
					     &harness_write_tool, NULL };

bool harness_tools_install(struct tree *cage_files, struct error *err)
{
	OWNED(str) char *program = NULL;

	return paths_helper(TRANSFER_HELPER, &program, err) &&
	       file_read(AT_FDCWD, program, TRANSFER_SIZE_MAX,
			 &tree_add(cage_files, TRANSFER_IN_CAGE, TREE_FILE, 0755)->content, err);
}

void harness_tools_apply(struct act *act, struct harness_io *io)
{
	applying = string_is(act->tool, "exec") || string_is(act->tool, "read_file") ||
				   string_is(act->tool, "write_file")
			   ? io
			   : NULL;
	act_apply(act);
	applying = NULL;
}

int harness_tools_conclude(struct act *act, const struct harness_io *io)
{
	int status = (int)json_get_integer(act->result, "exitStatus", 0);
	OWNED(buffer) struct buffer said = buffer_clone(&io->streams.kept[1]);
	struct error why;

	if (!io->started || string_is(act->tool, "exec") || status == 0)
		return 0;

	bool is_errno = status < TRANSFER_CANNOT_RUN;

	error_fill(&why, ERR_FILE_ERROR, "%.200s: %.200s", json_get_text(act->args, "path"),
		   is_errno	 ? strerror(status)
		   : said.length ? buffer_last_line(&said)
				 : "stopped");
	(void)json_object_del(act->result, "exitStatus");
	act_fail(act, &why);
	return is_errno ? status : 0;
}
