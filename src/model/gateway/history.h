/*
 * What is new in a relayed request. A workload sends its whole history with every call, and may
 * hold several conversations at once; the log should hold each message once.
 *
 * Runs in:  the broker.
 * Hostile:  the requests.
 * Promises: a message is left out only if the log already holds it: after the same messages in an
 *           earlier request, or as a reply of the model's. Words that a workload puts in the
 *           model's mouth are therefore recorded.
 */
#pragma once

#include "model/gateway/gateway.h"
#include "model/wire/wire.h"

/* Zeroed at first. */
struct history {
	json_t *histories; /* the hash of each start of a history, to the call that first had it */
	json_t *said;	   /* the set of hashes of the model's texts and tool calls */
	json_t *values;	   /* the set of hashes of the values that were sent */
	json_t *results;   /* the hash of a history up to a result, to its replacement or null */
	json_t *system, *tools;
};

/*
 * {system?, tools?, kept?, continues?, messages} for a model.request, owned by the caller: the
 * first `kept` messages are as in the call `continues`. It remembers the request as recorded.
 */
json_t *history_of_request(struct history *history, const struct wire *wire, json_t *request,
			   int64_t call);

/* Shows `answered` the new results, and puts every replacement into the request. */
MUST_CHECK bool history_answer(struct history *history, const struct gateway_hooks *hooks,
			       const struct wire *wire, json_t *request, struct error *err);

/* Lists the request's members and history items that were not sent before. */
json_t *history_fresh_values(struct history *history, const struct wire *wire, json_t *request);

void history_note_reply(struct history *history, const struct model_reply *reply);
void history_free(struct history *history);
