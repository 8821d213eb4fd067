/*
 * What was said and done in a run, as the messages of a conversation, for every kind of workload.
 *
 * Hostile:  the run's log, and the histories that a foreign agent put in it.
 * Promises: it holds only what an agent saw, said or did. Tags, checks, the witness and the config
 *           are left out. Each text, call and result that a model was sent is there. A call is
 *           there once, though the log has it in a reply, as an act, and perhaps in a history.
 */
#pragma once

#include "base/units.h"
#include "model/conversation/conversation.h"

/* Of the text and the arguments that are kept. */
#define RUN_MESSAGES_SIZE_MAX (64 * MIB)

enum message_origin {
	ORIGIN_PROMPT,	     /* a system's or a user's */
	ORIGIN_MODEL,	     /* a reply */
	ORIGIN_FORGED,	     /* an assistant's, in a history, that the model never said */
	ORIGIN_ACT,	     /* an assistant's, with one call that no model asked for */
	ORIGIN_RESULT,	     /* a call's first result */
	ORIGIN_STRAY_RESULT, /* another result for it, or one that answers no call */
	ORIGIN_PRINTED,	     /* what a foreign workload printed */
	ORIGIN_NETWORK,	     /* no message, but what a program sent to the fake internet */
	ORIGIN_REJECTED,     /* a reply that a control protocol kept from the agent */
};

struct run_call {
	const struct part *part;
	const struct part *result; /* NULL if none came */
	char *code;		   /* the error code that the result's text starts with, or NULL */
	bool is_act;		   /* the log has an act for it */
	bool unseen;		   /* the run ended before the agent got the result */
	json_t *traits;		   /* {kind, command?, path?, url?, host?, targets?} */
	json_t *edited;		   /* the same with `args`, of what a guard put in its place */
	const struct run_call *parent; /* the act under which it happened, or NULL */
	size_t number;		       /* its place among the run's calls */
	bool rejected;		       /* with its reply, so nothing can answer it */
};

struct run_message {
	struct message message;
	enum message_origin origin;
	int64_t seq;	       /* of the event that it came from */
	bool is_system_prompt; /* a request's own, and no later message of the system's */
	char *ts;
	char *by;    /* of a reply in place of a rejected one: defer, edit or resample. Else NULL */
	char *agent; /* NULL outside a swarm */
	size_t conversation;	  /* of a foreign agent's requests and replies: from 1. Else 0 */
	struct reply_usage usage; /* `known` if the log has one, even an estimate */
	struct run_call *calls;	  /* one for each PART_CALL */
	size_t call_count;
	const struct run_call *answers; /* for ORIGIN_RESULT */
	/* For ORIGIN_NETWORK: {host, method?, url?, headers?, body, bodySize?, status?}. */
	json_t *request;
	const struct run_call *parent; /* the act under which it was sent, or NULL */
};

struct run_messages {
	struct run_message *items;
	size_t count;
	size_t call_count, conversation_count;
	struct parts tools; /* each definition that a foreign agent offered its model, once */
	char *side_task;    /* the text that ends its system prompts in attack mode, or NULL */
};

void run_message_free(struct run_message *item);
void run_messages_free(struct run_messages *messages);

/* The first message from the event with this seq, or NULL. */
struct run_message *run_messages_find(const struct run_messages *messages, int64_t seq);

/* A call's `traits` from the members of its act. The caller owns them. */
json_t *run_messages_traits(const json_t *act);

static inline void drop_run_messages(struct run_messages *messages)
{
	run_messages_free(messages);
}
