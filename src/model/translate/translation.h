/*
 * One request of a workload's in the provider's format, and the replies to it in the workload's.
 * Each format reads into neutral terms and writes from them (dialect.h). For the history see
 * step.h.
 *
 * Runs in:  the broker.
 * Hostile:  the request and the replies.
 * Promises: no member of the request is copied unread, and what is written passes the provider's
 *           allow-list. What has no place there is refused, or named in `dropped`. A reply keeps
 * the ids and the order of its calls.
 */
#pragma once

#include "model/provider/failure.h"
#include "model/settings.h"
#include "model/translate/state.h"

/*
 * `rest` is the request without its history, and `declared` lists the tools in that, as `from` has
 * them. Free `out` whatever happens. Fails with GATEWAY_NOT_TRANSLATED, or as allow_list.h says.
 */
MUST_CHECK bool translation_open(const struct model_settings *settings, const struct wire *from,
				 json_t *rest, const json_t *declared, struct translation *out,
				 struct error *err);

/*
 * The request, owned by the caller. Its system prompt goes on with the list `leading` and then the
 * `instructions`, which may be NULL. It has a history only if that is the prompt's place.
 */
json_t *translation_write(struct translation *translation, const json_t *leading,
			  const char *instructions);

/* The reply as the workload's format would have it. `call` numbers it. */
struct model_reply translation_reply(const struct translation *translation,
				     const struct model_reply *reply, const char *model,
				     int64_t call);

/*
 * A provider's error, owned by the caller, in the words that the workload's client looks for. It
 * may change the status. `error` may be of any type, and `why` is what we made of it.
 */
json_t *translation_error(const struct translation *translation, const json_t *error,
			  const struct error *why, int *status);

void translation_free(struct translation *translation);
