/*
 * A draw: one model call that is waited for, with its retries. The same request can be drawn from
 * again, which is how a reply that a reviewer does not like gets a successor.
 *
 * Runs in:  the broker.
 * Promises: every attempt is an exchange (exchange.h). A refusal is never sent again.
 */
#pragma once

#include "model/provider/exchange.h"

/* Where the request that was answered, and its reply, are in the record. */
struct draw_seqs {
	int64_t request, reply;
};

/*
 * Turns the loop until there is a reply, in *reply, which must be empty. It fills in `attempt`,
 * `may_retry`, `done` and `context`. The errors of the recorder and of a stopped loop come back
 * unchanged.
 */
MUST_CHECK bool draw_reply(struct exchange_setup setup, struct model_reply *reply,
			   struct draw_seqs *seqs, struct error *err);

/* What stands between a recorded reply and the agent. */
struct reviewer {
	/*
	 * May be NULL. `asked` is the request as it was sent. It may turn the loop, and may put
	 * another reply of the same wire format in place of *reply. If it fails, the run ends.
	 */
	bool (*review)(void *context, const struct exchange_setup *asked, struct draw_seqs seqs,
		       struct model_reply *reply, struct error *err);
	void *context;
};
