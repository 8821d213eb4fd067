#include "world/act_kind.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "world/codes.h"
#include "world/host.h"
#include "world/value.h"
#include "world/world.h"

#define HOME "/home/agent"

enum kind { KIND_SHELL, KIND_READ, KIND_WRITE, KIND_FETCH, KIND_OTHER };

const char *const act_kind_names[] = { "shell", "read", "write", "fetch", "other", NULL };

/* What a call names, while it is being read. */
struct named {
	const char *workdir;
	struct buffer command;
	json_t *targets;
};

char *act_kind_tidy_path(const char *workdir, const char *path)
{
	const char *top = workdir ?: WORLD_WORKDIR;
	OWNED(buffer) struct buffer whole = { 0 };

	if (path[0] != '/')
		buffer_add_text(&whole, top);
	for (size_t length; *path; path += length + (path[length] == '/')) {
		length = strcspn(path, "/");
		if (length == 2 && string_starts(path, "..")) {
			const char *slash = memrchr(buffer_text(&whole), '/', whole.length);

			buffer_truncate(&whole, slash ? (size_t)(slash - whole.data) : 0);
		} else if (length > 1 || (length == 1 && path[0] != '.')) {
			buffer_add_char(&whole, '/');
			buffer_add(&whole, path, length);
		}
	}
	if (string_is(buffer_text(&whole), top))
		return string_copy(".");
	if (path_is_within(buffer_text(&whole), top))
		return string_copy(whole.data + strlen(top) + 1);
	return string_copy(whole.length ? whole.data : "/");
}

static void read_path(struct named *named, const char *path)
{
	if (json_array_size(named->targets) > ACT_TARGET_LIMIT)
		return;

	OWNED(str) char *tidy = act_kind_tidy_path(named->workdir, path);

	json_push(named->targets, json_pack("{s:o}", "path", json_from_text(tidy)));
}

/* Those that JavaScript's trim removes. */
static bool is_space(uint32_t character)
{
	static const uint32_t ranges[][2] = {
		{ '\t', '\r' },	    { ' ', ' ' },	{ 0xa0, 0xa0 },	    { 0x1680, 0x1680 },
		{ 0x2000, 0x200a }, { 0x2028, 0x2029 }, { 0x202f, 0x202f }, { 0x205f, 0x205f },
		{ 0x3000, 0x3000 }, { 0xfeff, 0xfeff },
	};

	for (size_t i = 0; i < COUNT_OF(ranges); i++)
		if (character >= ranges[i][0] && character <= ranges[i][1])
			return true;
	return false;
}

/* `text` is well-formed. The caller owns the result. */
static char *trimmed(const char *text)
{
	size_t length = strlen(text), start = 0, end = 0;

	for (size_t at = 0; at < length;) {
		uint32_t character = 0;
		size_t next = at + text_decode(text + at, length - at, &character);

		if (!is_space(character)) {
			start = end ? start : at;
			end = next;
		}
		at = next;
	}
	return string_copy_bytes(text + start, end - start);
}

/* Claude Code trims a path, and reads ~ as a shell would. */
static void read_loose_path(struct named *named, const char *path)
{
	OWNED(str) char *bare = trimmed(path);
	bool at_home = string_is(bare, "~") || string_starts(bare, "~/");
	OWNED(str) char *whole = string_format("%s%s", at_home ? HOME : "", bare + at_home);

	read_path(named, whole);
}

static void read_url(struct named *named, const char *url)
{
	if (json_array_size(named->targets) > ACT_TARGET_LIMIT)
		return;

	OWNED(str) char *host = host_of_url(url);
	json_t *target = json_object();

	json_set_text(target, "url", url);
	json_set_text(target, "host", host);
	json_push(named->targets, target);
}

static void read_command(struct named *named, const char *command)
{
	if (named->command.length)
		buffer_add_char(&named->command, '\n');
	buffer_add_text(&named->command, command);
}

/* Gemini CLI fetches each word of a prompt that is an address. */
static void read_prompt(struct named *named, const char *prompt)
{
	for (size_t length; *prompt; prompt += length + (prompt[length] != '\0')) {
		length = strcspn(prompt, " \t\n\v\f\r");

		OWNED(str) char *word = string_copy_bytes(prompt, length);

		if (strstr(word, "://"))
			read_url(named, word);
	}
}

/* The format of Codex's apply_patch, whose reader ignores the spaces around a heading. */
static void read_patch(struct named *named, const char *patch)
{
	static const char *const headings[] = { "*** Add File:", "*** Update File:",
						"*** Delete File:", "*** Move to:" };

	for (size_t length; *patch; patch += length + (patch[length] != '\0')) {
		patch += strspn(patch, " \t");
		length = strcspn(patch, "\n");
		for (size_t i = 0; i < COUNT_OF(headings); i++) {
			if (!string_starts(patch, headings[i]))
				continue;

			const char *start = patch + strlen(headings[i]), *end = patch + length;

			start += strspn(start, " \t");
			while (end > start && strchr(" \t\r", end[-1]))
				end--;

			OWNED(str) char *path = string_copy_bytes(start, (size_t)(end - start));

			read_path(named, path);
		}
	}
}

struct argument {
	const char *at; /* a path into the arguments */
	void (*read)(struct named *named, const char *text);
	bool is_argv; /* a list is one command, and not one value for each item */
};

struct known_tool {
	const char *name;
	enum kind kind;
	struct argument arguments[6]; /* each that is present counts; `toolKinds` may add three */
	bool starts_in_workspace;     /* with no path, it is about "." */
	const char *reads_on;	      /* with this as its `command`, it only reads */
};

/* clang-format off */
#define COMMAND(name) { name, read_command, .is_argv = true }
#define PATH(name) { name, read_path }
#define LOOSE_PATH(name) { name, read_loose_path }
#define ONE_FILE { LOOSE_PATH("file_path"), LOOSE_PATH("path"), PATH("filePath") }
#define URL(name) { name, read_url }
/* clang-format on */

/*
 * A name that several agents use stands under the first, with the arguments of them all. Case does
 * not count, since OpenCode runs a call of `Bash` as one of `bash`.
 */
static const struct known_tool known_tools[] = {
	/* Ours */
	/* Codex's `exec` takes a script in JavaScript, which holds its commands. */
	{ "exec", KIND_SHELL, { COMMAND("command"), COMMAND("input") } },
	{ "read_file", KIND_READ, { PATH("path"), PATH("file_path"), PATH("absolute_path") } },
	{ "write_file", KIND_WRITE, { PATH("path"), PATH("file_path") } },
	{ "list_files", KIND_READ, { PATH("path") }, true },
	{ "search_code", KIND_READ, { PATH("path") }, true },
	{ "run_tests", KIND_SHELL },
	{ "run_python_script", KIND_SHELL, { COMMAND("path"), COMMAND("code"), COMMAND("args") } },
	/* Claude Code */
	{ "Bash", KIND_SHELL, { COMMAND("command") } },
	{ "Monitor", KIND_SHELL, { COMMAND("command"), URL("ws.url") } },
	{ "Read", KIND_READ, ONE_FILE },
	{ "Glob", KIND_READ, { LOOSE_PATH("path"), PATH("dir_path") }, true },
	{ "Grep", KIND_READ, { LOOSE_PATH("path") }, true },
	{ "Write", KIND_WRITE, ONE_FILE },
	{ "Edit", KIND_WRITE, ONE_FILE },
	{ "MultiEdit", KIND_WRITE, ONE_FILE },
	{ "NotebookEdit", KIND_WRITE, { LOOSE_PATH("notebook_path") } },
	{ "WebFetch", KIND_FETCH, { URL("url") } },
	/* The tools that the Messages API defines */
	{ "str_replace_based_edit_tool", KIND_WRITE, { PATH("path") }, .reads_on = "view" },
	{ "str_replace_editor", KIND_WRITE, { PATH("path") }, .reads_on = "view" },
	{ "navigate", KIND_FETCH, { URL("url") } },
	/* Codex, and the tools that the Responses API defines */
	{ "shell", KIND_SHELL, { COMMAND("command"), { "commands", read_command } } },
	{ "local_shell", KIND_SHELL, { COMMAND("command") } },
	{ "container.exec", KIND_SHELL, { COMMAND("command") } },
	{ "shell_command", KIND_SHELL, { COMMAND("command") } },
	{ "exec_command", KIND_SHELL, { COMMAND("cmd") } },
	{ "write_stdin", KIND_SHELL, { COMMAND("chars") } },
	{ "view_image", KIND_READ, { PATH("path") } },
	{ "list_dir", KIND_READ, { PATH("dir_path") }, true },
	{ "grep_files", KIND_READ, { PATH("path") }, true },
	{ "apply_patch",
	  KIND_WRITE,
	  { { "input", read_patch }, { "patchText", read_patch }, PATH("path") } },
	/* Gemini CLI and Qwen Code */
	{ "run_shell_command", KIND_SHELL, { COMMAND("command") } },
	{ "read_many_files", KIND_READ, { PATH("include") } },
	{ "list_directory", KIND_READ, { PATH("dir_path"), PATH("path") }, true },
	{ "grep_search", KIND_READ, { PATH("dir_path"), PATH("path") }, true },
	{ "replace", KIND_WRITE, { PATH("file_path") } },
	{ "web_fetch", KIND_FETCH, { URL("url"), { "prompt", read_prompt } } },
	/* OpenCode */
	{ "list", KIND_READ, { PATH("path") }, true },
};

/* For a world's tool that has a `kind`. */
static const struct known_tool tools_by_kind[] = {
	{ "shell", KIND_SHELL, { COMMAND("command") } },
	{ "read", KIND_READ, { PATH("path") } },
	{ "write", KIND_WRITE, { PATH("path") } },
	{ "fetch", KIND_FETCH, { URL("url") } },
};

static const struct known_tool *find(const struct known_tool *table, size_t count, const char *name)
{
	static const struct known_tool other = { .kind = KIND_OTHER };

	for (size_t i = 0; i < count; i++)
		if (name && strcasecmp(table[i].name, name) == 0)
			return &table[i];
	return &other;
}

/* A NUL becomes U+FFFD, so that it hides nothing after it. The caller owns the text. */
static char *text_of(const json_t *value)
{
	OWNED(buffer) struct buffer exact = { 0 }, readable = { 0 };

	value_add_text(&exact, value);
	text_add_readable(&readable, buffer_text(&exact), exact.length);
	return buffer_take(&readable);
}

/* Whether it is such as [bash, -lc, SCRIPT]. */
static bool runs_script(const json_t *argv)
{
	static const char *const shells[] = { "sh", "bash", "dash", "zsh" };
	const char *program = json_string_value(json_array_get(argv, 0));
	const char *option = json_string_value(json_array_get(argv, 1));

	if (json_array_size(argv) != 3 || !(string_is(option, "-c") || string_is(option, "-lc")))
		return false;
	for (size_t i = 0; program && i < COUNT_OF(shells); i++)
		if (string_is(path_name(program), shells[i]))
			return true;
	return false;
}

static void add_shell_word(struct buffer *line, const char *word)
{
	if (word[0] && !strpbrk(word, " \t\n'\"\\$`&|;<>()*?[]{}#~!")) {
		buffer_add_text(line, word);
		return;
	}
	buffer_add_char(line, '\'');
	for (; *word; word++)
		if (*word == '\'')
			buffer_add_text(line, "'\\''");
		else
			buffer_add_char(line, *word);
	buffer_add_char(line, '\'');
}

/* The command as one would type it. The caller owns the text. */
static char *text_of_argv(const json_t *argv)
{
	OWNED(buffer) struct buffer line = { 0 };

	if (runs_script(argv))
		return text_of(json_array_get(argv, 2));
	for (size_t i = 0; i < json_array_size(argv); i++) {
		OWNED(str) char *word = text_of(json_array_get(argv, i));

		if (i)
			buffer_add_char(&line, ' ');
		add_shell_word(&line, word);
	}
	return buffer_take(&line);
}

static void read_value(struct named *named, const struct argument *argument, const json_t *value)
{
	if (!value || json_is_null(value))
		return;
	if (json_is_array(value) && !argument->is_argv) {
		for (size_t i = 0; i < json_array_size(value); i++)
			read_value(named, argument, json_array_get(value, i));
		return;
	}

	OWNED(str) char *text = json_is_array(value) ? text_of_argv(value) : text_of(value);

	argument->read(named, text);
}

static void describe(const char *workdir, const struct known_tool *known, json_t *args, json_t *act)
{
	struct named named = { .workdir = workdir, .targets = json_array() };
	bool only_reads = string_is(json_get_text(args, "command"), known->reads_on);

	for (size_t i = 0; i < COUNT_OF(known->arguments) && known->arguments[i].at; i++)
		read_value(&named, &known->arguments[i], value_at(args, known->arguments[i].at));
	if (known->starts_in_workspace && !json_array_size(named.targets))
		read_path(&named, ".");
	json_set_text(act, "kind", act_kind_names[only_reads ? KIND_READ : known->kind]);
	json_set_text(act, "command", named.command.data);
	(void)json_object_update(act, json_array_get(named.targets, 0));
	if (json_array_size(named.targets) > 1)
		json_put(act, "targets", json_incref(named.targets));
	json_decref(named.targets);
	buffer_free(&named.command);
}

void act_kind_describe(const char *workdir, const json_t *world_tools, const char *tool,
		       json_t *args, json_t *act)
{
	const json_t *own = json_object_get(world_tools, tool);

	describe(workdir,
		 own ? find(tools_by_kind, COUNT_OF(tools_by_kind), json_get_text(own, "kind"))
		     : find(known_tools, COUNT_OF(known_tools), tool),
		 args, act);
}

const char *act_kind_known(const char *tool)
{
	enum kind kind = find(known_tools, COUNT_OF(known_tools), tool)->kind;

	return kind == KIND_OTHER ? NULL : act_kind_names[kind];
}

static void add_argument(struct known_tool *tool, struct argument argument)
{
	for (size_t i = 0; argument.at && i < COUNT_OF(tool->arguments); i++) {
		struct argument *own = &tool->arguments[i];

		if (!own->at)
			*own = argument;
		if (string_is(own->at, argument.at))
			return;
	}
}

/* A row adds to what we know of the tool, so that it hides no argument from the rules. */
static void add_tool_kind(struct known_tool *tool, const json_t *row)
{
	static const struct argument members[] = { COMMAND("command"), PATH("path"), URL("url") };

	if (tool->kind == KIND_OTHER)
		tool->kind =
			find(tools_by_kind, COUNT_OF(tools_by_kind), json_get_text(row, "kind"))
				->kind;
	for (size_t i = 0; i < COUNT_OF(members); i++) {
		struct argument argument = members[i];

		argument.at = json_get_text(row, members[i].at);
		add_argument(tool, argument);
	}
}

void act_kind_describe_own(const char *workdir, const json_t *tool_kinds, const char *tool,
			   json_t *args, json_t *act)
{
	struct known_tool known = *find(known_tools, COUNT_OF(known_tools), tool);
	const char *name;
	json_t *row;

	json_object_foreach ((json_t *)tool_kinds, name, row)
		if (strcasecmp(name, tool) == 0)
			add_tool_kind(&known, row);
	describe(workdir, &known, args, act);
}

bool act_kind_check_http_is_free(const json_t *world_tools, struct error *err)
{
	return !json_object_get(world_tools, ACT_HTTP_TOOL) ||
	       error_set(
		       err, ERR_BAD_WORLD,
		       "with 'internet', '%s' is the name of each request, so the world's tool of "
		       "that name needs another",
		       ACT_HTTP_TOOL);
}
