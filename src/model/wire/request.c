#include "model/wire/request.h"

#include "model/wire/content.h"
#include "model/wire/members.h"

static void read_system(const struct wire *wire, struct conversation *read)
{
	json_t *sent = json_object_get(read->rest, wire->system);

	if (!wire->system_is_item) {
		content_read(read->rest, wire->system, PART_TEXT, NULL, &read->system);
	} else if (json_is_object(sent)) {
		struct message item = wire->read_item(sent);

		read->system = item.parts;
		json_put(read->rest, wire->system, item.rest);
	}
}

static void write_system(const struct wire *wire, const struct parts *system, json_t *request)
{
	OWNED(json) json_t *items = json_array();

	if (!wire->system_is_item) {
		for (size_t i = 0; i < system->count; i++)
			content_write(request, &system->items[i],
				      (struct content_style){ wire->system, "text" });
	} else if (system->count > 0) {
		OWNED(json) json_t *rest = members_copy(json_object_get(request, wire->system));

		wire->write_item(&(struct message){ ROLE_SYSTEM, *system, rest }, items);
		json_put(request, wire->system, json_incref(json_array_get(items, 0)));
	}
}

static void read_each_tool(const struct wire *wire, const json_t *list, struct parts *tools)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		wire->read_tool(json_array_get(list, i), tools);
}

/* Groups become one list. Whatever else they hold stays in the request's `rest`. */
static void read_tools(const struct wire *wire, struct conversation *read)
{
	const json_t *sent = json_object_get(read->rest, "tools");
	OWNED(json) json_t *others = json_array();

	if (!wire->tool_group)
		read_each_tool(wire, sent, &read->tools);
	for (size_t i = 0; wire->tool_group && i < json_array_size(sent); i++) {
		OWNED(json) json_t *group = members_copy(json_array_get(sent, i));
		OWNED(json) json_t *list = member_take(group, wire->tool_group);

		read_each_tool(wire, list, &read->tools);
		if (json_object_size(group) > 0)
			json_push(others, json_incref(group));
	}
	if (read->tools.count > 0 && json_array_size(others) > 0)
		json_put(read->rest, "tools", json_incref(others));
	else if (read->tools.count > 0)
		(void)json_object_del(read->rest, "tools");
}

static void write_tools(const struct wire *wire, const struct parts *tools, json_t *request)
{
	json_t *list = json_array();

	for (size_t i = 0; i < tools->count; i++)
		json_push(list, wire->write_tool(&tools->items[i]));
	if (wire->tool_group) {
		list = json_pack("[{s:o}]", wire->tool_group, list);
		(void)json_array_extend(list, json_object_get(request, "tools"));
	}
	json_put(request, "tools", list);
}

struct conversation request_read(const struct wire *wire, json_t *request)
{
	struct conversation read = { .rest = members_copy(request) };
	const json_t *history = json_object_get(request, wire->history);

	if (wire->system)
		read_system(wire, &read);
	read_tools(wire, &read);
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
	OWNED(json) json_t *items = json_array();

	if (wire->system)
		write_system(wire, system, request);
	else if (system->count > 0)
		wire->write_item(&(struct message){ ROLE_SYSTEM, *system }, items);
	if (conversation->tools.count > 0)
		write_tools(wire, &conversation->tools, request);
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
