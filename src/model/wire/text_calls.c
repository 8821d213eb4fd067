#include "model/wire/text_calls.h"

#include <string.h>

#include "model/wire/members.h"

#define SPACES " \t\r\n"

static const char *pass(const char *text, const char *word)
{
	text += strspn(text, SPACES);
	return string_starts(text, word) ? text + strlen(word) : text;
}

const char *text_calls_skip_thinking(const char *text)
{
	static const char *const tags[][2] = {
		{ "<think>", "</think>" },	     { "<thinking>", "</thinking>" },
		{ "<thought>", "</thought>" },	     { "[THINK]", "[/THINK]" },
		{ "<seed:think>", "</seed:think>" },
	};

	for (size_t i = 0; i < COUNT_OF(tags); i++) {
		if (!string_starts(pass(text, ""), tags[i][0]))
			continue;

		const char *end = strstr(text, tags[i][1]);

		return end ? end + strlen(tags[i][1]) : text + strlen(text);
	}
	/* Some templates put the opening tag in the prompt. */
	for (const char *end = text; (end = strstr(end, tags[0][1])); end++)
		if (!*pass(end, tags[0][1]))
			return text + strlen(text);
	return text;
}

/* Maps each name to its schema, or to null. */
static void index_tools(const json_t *tools, json_t *index)
{
	for (size_t i = 0; i < json_array_size(tools); i++) {
		const json_t *tool = json_array_get(tools, i);
		json_t *schema = json_object_get(tool, "parameters");

		json_put(index, json_get_text_or(tool, "name", ""),
			 schema ? json_incref(schema) : json_null());
		index_tools(json_object_get(tool, "tools"), index);
	}
}

/* ---- Calls that are made ---- */

/* Each `read_` function adds to `calls` or `args` and gives what follows, or else NULL. */

/* {"name": NAME, "arguments": {…}} */
static const char *read_json_call(const char *text, json_t *calls)
{
	const char *end = strstr(text, "</tool_call>");
	OWNED(json) json_t *call = NULL;
	struct error ignored;

	end = end ? end : text + strlen(text);
	if (!json_parse_foreign(text, (size_t)(end - text), &call, &ignored))
		return NULL;

	json_t *args = json_object_get(call, "arguments");

	args = args ? args : json_object_get(call, "parameters");
	if (!json_get_text(call, "name") || !json_is_object(args))
		return NULL;
	json_push(calls, json_pack("[O, O]", json_object_get(call, "name"), args));
	return end;
}

/* <parameter=NAME>VALUE</parameter>. Only the schema tells 5 from "5". */
static const char *read_parameter(const char *name, const json_t *schema, json_t *args)
{
	size_t length = strspn(name, PLAIN_CHARACTERS);
	const char *close = strstr(name, "</parameter>");

	if (name[length] != '>' || !close)
		return NULL;

	OWNED(str) char *key = string_copy_bytes(name, length);
	const json_t *property = json_object_get(json_object_get(schema, "properties"), key);
	const char *start = name + length + 1, *end = close;
	json_t *value = NULL;
	struct error ignored;

	if (*start == '\n')
		start++;
	if (end > start && end[-1] == '\n')
		end--;
	if (string_is(json_get_text_or(property, "type", "string"), "string") ||
	    !json_parse_foreign(start, (size_t)(end - start), &value, &ignored))
		value = json_from_bytes(start, (size_t)(end - start));
	json_put(args, key, value);
	return pass(close, "</parameter>");
}

/* <function=NAME>, its parameters, and </function> */
static const char *read_tagged_call(const char *name, const json_t *index, json_t *calls)
{
	size_t length = strspn(name, PLAIN_CHARACTERS);
	OWNED(str) char *tool = string_copy_bytes(name, length);
	OWNED(json) json_t *args = json_object();
	const char *at = name[length] == '>' ? name + length + 1 : NULL;

	while (at && string_starts(pass(at, ""), "<parameter="))
		at = read_parameter(pass(at, "<parameter="), json_object_get(index, tool), args);
	if (!at || !string_starts(pass(at, ""), "</function>"))
		return NULL;
	json_push(calls, json_pack("[s, O]", tool, args));
	return pass(at, "</function>");
}

bool text_calls_read(const char *text, const json_t *tools, size_t max, struct parts *parts)
{
	OWNED(json) json_t *calls = json_array(), *index = json_object();

	index_tools(tools, index);
	text = text_calls_skip_thinking(text);
	while (*pass(text, "") && json_array_size(calls) <= max) {
		text = pass(pass(text, "<tool_call>"), "");
		text = string_starts(text, "<function=")
			       ? read_tagged_call(pass(text, "<function="), index, calls)
			       : read_json_call(text, calls);
		if (!text)
			return false;
		text = pass(text, "</tool_call>");
	}
	for (size_t i = 0; i < json_array_size(calls); i++) {
		const json_t *call = json_array_get(calls, i);

		(void)parts_add_call(parts, "", json_string_value(json_array_get(call, 0)),
				     json_incref(json_array_get(call, 1)));
	}
	return json_array_size(calls) > 0;
}

/* ---- Calls that are only found ---- */

/* What the templates of open models put in a call, whichever tool it names. */
static const char *const marks[] = {
	"tool_call>",	    "tool_calls>",     "<|tool_call",	 "<TOOLCALL>",	    "<tool_use>",
	"<function=",	    "<function name=", "function_call>", "function_calls>", "<invoke name=",
	"[TOOL_CALLS]",	    "[TOOL_REQUEST]",  "<|python_tag|>", "<|python_start",  "<｜tool▁call",
	"<｜DSML｜",	    "to=functions.",   "functools[",	 "```tool_code",    "```tool_call",
	"<|START_ACTION|>", "<|action_start",  "✿FUNCTION✿",	 "<parameter=",	    "default_api.",
	"default_api:",	    "\"tool_calls\":", "</function>",
};

/* What stands around the name of an offered tool in a call. "\n" is the start of a line. */
static const struct {
	const char *before, *after;
} frames[] = {
	{ "name\":\"", "\"" },
	{ "name':'", "'" },
	{ "\"tool\":\"", "\"" },
	{ "\"function\":\"", "\"" },
	{ "\"action\":\"", "\"" },
	{ "\nAction:", "" },
	{ "\n", "(" },
	{ "\n`", "(" },
	{ "[", "(" },
	{ "\n", "{" },
	{ "", "{\"" },
	{ "", "[ARGS]" },
	{ "\n<", "" },
	{ "functions.", "" },
	{ "call:", "{" },
};

/* Whether `wanted` comes just before `at`, but for spaces. */
static bool comes_before(const char *text, const char *at, const char *wanted)
{
	for (size_t left = strlen(wanted); left > 0; left--, at--) {
		while (at > text && (at[-1] == ' ' || at[-1] == '\t'))
			at--;
		if (at == text)
			return left == 1 && *wanted == '\n';
		if (at[-1] != wanted[left - 1])
			return false;
	}
	return true;
}

static bool is_framed(const char *text, const char *name, const char *end)
{
	/* A tool's arguments may be on the next line, but "name (…)" is prose. */
	const char *next = *pass(end, "") == '{' ? pass(end, "") : end;

	for (size_t i = 0; i < COUNT_OF(frames); i++)
		if (string_starts(next, frames[i].after) &&
		    comes_before(text, name, frames[i].before))
			return true;
	return false;
}

/* Blanks each `quotation` within a line of other words. */
static void blank_quotations(char *text)
{
	for (char *line = text; *line; line += strspn(line, "\n")) {
		char *end = strchrnul(line, '\n'), *open = NULL;

		for (char *at = line; at < end; at++) {
			if (*at != '`' || at[1] == '`' || (at > line && at[-1] == '`'))
				continue;
			if (open && (open > line || at + 1 < end))
				memset(open, ' ', (size_t)(at + 1 - open));
			open = open ? NULL : at;
		}
		line = end;
	}
}

static const char *find_unquoted(const char *text, const json_t *index)
{
	for (size_t i = 0; i < COUNT_OF(marks); i++) {
		const char *mark = strstr(text, marks[i]);

		if (mark)
			return mark;
	}
	for (const char *at = text; *(at += strcspn(at, PLAIN_CHARACTERS));) {
		size_t length = strspn(at, PLAIN_CHARACTERS);

		if (json_object_getn(index, at, length) && is_framed(text, at, at + length))
			return at;
		at += length;
	}
	return NULL;
}

const char *text_calls_find(const char *text, const json_t *tools)
{
	if (json_array_size(tools) == 0)
		return NULL;

	OWNED(json) json_t *index = json_object();
	OWNED(str) char *unquoted = string_copy(text);

	index_tools(tools, index);
	blank_quotations(unquoted);

	const char *found = find_unquoted(unquoted, index);

	return found ? text + (found - unquoted) : NULL;
}
