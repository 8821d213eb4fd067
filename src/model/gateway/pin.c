#include "model/gateway/pin.h"

#include <string.h>

#include "base/json.h"
#include "model/wire/request.h"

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
	json_set_integer(request, wire_output_cap(wire, settings->preset->output_cap), cap);
}

bool pin_request(const struct model_settings *settings, const struct wire *wire, json_t *request)
{
	if (wire == settings->wire && settings->parameters)
		json_overlay(request, settings->parameters);
	json_set_text(request, "model", settings->name);
	if (settings->max_output_tokens > 0)
		cap_output(settings, wire, request);
	return wire->pin && wire->pin(request);
}

void pin_add_instructions(const struct wire *wire, json_t *request, const char *text)
{
	OWNED(conversation) struct conversation read = request_read(wire, request);

	conversation_add_system(&read, text);
	(void)json_object_update_new(request, request_write(wire, &read));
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
