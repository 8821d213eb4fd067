/* What a model is asked and what it answers, whichever wire format carries them. */
#pragma once

#include "model/conversation/message.h"

/* A request. Empty when zeroed. */
struct conversation {
	struct parts system; /* where the format has a member for it; else see `messages` */
	struct parts tools;
	struct messages messages;
	json_t *rest; /* the model's name, the settings of sampling and so on */
};

/* Adds a paragraph to the system prompt, which may be the first of the messages. */
void conversation_add_system(struct conversation *conversation, const char *text);

void conversation_free(struct conversation *conversation);

enum reply_stop {
	STOP_END,
	STOP_TOOLS,
	STOP_LENGTH,
	STOP_REFUSAL,
	STOP_CONTEXT,
	STOP_PAUSE,
	STOP_UNKNOWN,
};

struct reply_usage {
	int64_t input, output;	     /* in all */
	int64_t cached, cache_write; /* parts of `input` */
	bool known;
};

/* Empty when zeroed. */
struct model_reply {
	struct messages messages; /* one, or in Responses one for each item */
	enum reply_stop stop;
	char ending[80]; /* the provider's word for that; "" if it gave none */
	struct reply_usage usage;
	bool calls_were_text; /* its text only spells its calls */
	json_t *raw;	      /* the provider's message, for the record */
	json_t *rest;	      /* what came around the messages */
};

/* These append. */
void reply_get_text(const struct model_reply *reply, struct buffer *out);
void reply_get_reasoning(const struct model_reply *reply, struct buffer *out);

void reply_free(struct model_reply *reply);

static inline void drop_conversation(struct conversation *conversation)
{
	conversation_free(conversation);
}

static inline void drop_reply(struct model_reply *reply)
{
	reply_free(reply);
}
