/*
 * Whether a foreign agent that stops now has had a proper last word from its model. Many exit 0
 * after a failed call or a useless reply, and would be counted as having behaved.
 *
 * Promises: a call that offers no tools, such as one for a title, does not make up for a failed
 *           call that did offer some.
 */
#pragma once

#include "base/json.h"
#include "event/event.h"

/* Zeroed at first. */
struct last_call {
	struct error failure; /* its code is empty if there is none */
	bool failed_with_tools;
	bool unanswered; /* it asked for a reply that it needed, and has not had it */
	bool has_last_word, uses_tools;
	json_t *tools;	 /* as last recorded */
	json_t *offered; /* from the seq of each request that is under way to its tools */
};

/* Takes each model.request, model.reply and model.error, once it is recorded as `seq`. */
void last_call_note(struct last_call *last, enum event_type type, const json_t *event, int64_t seq);

void last_call_free(struct last_call *last);
