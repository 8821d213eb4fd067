/* An HTTP response for the workload. */
#pragma once

#include "base/json.h"

/* Empty when zeroed. */
struct answer {
	int status;
	json_t *headers; /* may be NULL */
	bool is_stream;
	struct buffer body;
};

/* Takes ownership of `value`. */
struct answer answer_json(int status, json_t *value);

/* In a form that the clients of both vendors read. The first takes ownership of `error`. */
struct answer answer_with_error(int status, json_t *error);
struct answer answer_failure(int status, const struct error *why);

void answer_free(struct answer *answer);
