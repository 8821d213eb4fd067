#include "model/wire/text_calls.h"

#include <string.h>

static const char *pass(const char *text, const char *word)
{
	text += strspn(text, " \t\r\n");
	return string_starts(text, word) ? text + strlen(word) : text;
}

static json_t *args_of(const json_t *call)
{
	json_t *args = json_object_get(call, "arguments");

	return args ? args : json_object_get(call, "parameters");
}

bool text_calls_read(const char *text, size_t max, struct parts *parts)
{
	OWNED(json) json_t *calls = json_array();
	struct error ignored;

	while (*pass(text, "") && json_array_size(calls) <= max) {
		const char *start = pass(text, "<tool_call>");
		const char *end = strstr(start, "</tool_call>");
		OWNED(json) json_t *call = NULL;

		end = end ? end : start + strlen(start);
		if (!json_parse_foreign(start, (size_t)(end - start), &call, &ignored) ||
		    !json_get_text(call, "name") || !json_is_object(args_of(call)))
			return false;
		json_push(calls, json_incref(call));
		text = pass(end, "</tool_call>");
	}
	for (size_t i = 0; i < json_array_size(calls); i++) {
		const json_t *call = json_array_get(calls, i);

		(void)parts_add_call(parts, "", json_get_text(call, "name"),
				     json_incref(args_of(call)));
	}
	return json_array_size(calls) > 0;
}
