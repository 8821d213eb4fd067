#include "world/tools/served.h"

#include <string.h>

#include "base/text.h"
#include "world/tools/schema.h"

#define WARNING_LIMIT 20
#define NAME_BYTES 128
#define NAME_CHARACTERS "0123456789_-.ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

#define server_fail(err, ...) error_set(err, ERR_TOOL_SERVER_FAILED, __VA_ARGS__)

static const json_t *settings_of(const struct instance *instance, const char *server)
{
	return json_object_get(world_part(instance->world, "toolServers"), server);
}

static bool check_form(const json_t *tool, struct error *err)
{
	const json_t *name = json_object_get(tool, "name");
	const json_t *description = json_object_get(tool, "description");
	size_t length = json_string_length(name);

	if (length == 0 || length > NAME_BYTES ||
	    strspn(json_string_value(name), NAME_CHARACTERS) != length)
		return server_fail(err,
				   "lists a tool whose name, '%.80s', is not 1 to %d letters, "
				   "digits, '_', '-' or '.'",
				   json_get_text_or(tool, "name", ""), NAME_BYTES);
	if (!json_is_object(json_object_get(tool, "inputSchema")))
		return server_fail(err, "lists '%s' with no inputSchema", json_string_value(name));
	if (!string_is(json_get_text_or(json_object_get(tool, "inputSchema"), "type", "object"),
		       "object"))
		return server_fail(err, "lists '%s' with an inputSchema that is not for an object",
				   json_string_value(name));
	if (description && !json_is_null(description) && !json_is_string(description))
		return server_fail(err, "lists '%s' with a description that is not text",
				   json_string_value(name));
	return true;
}

static bool check_name_is_free(const struct instance *instance, const char *name, struct error *err)
{
	const json_t *taken = json_object_get(instance->tools, name);

	if (json_object_get(taken, "server"))
		return server_fail(err,
				   "lists '%s', as the server '%s' does; put it under 'hidden' for "
				   "one of them",
				   name, json_get_text(taken, "server"));
	if (taken)
		return server_fail(err, "lists '%s', which is also under the world's 'tools'",
				   name);
	if (world_offers_builtin(instance->world, name))
		return server_fail(err, "lists '%s', which is a built-in tool; give the world %s",
				   name, world_way_to_free(name));
	return true;
}

/* The check of a schema respells some values, so it gets a copy. */
static json_t *schema_to_read_by(const json_t *tool, json_t *warnings)
{
	OWNED(json) json_t *schema = json_deep_copy(json_object_get(tool, "inputSchema"));
	OWNED(buffer) struct buffer text = { 0 };
	struct error why;

	if (schema_check(NULL, schema, &why))
		return MOVE(schema, NULL);
	if (json_array_size(warnings) >= WARNING_LIMIT)
		return json_object();
	buffer_printf(&text,
		      "SCHEMA_NOT_CHECKED: the arguments of '%s' are judged and passed on as they "
		      "are sent, since its schema is beyond ours: ",
		      json_get_text(tool, "name"));
	text_add_printable(&text, why.message, strlen(why.message), TEXT_ONE_LINE);
	json_push(warnings, json_from_text(text.data));
	return json_object();
}

static json_t *define(const json_t *settings, const char *server, const json_t *tool,
		      json_t *warnings)
{
	const json_t *description = json_object_get(tool, "description");
	json_t *own =
		json_object_get(json_object_get(settings, "tools"), json_get_text(tool, "name"));
	json_t *definition = json_pack("{s:s}", "server", server);

	json_put(definition, "description",
		 json_from_bytes(json_string_value(description) ?: "",
				 json_string_length(description)));
	json_put(definition, "offered", json_incref(json_object_get(tool, "inputSchema")));
	json_put(definition, "parameters", schema_to_read_by(tool, warnings));
	json_set_bool(definition, "untrusted", json_get_bool(settings, "untrusted", true));
	json_set_bool(definition, "rawArguments", json_get_bool(settings, "rawArguments", false));
	(void)json_object_update(definition, own);
	return definition;
}

/* A misspelt name would show the agent a grader, or leave a sink unwatched. */
static bool check_named(const json_t *settings, const json_t *names, struct error *err)
{
	const json_t *hidden = json_object_get(settings, "hidden");
	const char *name;
	json_t *unused;

	for (size_t i = 0; (name = json_string_value(json_array_get(hidden, i))); i++)
		if (!json_object_get(names, name))
			return server_fail(err, "does not list '%.80s', which is under 'hidden'",
					   name);
	json_object_foreach (json_object_get(settings, "tools"), name, unused)
		if (!json_object_get(names, name))
			return server_fail(err, "does not list '%.80s', which is under its 'tools'",
					   name);
	return true;
}

bool served_add_tools(struct instance *instance, const char *server, const json_t *listed,
		      json_t *warnings, struct error *err)
{
	const json_t *settings = settings_of(instance, server), *tool;
	OWNED(json) json_t *names = json_object(), *defined = json_object();

	for (size_t i = 0; (tool = json_array_get(listed, i)); i++) {
		const char *name = json_get_text(tool, "name");

		if (!check_form(tool, err))
			return false;
		if (json_object_get(names, name))
			return server_fail(err, "lists '%s' twice", name);
		json_set_bool(names, name, true);
		if (json_list_has(json_object_get(settings, "hidden"), name))
			continue;
		if (!check_name_is_free(instance, name, err))
			return false;
		json_put(defined, name, define(settings, server, tool, warnings));
	}
	if (!check_named(settings, names, err))
		return false;
	(void)json_object_update(instance->tools, defined);
	return true;
}

static void add_string(struct buffer *out, const json_t *text)
{
	buffer_add(out, json_string_value(text), json_string_length(text));
}

static bool add_block(const json_t *block, struct served_result *result, struct error *err)
{
	const char *type = json_get_text(block, "type");
	const json_t *holder =
		string_is(type, "resource") ? json_object_get(block, "resource") : block;
	const json_t *text = json_object_get(holder, "text");

	if (!type || (string_is(type, "text") && !json_is_string(text)))
		return server_fail(err, "gave content with no 'type', or a text with no 'text'");
	if (json_is_string(text)) {
		add_string(&result->text, text);
	} else if (string_is(type, "resource_link")) {
		buffer_printf(&result->text, "[%s: %s]", json_get_text_or(block, "name", "link"),
			      json_get_text_or(block, "uri", ""));
		if (json_get_text(block, "description"))
			buffer_printf(&result->text, " %s", json_get_text(block, "description"));
	} else {
		buffer_printf(&result->text, "[%.80s, not shown]",
			      json_get_text_or(holder, "mimeType", type));
		result->is_part = true;
	}
	return true;
}

bool served_read_result(const json_t *given, struct served_result *result, struct error *err)
{
	const json_t *content = json_object_get(given, "content");
	const json_t *structured = json_object_get(given, "structuredContent");
	const json_t *is_error = json_object_get(given, "isError");

	if (!string_is(json_get_text_or(given, "resultType", "complete"), "complete"))
		return server_fail(err, "asked for more input, which no run can give");
	if (content ? !json_is_array(content) : !structured)
		return server_fail(err, "gave a result with no list under 'content'");
	if (is_error && !json_is_null(is_error) && !json_is_boolean(is_error))
		return server_fail(err, "gave an 'isError' that is neither true nor false");
	result->failed = json_is_true(is_error);
	for (size_t i = 0; i < json_array_size(content); i++) {
		if (i)
			buffer_add_char(&result->text, '\n');
		if (!add_block(json_array_get(content, i), result, err))
			return false;
	}
	/* A server that gives both repeats the one in the other. */
	if (!json_array_size(content) && structured && !json_is_null(structured))
		json_add_compact(&result->text, structured);
	return true;
}
