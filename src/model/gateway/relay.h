/*
 * One request of a workload's, from the allow-list to its answer. That is one model call, or more
 * if the broker denies all the calls of a reply.
 *
 * Runs in:  the broker.
 * Hostile:  the request and the replies.
 * Promises: the answer holds no call that was not recorded, and none that was denied.
 */
#pragma once

#include "model/gateway/answer.h"
#include "model/gateway/history.h"

/* What the relays of a run share. */
struct relaying {
	struct model *model;
	struct gateway_hooks hooks;
	struct history history;
	json_t *call_ids;
	struct watch *worker; /* is made due when a relay has a reply or an answer */
	bool ended;
};

/* Tells the broker, the first time. */
void relaying_end(struct relaying *relaying, const struct error *why);

/* Empty when zeroed. */
struct relay {
	struct relaying *shared;
	json_t *headers;		/* for the provider */
	struct translation translation; /* empty if the request is passed on in its own format */
	struct outgoing request;
	json_t *offered; /* its tools, as the record has them */
	bool streams, hides_usage;
	bool accepted;	   /* the provider has answered 200, to this ask or an earlier one */
	size_t idle_count; /* the signs of life that the gateway has sent on its stream */

	struct exchange *exchange; /* while the provider has the request */
	int64_t call;
	bool has_reply; /* it is recorded, and waits for relay_judge */
	struct model_reply reply;
	struct draw_seqs seqs;
	struct messages hidden; /* the turns so far in which every call was denied */
	int asked_again;

	struct answer answer; /* ready once it has a status */
};

/* For an empty relay. A failure refuses the request, and the run goes on. */
MUST_CHECK bool relay_prepare(struct relay *relay, struct relaying *shared, struct intake *intake,
			      struct error *err);

/*
 * These two call the hooks that may wait, so only one may run at a time. A failure ends the run.
 * `relay_start` borrows `headers`.
 */
MUST_CHECK bool relay_start(struct relay *relay, struct relaying *shared, struct intake *intake,
			    json_t *headers, struct error *err);
MUST_CHECK bool relay_judge(struct relay *relay, struct error *err);

/* Gives up the call if it is under way, which is recorded. */
void relay_free(struct relay *relay);
