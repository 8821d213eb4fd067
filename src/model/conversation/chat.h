/*
 * A conversation with a model, in any wire format. An agent loop is:
 *
 *	while (chat_turn(chat, &turn, err) && turn.call_count > 0)
 *		for each call: apply it, then chat_add_result(chat, ...)
 *
 * Runs in:  the broker.
 * Hostile:  everything in a turn.
 * Promises: the history is append-only and always valid for the provider: call ids are unique,
 *           arguments parse, and every call has a result. A refusal is never sent again.
 */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "model/provider/draw.h"

struct chat_setup {
	struct model *model;
	struct model_recorder recorder;
	const char *system; /* may be NULL */
	const char *task;   /* the first user message; may be NULL */
	json_t *tools;	    /* [{name, description, parameters}], borrowed; may be NULL */
	struct reviewer reviewer;
};

struct chat_call {
	const char *id, *tool;
	json_t *args;	/* an object; {"_malformed": the text as sent} when `malformed` */
	bool malformed; /* record the act, do not apply it, and answer with a tool error */
};

/* Belongs to the chat, and lasts until its next turn. */
struct chat_turn {
	const char *text;
	const struct chat_call *calls;
	size_t call_count;
};

struct chat;

struct chat *chat_new(const struct chat_setup *setup);
void chat_free(struct chat *chat);

/*
 * Asks the model for its next turn, running the loop until there is one. Every attempt is reserved
 * and recorded. Failure ends the conversation: model_outcome() names the outcome of MODEL_REFUSED,
 * MODEL_CONTEXT_FULL, MODEL_OUTPUT_CUT, BUDGET_SPENT and the other MODEL_ codes. The errors of the
 * recorder and of a stopped loop come back unchanged.
 */
MUST_CHECK bool chat_turn(struct chat *chat, struct chat_turn *out, struct error *err);

/* Answers call number `index` of the last turn. `text` may hold any bytes. */
void chat_add_result(struct chat *chat, size_t index, const char *text, size_t size, bool ok);

/* Adds a user's message, after the results of the last turn. */
void chat_add_user(struct chat *chat, const char *text);

static inline void drop_chat(struct chat **chat)
{
	chat_free(*chat);
}
