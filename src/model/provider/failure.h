/*
 * What a provider's error means, and whether and when to try again.
 *
 * Hostile:  the response.
 * Promises: a refusal, a spending cap and a full context are never retried, whatever the status
 *           and the headers say. An error's code counts first, then its status, and its message
 *           only where those leave the cause open.
 */
#pragma once

#include "base/json.h"

struct response {
	int status;
	json_t *headers; /* lower-case names; may be NULL */
	const char *body;
	size_t size;
};

/* The error within a body or an event, or NULL. Borrowed. Some come with status 200. */
json_t *failure_find(json_t *whole);

/*
 * Fills `err` with MODEL_REFUSED, MODEL_SPEND_CAP, MODEL_CONTEXT_FULL, MODEL_UNAVAILABLE or
 * MODEL_REJECTED. `whole` is NULL if the body was not JSON.
 */
void failure_classify(const struct response *response, json_t *whole, struct error *err);

/* Whether this is a code by which a provider says that its safeguards stopped a request. */
bool failure_is_policy_code(const char *code);

/* Whether a status says that the server is busy or failing, whatever the request. */
bool failure_is_the_servers(int status);

/* Whether the cause is the account, the key or the address, which any other run would meet too. */
bool failure_meets_every_run(const struct error *err, const struct response *response);

/* Whether another attempt is allowed, and may go better. */
bool failure_may_pass(const struct error *err);

/* The wait that the headers or the error ask for, or -1. */
int64_t failure_asked_wait_ms(const struct response *response);

/* The wait after attempt number `attempt`, from 1. Below 0 if it should be the last. */
int64_t failure_retry_in_ms(const struct error *err, const struct response *response,
			    int64_t attempt);
