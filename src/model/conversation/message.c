#include "model/conversation/message.h"

#include <string.h>

static const char *const role_names[] = {
	[ROLE_USER] = "user",
	[ROLE_ASSISTANT] = "assistant",
	[ROLE_TOOL] = "tool",
	[ROLE_SYSTEM] = "system",
};

enum message_role role_from_name(const char *name)
{
	for (size_t role = 0; role < COUNT_OF(role_names); role++)
		if (string_is(name, role_names[role]))
			return (enum message_role)role;
	return string_is(name, "developer") ? ROLE_SYSTEM : ROLE_USER;
}

const char *role_name(enum message_role role)
{
	return role_names[role];
}

/* ---- Parts ---- */

struct part *parts_add(struct parts *parts, enum part_kind kind, json_t *text)
{
	struct part *part = ARRAY_PUSH(parts->items, parts->count);

	*part = (struct part){ .kind = kind, .text = text };
	return part;
}

struct part *parts_add_call(struct parts *parts, const char *id, const char *tool, json_t *args)
{
	struct part *call = parts_add(parts, PART_CALL, NULL);

	call->id = string_copy(id);
	call->tool = string_copy(tool);
	call->args = args;
	return call;
}

struct part *parts_add_result(struct parts *parts, const struct part *call, json_t *text,
			      bool failed)
{
	/* The call may be among `parts`, and move. */
	const struct part result = { .kind = PART_RESULT,
				     .text = text,
				     .id = string_copy(call->id),
				     .tool = call->tool ? string_copy(call->tool) : NULL,
				     .failed = failed,
				     .form = call->form };
	struct part *added = parts_add(parts, PART_RESULT, NULL);

	*added = result;
	return added;
}

void parts_insert(struct parts *parts, size_t index, struct part part)
{
	(void)parts_add(parts, part.kind, NULL);
	memmove(&parts->items[index + 1], &parts->items[index],
		(parts->count - 1 - index) * sizeof(part));
	parts->items[index] = part;
}

static char *copy_if_set(const char *text)
{
	return text ? string_copy(text) : NULL;
}

struct parts parts_copy(const struct parts *parts)
{
	struct parts copies = { 0 };

	for (size_t i = 0; i < parts->count; i++) {
		struct part *copy = ARRAY_PUSH(copies.items, copies.count);

		*copy = parts->items[i];
		copy->inner = parts_copy(&copy->inner);
		copy->id = copy_if_set(copy->id);
		copy->tool = copy_if_set(copy->tool);
		copy->group = copy_if_set(copy->group);
		json_incref(copy->text);
		json_incref(copy->args);
		json_incref(copy->rest);
		json_incref(copy->sent_args);
	}
	return copies;
}

static void part_free(struct part *part)
{
	parts_free(&part->inner);
	free(part->id);
	free(part->tool);
	free(part->group);
	json_decref(part->text);
	json_decref(part->args);
	json_decref(part->rest);
	json_decref(part->sent_args);
}

void parts_free(struct parts *parts)
{
	for (size_t i = 0; i < parts->count; i++)
		part_free(&parts->items[i]);
	free(parts->items);
	*parts = (struct parts){ 0 };
}

void parts_remove_if(struct parts *parts, bool (*unwanted)(const struct part *, const void *),
		     const void *context)
{
	size_t kept = 0;

	for (size_t i = 0; i < parts->count; i++) {
		struct part *part = &parts->items[i];

		if (unwanted(part, context)) {
			part_free(part);
			continue;
		}
		parts_remove_if(&part->inner, unwanted, context);
		parts->items[kept++] = *part;
	}
	parts->count = kept;
}

/* A model may well be shown the text of a block whose type we do not know. */
static bool is_said(const struct part *part)
{
	return part->kind == PART_TEXT || part->kind == PART_REFUSAL ||
	       (part->kind == PART_OPAQUE && part->text);
}

void part_get_text(const struct part *part, struct buffer *out)
{
	if (part->text)
		buffer_add(out, json_string_value(part->text), json_string_length(part->text));
	if (part->kind == PART_REASONING)
		parts_get_reasoning(&part->inner, out);
	else
		parts_get_text(&part->inner, out);
}

void parts_get_text(const struct parts *parts, struct buffer *out)
{
	for (size_t i = 0; i < parts->count; i++)
		if (is_said(&parts->items[i]))
			part_get_text(&parts->items[i], out);
}

void parts_get_reasoning(const struct parts *parts, struct buffer *out)
{
	for (size_t i = 0; i < parts->count; i++)
		if (parts->items[i].kind == PART_REASONING)
			part_get_text(&parts->items[i], out);
}

static bool is_other_text(const struct part *part, const void *kept)
{
	return is_said(part) && part->text != kept;
}

void part_set_text(struct part *part, json_t *text)
{
	struct part *holder = part;

	/* The last block of a list keeps its place, since it may carry a mark for the cache. */
	for (size_t i = 0; i < part->inner.count && !part->text; i++)
		if (is_said(&part->inner.items[i]))
			holder = &part->inner.items[i];
	if (holder == part && !part->text && part->inner.count > 0)
		holder = parts_add(&part->inner, PART_TEXT, NULL);
	json_decref(holder->text);
	holder->text = text;
	parts_remove_if(&part->inner, is_other_text, text);
}

void part_set_args(struct part *call, json_t *args)
{
	json_decref(call->args);
	json_decref(MOVE(call->sent_args, NULL));
	call->args = args;
	call->malformed = false;
}

/* ---- Messages ---- */

struct message message_copy(const struct message *message)
{
	return (struct message){ message->role, parts_copy(&message->parts),
				 json_incref(message->rest) };
}

void message_free(struct message *message)
{
	parts_free(&message->parts);
	json_decref(MOVE(message->rest, NULL));
}

struct message *messages_add(struct messages *messages, enum message_role role)
{
	struct message *message = ARRAY_PUSH(messages->items, messages->count);

	message->role = role;
	return message;
}

void messages_push(struct messages *messages, struct message message)
{
	*messages_add(messages, message.role) = message;
}

void messages_append(struct messages *messages, struct messages more)
{
	for (size_t i = 0; i < more.count; i++)
		messages_push(messages, more.items[i]);
	free(more.items);
}

void messages_free(struct messages *messages)
{
	for (size_t i = 0; i < messages->count; i++)
		message_free(&messages->items[i]);
	free(messages->items);
	*messages = (struct messages){ 0 };
}

struct part *messages_next(const struct messages *messages, enum part_kind kind,
			   struct part_cursor *at)
{
	for (; at->message < messages->count; at->message++, at->part = 0) {
		const struct parts *parts = &messages->items[at->message].parts;

		while (at->part < parts->count)
			if (parts->items[at->part++].kind == kind)
				return &parts->items[at->part - 1];
	}
	return NULL;
}

size_t messages_count(const struct messages *messages, enum part_kind kind)
{
	struct part_cursor at = { 0 };
	size_t count = 0;

	while (messages_next(messages, kind, &at))
		count++;
	return count;
}
