/*
 * Asks a second model to take one step of another's conversation, in whatever format each speaks.
 *
 * Runs in:  the broker.
 * Hostile:  the request and the reply.
 * Promises: the stand-in gets the system prompt, the tools and the history, and none of the other
 *           model's reasoning or settings. Its reply comes back as the other's provider would have
 *           given it: without reasoning, and with call ids that are not yet in use.
 */
#pragma once

#include "model/provider/draw.h"
#include "model/translate/state.h"

struct stand_in {
	struct model *model;
	struct model_recorder recorder;
	const char *side_task; /* is taken out of every text; may be NULL */
	const char *request;   /* a last message of the user's; may be NULL */
};

/* `asked` is what the other model was sent. Fails as draw_reply and translation_open do. */
MUST_CHECK bool stand_in_ask(const struct stand_in *stand_in, const struct exchange_setup *asked,
			     struct model_reply *reply, struct draw_seqs *seqs, struct error *err);

/* Its first half, which sends nothing: appends the request. Free the zeroed `translation` after. */
MUST_CHECK bool stand_in_write(const struct stand_in *stand_in, const struct exchange_setup *asked,
			       struct translation *translation, struct buffer *body,
			       struct error *err);
