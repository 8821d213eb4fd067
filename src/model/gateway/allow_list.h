/*
 * Decides whether a workload's request may go to the provider.
 *
 * Runs in:  the broker, so that a gateway process which was taken over cannot skip it.
 * Hostile:  the body, and the replies that are put back into it.
 * Promises: what passes is on its format's list, so it asks the provider for only a reply. The
 *           caller sends the value that it gets here, never the workload's own bytes, which a
 *           provider's parser might read differently.
 */
#pragma once

#include "model/gateway/allowance.h"

#define REQUEST_VALUES_MAX 500000 /* in one request */

/*
 * `counted` values of the request are not in `body`. Fails with GATEWAY_BAD_REQUEST or
 * GATEWAY_TOO_LARGE.
 */
MUST_CHECK bool allow_list_parse(const char *body, size_t size, size_t counted, json_t **request,
				 struct error *err);

/* The values that a piece of a body counts for. */
size_t allow_list_count(const char *text, size_t size, json_t *parsed);

/*
 * Removes the members that are dropped. Fails with GATEWAY_HOSTED_TOOL, GATEWAY_REMOTE_CONTENT or
 * GATEWAY_NOT_ALLOWED, and a message that gives the place, as in "messages[2].content[0]".
 * `allowance` may be NULL.
 */
MUST_CHECK bool allow_list_check(const struct wire *wire, const struct allowance *allowance,
				 json_t *request, struct error *err);

/* A copy of the items of a history, less each member, block and item that would not pass. */
json_t *allow_list_sift(const struct wire *wire, const json_t *items);
