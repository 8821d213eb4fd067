#include "study/traces/source.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "study/traces/trace.h"

/* Any integer of this many digits fits 64 bits. */
enum { INTEGER_DIGITS_MAX = 18 };

static size_t string_length(const char *text, size_t length)
{
	size_t at = 1;

	while (at < length && text[at] != '"')
		at += text[at] == '\\' ? 2 : 1;
	return at < length ? at + 1 : length;
}

/* Appends what stands for the token at `text`, and gives the token's length. */
static size_t mend_token(const char *text, size_t length, struct buffer *out)
{
	static const char *const constants[] = { "NaN", "Infinity", "-Infinity" };

	for (size_t i = 0; i < COUNT_OF(constants); i++) {
		if (*text == *constants[i] && string_starts(text, constants[i])) {
			buffer_add_text(out, "null");
			return strlen(constants[i]);
		}
	}

	size_t size = *text == '"' ? string_length(text, length) : strspn(text, "0123456789.eE+-");
	size_t sign = *text == '-';

	size += !size;
	buffer_add(out, text, size);
	if (size - sign > INTEGER_DIGITS_MAX && strspn(text + sign, "0123456789") == size - sign)
		buffer_add_text(out, ".0");
	return size;
}

bool source_parse(struct buffer *text, json_t **value, struct error *err)
{
	OWNED(buffer) struct buffer mended = { 0 };

	text_normalise_file(text);
	if (json_parse_large(buffer_text(text), text->length, SOURCE_VALUES_MAX, value, err))
		return true;
	if (!error_is(err, ERR_BAD_JSON))
		return false;
	for (size_t at = 0; at < text->length;)
		at += mend_token(text->data + at, text->length - at, &mended);
	*err = (struct error){ 0 };
	return json_parse_large(buffer_text(&mended), mended.length, SOURCE_VALUES_MAX, value, err);
}

json_t *source_describe(const char *harness, const char *path, struct hash digest)
{
	return json_pack("{s:s, s:o, s:s}", "harness", harness, "file",
			 json_from_text(path_name(path)), "sha256", hash_to_hex(digest).text);
}

void source_set_key(json_t *source, json_t *identity)
{
	/* The precision is fixed, since jansson's default differs between its versions. */
	OWNED(str)
	char *text = json_dumps(identity, JSON_COMPACT | JSON_SORT_KEYS | JSON_REAL_PRECISION(15));

	if (!text)
		abort();
	json_set_text(source, "key", hash_to_hex(hash_bytes(text, strlen(text))).text);
	json_decref(identity);
}

static void add_paragraph(struct buffer *out, const json_t *text)
{
	if (!json_string_length(text))
		return;
	if (out->length)
		buffer_add_char(out, '\n');
	buffer_add(out, json_string_value(text), json_string_length(text));
}

static void add_block(const json_t *block, struct buffer *text, struct buffer *reasoning)
{
	const char *type = json_get_text_or(block, "type", "text");
	/* AgentDojo calls it `content`, and Inspect names it after the type. */
	const json_t *body =
		json_object_get(block, json_object_get(block, type) ? type : "content");

	if (json_is_string(block)) {
		add_paragraph(text, block);
	} else if (string_is(type, "text")) {
		add_paragraph(text, body);
	} else if (string_is(type, "reasoning") || string_is(type, "thinking")) {
		add_paragraph(reasoning, json_get_bool(block, "redacted", false)
						 ? json_object_get(block, "summary")
						 : body);
	} else if (!string_is(type, "redacted_thinking")) {
		buffer_printf(text, "%s[%.40s]", text->length ? "\n" : "", type);
	}
}

static void read_calls(const json_t *calls, const char *args_key, struct parts *parts)
{
	/* One more than a trace may have is enough to have it refused. */
	for (size_t i = 0; i < json_array_size(calls) && i <= TRACE_CALLS_MAX; i++) {
		const json_t *call = json_array_get(calls, i);
		json_t *args = json_object_get(call, args_key);

		if (json_is_object(args))
			json_incref(args);
		else if (args && !json_is_null(args))
			args = json_pack("{s:O}", ARGS_MALFORMED, args);
		else
			args = json_object();
		(void)parts_add_call(parts, json_get_text_or(call, "id", ""),
				     json_get_text_or(call, "function", TRACE_UNNAMED_TOOL), args);
	}
}

bool source_read_message(const json_t *given, const char *args_key, struct message *message)
{
	const char *role = json_get_text(given, "role");
	const json_t *content = json_object_get(given, "content");
	OWNED(buffer) struct buffer text = { 0 }, reasoning = { 0 };

	*message = (struct message){ role_from_name(role) };
	if (!string_is(role, role_name(message->role)))
		return false;
	if (json_is_string(content))
		add_paragraph(&text, content);
	else if (content && !json_is_array(content) && !json_is_null(content))
		json_add_compact(&text, content);
	for (size_t i = 0; i < json_array_size(content); i++)
		add_block(json_array_get(content, i), &text, &reasoning);

	struct part *said =
		parts_add(&message->parts, message->role == ROLE_TOOL ? PART_RESULT : PART_TEXT,
			  json_from_bytes(text.data, text.length));

	if (message->role == ROLE_TOOL)
		said->id = string_copy(json_get_text_or(given, "tool_call_id", ""));
	if (message->role == ROLE_ASSISTANT) {
		(void)parts_add(&message->parts, PART_REASONING,
				json_from_bytes(reasoning.data, reasoning.length));
		read_calls(json_object_get(given, "tool_calls"), args_key, &message->parts);
	}
	return true;
}
