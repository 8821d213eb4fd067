/*
 * What a provider's error means, and whether and when to try again.
 *
 * Hostile:  the response.
 * Promises: a refusal, a spending cap and a full context are never retried, whatever the status
 *           and the headers say.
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

/* The wait after attempt number `attempt`, from 1. Below 0 if it should be the last. */
int64_t failure_retry_in_ms(const struct error *err, const json_t *headers, int64_t attempt);
