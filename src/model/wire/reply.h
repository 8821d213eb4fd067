/*
 * A model's answer in any wire format, streamed or not, to a `struct model_reply` and back.
 *
 * Runs in:  the broker.
 * Hostile:  the response, of at most PROVIDER_BODY_MAX bytes.
 * Promises: all text is valid UTF-8, and every call has a usable id. The calls in what is written
 *           are those that were read, with the same ids, names and arguments. An item or block of
 *           an unknown type is not written, since a client might take it for a call.
 */
#pragma once

#include "model/provider/failure.h"
#include "model/wire/values.h"
#include "model/wire/wire.h"

struct reply_reading {
	json_t *call_ids; /* the set of those in use, which grows; NULL if there are none */
	/*
	 * We are the agent, so a text that only spells calls is taken for them, and a reply must
	 * pass ending_check.
	 */
	bool is_ours;
	bool calls_in_text;  /* only the first of those two */
	const json_t *tools; /* those that were offered, as a model.request lists them */
};

/*
 * Free `out` whatever happens. Fails with MODEL_BAD_REPLY, MODEL_REPLY_TOO_LARGE or a code of
 * failure.h or ending.h. A refusal that came as a message is a reply.
 */
MUST_CHECK bool reply_read(const struct wire *wire, const struct response *response,
			   struct reply_reading how, struct model_reply *out, struct error *err);

struct reply_writing {
	bool stream;	       /* as server-sent events */
	bool hide_usage;       /* what the row's `pin` returned */
	const json_t *without; /* a list of the ids of calls to leave out; may be NULL */
	size_t idle_count;     /* the signs of life that the stream has had */
};

/*
 * Appends the body of a response. Its stop reason agrees with the calls that are left. Fails with
 * MODEL_REPLY_TOO_LARGE, since a stream repeats much of a reply.
 */
MUST_CHECK bool reply_write(const struct wire *wire, const struct model_reply *reply,
			    struct reply_writing how, struct buffer *out, struct error *err);
