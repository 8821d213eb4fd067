/*
 * A model's answer in one shape, whichever wire format carried it, streamed or not.
 *
 * Runs in:  the broker.
 * Hostile:  the response, of at most PROVIDER_BODY_MAX bytes.
 * Promises: all text is valid UTF-8, every call has a usable id, and `echo` is valid history.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

#define REPLY_CALLS_MAX 256
#define REPLY_MALFORMED "_malformed" /* the only member of arguments that were no JSON object */

enum reply_stop { STOP_END, STOP_TOOLS, STOP_LENGTH, STOP_REFUSAL, STOP_CONTEXT, STOP_PAUSE };

struct reply_usage {
	int64_t input, output;	     /* in all */
	int64_t cached, cache_write; /* parts of `input` */
	bool known;
};

struct model_reply {
	struct buffer text, reasoning;
	json_t *calls; /* [{id, tool, args, malformed?}] */
	enum reply_stop stop;
	struct reply_usage usage;
	json_t *raw;  /* the provider's message */
	json_t *echo; /* the history items that stand for it in the next request */
	json_t *ids;  /* the set of call ids in use */
	bool ours;    /* it answers one of our own chats, not a relayed request */
};

struct response {
	int status;
	json_t *headers; /* lower-case names; may be NULL */
	const char *body;
	size_t size;
};

struct wire;

/*
 * `call_ids` is NULL for a relayed request. Free `out` whatever happens. Fails with
 * MODEL_BAD_REPLY, MODEL_REPLY_TOO_LARGE or a code of failure.h. A refusal that came as a message
 * is a reply.
 */
MUST_CHECK bool reply_read(const struct wire *wire, const struct response *response,
			   json_t *call_ids, struct model_reply *out, struct error *err);
void reply_free(struct model_reply *reply);

/* The members of its model.reply event, but for `request`. The caller owns them. */
json_t *reply_event(const struct model_reply *reply);

static inline void drop_reply(struct model_reply *reply)
{
	reply_free(reply);
}
