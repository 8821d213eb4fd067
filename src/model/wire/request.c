#include "model/wire/request.h"

#include "model/wire/content.h"
#include "model/wire/members.h"

struct conversation request_read(const struct wire *wire, json_t *request)
{
	struct conversation read = { .rest = members_copy(request) };
	const json_t *tools = json_object_get(request, "tools");
	const json_t *history = json_object_get(request, wire->history);

	if (wire->system)
		content_read(read.rest, wire->system, PART_TEXT, NULL, &read.system);
	for (size_t i = 0; i < json_array_size(tools); i++)
		wire->read_tool(json_array_get(tools, i), &read.tools);
	if (read.tools.count > 0)
		(void)json_object_del(read.rest, "tools");
	for (size_t i = 0; i < json_array_size(history); i++)
		messages_push(&read.messages, wire->read_item(json_array_get(history, i)));
	if (read.messages.count > 0)
		(void)json_object_del(read.rest, wire->history);
	return read;
}

json_t *request_write(const struct wire *wire, const struct conversation *conversation)
{
	const struct messages *messages = &conversation->messages;
	const struct parts *system = &conversation->system;
	json_t *request = members_copy(conversation->rest);
	OWNED(json) json_t *tools = json_array(), *items = json_array();

	for (size_t i = 0; wire->system && i < system->count; i++)
		content_write(request, &system->items[i],
			      (struct content_style){ wire->system, "text" });
	if (!wire->system && system->count > 0)
		wire->write_item(&(struct message){ ROLE_SYSTEM, *system }, items);
	for (size_t i = 0; i < conversation->tools.count; i++)
		json_push(tools, wire->write_tool(&conversation->tools.items[i]));
	if (json_array_size(tools) > 0)
		json_put(request, "tools", json_incref(tools));
	for (size_t i = 0; i < messages->count; i++)
		wire->write_item(&messages->items[i], items);
	if (json_array_size(items) > 0)
		json_put(request, wire->history, json_incref(items));
	return request;
}

static bool is_text(const struct part *part, const void *context)
{
	(void)context;
	return part->kind == PART_TEXT;
}

/* Servers parse the calls of a history again, and refuse one that has no name. */
static void mend_call(struct part *call)
{
	if (call->malformed)
		part_set_args(call, json_object());
	if (!*call->tool) {
		free(call->tool);
		call->tool = string_copy("unnamed");
	}
}

void request_add_reply(const struct wire *wire, const struct model_reply *reply,
		       struct messages *history)
{
	for (size_t i = 0; i < reply->messages.count; i++) {
		OWNED(message) struct message message = message_copy(&reply->messages.items[i]);

		if (reply->calls_were_text)
			parts_remove_if(&message.parts, is_text, NULL);
		for (size_t j = 0; j < message.parts.count; j++)
			if (message.parts.items[j].kind == PART_CALL)
				mend_call(&message.parts.items[j]);
		wire->make_history(&message);
		if (message.rest || message.parts.count > 0)
			messages_push(history, MOVE(message, (struct message){ 0 }));
	}
}
