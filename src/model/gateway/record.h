/*
 * What the log says of a relayed request. A workload sends its whole history with every call, and
 * may hold several conversations at once; the log should hold each message once.
 *
 * Runs in:  the broker.
 * Hostile:  the requests.
 * Promises: the messages of every request can be rebuilt from the log, in their order. One is left
 *           out only if `kept` covers it, or `repeats` names the reply that it equals. Words and
 *           reasoning that a workload puts in the model's mouth are therefore recorded.
 */
#pragma once

#include "model/gateway/memo.h"
#include "model/gateway/passage.h"

/* Empty when zeroed. */
struct record {
	struct memo starts; /* each start of a history, to the call that first had it */
	struct memo said;   /* each reply, to the call that gave it; its reasoning, to null */
	json_t *system, *tools;
};

/* Appends the entries for items of a history to `passage`. No turn may be split over two lists. */
void record_describe(struct record *record, const struct wire *wire, const json_t *items,
		     struct passage *passage);

/*
 * {system?, tools?, kept?, continues?, repeats?, messages} for a model.request, owned by the
 * caller. `rest` has the request's members but for the history. It is remembered as recorded.
 */
json_t *record_request(struct record *record, const struct wire *wire, json_t *rest,
		       const struct passage *history, int64_t call);

void record_note_reply(struct record *record, const struct model_reply *reply, int64_t call);
void record_free(struct record *record);
