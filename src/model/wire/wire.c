#include "model/wire/wire.h"

#include "model/wire/parts.h"

const struct wire *const wires[] = { &wire_chat, &wire_responses, &wire_messages, NULL };

const struct wire *wire_find(const char *name)
{
	const struct wire *const *wire = wires;

	while (*wire && !string_is((*wire)->name, name))
		wire++;
	return *wire;
}

static json_t *describe_tool(const json_t *tool)
{
	const json_t *inner = json_object_get(tool, json_get_text_or(tool, "type", "function"));
	const json_t *named = json_is_object(inner) ? inner : tool;
	json_t *schema = json_object_get(named, "parameters");
	json_t *described = json_object();

	json_set_text(described, "name",
		      json_get_text_or(named, "name", json_get_text_or(tool, "type", "")));
	json_set_text(described, "description", json_get_text(named, "description"));
	json_put(described, "parameters",
		 json_incref(schema ? schema : json_object_get(named, "input_schema")));
	return described;
}

json_t *wire_describe(const struct wire *wire, json_t *request)
{
	json_t *history = json_object_get(request, wire->history);
	json_t *tools = json_object_get(request, "tools");
	json_t *described = json_object(), *messages = json_array();
	OWNED(buffer) struct buffer system = { 0 };

	if (json_is_string(history))
		(void)part_add_message(messages, "user", history, NULL);
	for (size_t i = 0; i < json_array_size(history); i++)
		wire->describe(json_array_get(history, i), messages);

	const json_t *first = json_array_get(messages, 0);

	part_add_text(&system, json_object_get(request, "system"));
	part_add_text(&system, json_object_get(request, "instructions"));
	if (system.length == 0 && string_is(json_get_text(first, "role"), "system") &&
	    json_get_bytes(first, "text", &system))
		(void)json_array_remove(messages, 0);
	if (system.length > 0)
		json_set_bytes(described, "system", system.data, system.length);
	if (json_array_size(tools) > 0)
		json_put(described, "tools", json_array());
	for (size_t i = 0; i < json_array_size(tools); i++)
		json_push(json_object_get(described, "tools"),
			  describe_tool(json_array_get(tools, i)));
	json_put(described, "messages", messages);
	return described;
}
