#include "model/wire/wire.h"

#include <ctype.h>
#include <string.h>

#include "model/wire/members.h"

const struct wire *const wires[] = { &wire_chat, &wire_responses, &wire_messages, &wire_gemini,
				     NULL };

const struct wire *wire_find(const char *name)
{
	const struct wire *const *wire = wires;

	while (*wire && !string_is((*wire)->name, name))
		wire++;
	return *wire;
}

char *wire_path(const struct wire *wire, const char *model, bool streams)
{
	const char *pattern = streams && wire->stream_path ? wire->stream_path : wire->path;
	size_t before = strcspn(pattern, "*");
	struct buffer path = { 0 };

	if (!pattern[before])
		return string_copy(pattern);
	buffer_add(&path, pattern, before);
	/* Google lists each model as models/NAME. */
	if (string_starts(model, path.data + 1))
		model += before - 1;
	for (; *model; model++) {
		if (isalnum((unsigned char)*model) || strchr("-._~/:@", *model))
			buffer_add_char(&path, *model);
		else
			buffer_printf(&path, "%%%02X", (unsigned char)*model);
	}
	buffer_printf(&path, "%s%s", pattern + before + 1, streams ? "?alt=sse" : "");
	return buffer_take(&path);
}

void wire_address(const struct wire *wire, json_t *request, const char *model, bool streams)
{
	if (wire->stream_path) {
		(void)json_object_del(request, "model");
		(void)json_object_del(request, "stream");
		return;
	}
	json_set_text(request, "model", model);
	if (streams)
		json_set_bool(request, "stream", true);
}

json_t *wire_options(const struct wire *wire, json_t *request)
{
	if (!wire->options)
		return request;
	(void)member_unshare(request, wire->options);
	return member_object(request, wire->options);
}

const char *wire_output_cap(const struct wire *wire, const char *providers_name)
{
	return wire->output_cap_varies && providers_name ? providers_name : wire->output_cap;
}
