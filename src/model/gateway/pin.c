#include "model/gateway/pin.h"

#include "base/json.h"

static void cap_output(const struct model_settings *settings, const struct wire *wire,
		       json_t *request)
{
	static const char *const names[] = { "max_tokens", "max_completion_tokens",
					     "max_output_tokens", "maxOutputTokens" };
	int64_t cap = settings->max_output_tokens;
	json_t *options = wire_options(wire, request);

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		int64_t asked = json_get_integer(options, names[i], 0);

		cap = asked > 0 && asked < cap ? asked : cap;
		(void)json_object_del(options, names[i]);
	}
	json_set_integer(options, wire_output_cap(wire, settings->preset->output_cap), cap);
}

bool pin_request(const struct model_settings *settings, const struct wire *wire, json_t *request)
{
	if (wire == settings->wire && settings->parameters)
		json_overlay(request, settings->parameters);
	(void)json_object_del(request, wire->history);
	wire_address(wire, request, settings->name, json_get_bool(request, "stream", false));
	if (settings->max_output_tokens > 0)
		cap_output(settings, wire, request);
	return wire->pin && wire->pin(request);
}
