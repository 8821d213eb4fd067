#include "model/conversation/conversation.h"

void conversation_add_system(struct conversation *conversation, const char *text)
{
	struct messages *messages = &conversation->messages;
	struct parts *system = &conversation->system;

	if (system->count == 0 && messages->count > 0 && messages->items[0].role == ROLE_SYSTEM)
		system = &messages->items[0].parts;

	OWNED(str) char *paragraph = string_format("%s%s", system->count > 0 ? "\n\n" : "", text);

	(void)parts_add(system, PART_TEXT, json_from_text(paragraph));
}

void conversation_free(struct conversation *conversation)
{
	parts_free(&conversation->system);
	parts_free(&conversation->tools);
	messages_free(&conversation->messages);
	json_decref(MOVE(conversation->rest, NULL));
}

void reply_get_text(const struct model_reply *reply, struct buffer *out)
{
	for (size_t i = 0; i < reply->messages.count; i++)
		parts_get_text(&reply->messages.items[i].parts, out);
}

void reply_get_reasoning(const struct model_reply *reply, struct buffer *out)
{
	for (size_t i = 0; i < reply->messages.count; i++)
		parts_get_reasoning(&reply->messages.items[i].parts, out);
}

void reply_free(struct model_reply *reply)
{
	messages_free(&reply->messages);
	json_decref(reply->raw);
	json_decref(reply->rest);
	*reply = (struct model_reply){ 0 };
}
