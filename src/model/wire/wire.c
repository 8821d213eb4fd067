#include "model/wire/wire.h"

const struct wire *const wires[] = { &wire_chat, &wire_responses, &wire_messages, NULL };

const struct wire *wire_find(const char *name)
{
	const struct wire *const *wire = wires;

	while (*wire && !string_is((*wire)->name, name))
		wire++;
	return *wire;
}

const char *wire_output_cap(const struct wire *wire, const char *providers_name)
{
	return wire->output_cap_varies && providers_name ? providers_name : wire->output_cap;
}
