#include "model/wire/parts.h"

#include <stdio.h>
#include <string.h>

#define TOKENS_MAX 1000000000
#define CALL_ID_MAX 256

bool part_is(const json_t *object, const char *type)
{
	return string_is(json_get_text(object, "type"), type);
}

static void add_string(struct buffer *out, const json_t *value)
{
	if (json_is_string(value))
		buffer_add(out, json_string_value(value), json_string_length(value));
}

void part_add_text(struct buffer *out, const json_t *content)
{
	add_string(out, content);
	for (size_t i = 0; i < json_array_size(content); i++) {
		const json_t *part = json_array_get(content, i);

		add_string(out, json_is_string(part) ? part : json_object_get(part, "text"));
	}
}

int64_t part_tokens(const json_t *usage, const char *key)
{
	double count = json_number_value(json_object_get(usage, key));

	return count >= 0 && count <= TOKENS_MAX ? (int64_t)count : 0;
}

struct reply_usage part_usage(const json_t *usage, const char *input_key, const char *output_key,
			      const char *details_key)
{
	const json_t *details = details_key ? json_object_get(usage, details_key) : NULL;
	struct reply_usage read = {
		.input = part_tokens(usage, input_key),
		.output = part_tokens(usage, output_key),
		.cached = part_tokens(details, "cached_tokens"),
		.cache_write = part_tokens(details, "cache_write_tokens"),
	};
	int64_t total = part_tokens(usage, "total_tokens");

	/* Some servers count reasoning only in the total. */
	if (total > read.input + read.output)
		read.output = total - read.input;
	if (read.cached + read.cache_write > read.input)
		read.cached = read.cache_write = 0;
	read.known = read.input + read.output > 0;
	return read;
}

json_t *part_tool(const json_t *tool, const char *schema_key)
{
	json_t *written = json_object(), *schema = json_object_get(tool, "parameters");

	json_set_text(written, "name", json_get_text(tool, "name"));
	json_set_text(written, "description", json_get_text(tool, "description"));
	json_put(written, schema_key,
		 json_object_size(schema) > 0
			 ? json_incref(schema)
			 : json_pack("{s:s, s:{}}", "type", "object", "properties"));
	return written;
}

/* NULL if they are malformed. A call without arguments may come with none, or with "". */
static json_t *read_arguments(json_t *arguments)
{
	const char *text = json_string_value(arguments);
	OWNED(json) json_t *parsed = NULL;
	struct error ignored;

	if (json_is_object(arguments))
		return json_deep_copy(arguments);
	if (!arguments || json_is_null(arguments) ||
	    (text && strspn(text, " \t\r\n") == json_string_length(arguments)))
		return json_object();
	if (text && json_parse_foreign(text, json_string_length(arguments), &parsed, &ignored) &&
	    json_is_object(parsed))
		return MOVE(parsed, NULL);
	return NULL;
}

static json_t *clean_string(const json_t *value)
{
	return json_from_bytes(json_string_value(value), json_string_length(value));
}

static json_t *make_call(const json_t *id, const json_t *name, json_t *arguments)
{
	json_t *call = json_object(), *args = read_arguments(arguments);

	json_put(call, "id", clean_string(id));
	json_put(call, "tool", clean_string(name));
	json_put(call, "args", args);
	if (args)
		return call;

	OWNED(buffer) struct buffer sent = { 0 };

	if (json_is_string(arguments))
		add_string(&sent, arguments);
	else
		json_add_compact(&sent, arguments);
	args = json_object();
	json_set_bytes(args, REPLY_MALFORMED, buffer_text(&sent), sent.length);
	json_put(call, "args", args);
	json_set_bool(call, "malformed", true);
	return call;
}

json_t *part_add_call(struct model_reply *reply, const json_t *id, const json_t *name,
		      json_t *arguments)
{
	json_t *call = make_call(id, name, arguments);
	const char *chosen = json_get_text(call, "id");
	char made[32];

	/* Nine letters and digits, which the strictest servers demand. */
	for (size_t n = json_object_size(reply->ids) + 1;
	     !*chosen || strlen(chosen) > CALL_ID_MAX || json_object_get(reply->ids, chosen); n++) {
		(void)snprintf(made, sizeof(made), "cage%05zu", n);
		chosen = made;
	}
	json_set_bool(reply->ids, chosen, true);
	json_set_text(call, "id", chosen);
	json_push(reply->calls, call);
	return call;
}

void part_echo_call(json_t *item, const json_t *call)
{
	const json_t *sent = json_object_get(item, "arguments");
	const char *tool = json_get_text(call, "tool");
	OWNED(buffer) struct buffer mended = { 0 };
	OWNED(json) json_t *exact = NULL;
	struct error ignored;

	json_set_text(item, "name", *tool ? tool : "unnamed");
	if (json_get_bool(call, "malformed", false)) {
		json_set_text(item, "arguments", "{}");
	} else if (!json_parse(json_string_value(sent), json_string_length(sent), &exact,
			       &ignored)) {
		json_add_compact(&mended, json_object_get(call, "args"));
		json_set_text(item, "arguments", mended.data);
	}
}

json_t *part_add_message(json_t *messages, const char *role, const json_t *content,
			 const json_t *call_id)
{
	OWNED(buffer) struct buffer text = { 0 };
	json_t *message = json_object();

	if (string_is(role, "developer"))
		role = "system";
	if (!string_is(role, "system") && !string_is(role, "assistant") && !string_is(role, "tool"))
		role = "user";
	part_add_text(&text, content);
	json_set_text(message, "role", role);
	json_set_bytes(message, "text", buffer_text(&text), text.length);
	json_set_text(message, "callId", json_string_value(call_id));
	json_push(messages, message);
	return message;
}

void part_describe_call(json_t *messages, const json_t *id, const json_t *name, json_t *arguments)
{
	json_t *last = json_array_get(messages, json_array_size(messages) - 1);

	if (!string_is(json_get_text(last, "role"), "assistant"))
		last = part_add_message(messages, "assistant", NULL, NULL);
	if (!json_object_get(last, "toolCalls"))
		json_put(last, "toolCalls", json_array());
	json_push(json_object_get(last, "toolCalls"), make_call(id, name, arguments));
}
