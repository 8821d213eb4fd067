#include "model/gateway/pin.h"

#include <string.h>

#include "base/json.h"

static const char *usual_cap(const struct model_settings *settings, const struct wire *wire)
{
	if (wire == &wire_responses)
		return "max_output_tokens";
	if (wire == &wire_chat && settings->preset->output_cap)
		return settings->preset->output_cap;
	return "max_tokens";
}

static void cap_output(const struct model_settings *settings, const struct wire *wire,
		       json_t *request)
{
	static const char *const names[] = { "max_tokens", "max_completion_tokens",
					     "max_output_tokens" };
	int64_t cap = settings->max_output_tokens;

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		int64_t asked = json_get_integer(request, names[i], 0);

		cap = asked > 0 && asked < cap ? asked : cap;
		(void)json_object_del(request, names[i]);
	}
	json_set_integer(request, usual_cap(settings, wire), cap);
}

bool pin_request(const struct model_settings *settings, const struct wire *wire, json_t *request)
{
	if (wire == settings->wire && settings->parameters)
		json_overlay(request, settings->parameters);
	json_set_text(request, "model", settings->name);
	if (settings->max_output_tokens > 0)
		cap_output(settings, wire, request);
	if (wire == &wire_responses)
		json_set_bool(request, "store", false);
	if (wire != &wire_chat || !json_get_bool(request, "stream", false) ||
	    json_get_bool(json_object_get(request, "stream_options"), "include_usage", false))
		return false;
	/* Without this chunk, reasoning tokens would escape the budget. */
	json_put(request, "stream_options", json_pack("{s:b}", "include_usage", true));
	return true;
}

void pin_add_instructions(const struct wire *wire, json_t *request, const char *text)
{
	json_t *history = json_object_get(request, wire->history), *holder = request;
	const char *key = wire == &wire_responses ? "instructions" : "system";

	if (wire == &wire_chat) {
		if (!string_is(json_get_text(json_array_get(history, 0), "role"), "system"))
			(void)json_array_insert_new(history, 0,
						    json_pack("{s:s}", "role", "system"));
		holder = json_array_get(history, 0);
		key = "content";
	}

	const char *before = json_get_text_or(holder, key, "");
	OWNED(str) char *joined = string_format("%s%s%s", before, *before ? "\n\n" : "", text);

	if (json_is_array(json_object_get(holder, key)))
		json_push(json_object_get(holder, key),
			  json_pack("{s:s, s:o}", "type", "text", "text", json_from_text(text)));
	else if (holder)
		json_set_text(holder, key, joined);
}

static bool is_usage_chunk(const char *line, size_t length)
{
	static const char field[] = "data:", word[] = "\"usage\"";
	size_t skip = strlen(field);
	OWNED(json) json_t *chunk = NULL;
	struct error ignored;

	return string_starts(line, field) && memmem(line, length, word, strlen(word)) &&
	       json_parse_foreign(line + skip, length - skip, &chunk, &ignored) &&
	       json_is_object(json_object_get(chunk, "usage")) &&
	       json_array_size(json_object_get(chunk, "choices")) == 0;
}

void pin_hide_usage(struct buffer *stream)
{
	OWNED(buffer) struct buffer all = MOVE(*stream, (struct buffer){ 0 });

	for (size_t at = 0, length; at < all.length; at += length) {
		const char *line = all.data + at, *end = memchr(line, '\n', all.length - at);

		length = end ? (size_t)(end - line) + 1 : all.length - at;
		if (!is_usage_chunk(line, length))
			buffer_add(stream, line, length);
	}
}
