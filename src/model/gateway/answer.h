/* An HTTP response for the workload. */
#pragma once

#include "model/wire/wire.h"

/* Empty when zeroed. */
struct answer {
	int status;
	json_t *headers; /* may be NULL */
	bool is_stream;
	struct buffer body;
	json_t *error; /* in place of a body, until answer_shape; in the terms of any format */
};

/* Takes ownership of `value`. */
struct answer answer_json(int status, json_t *value);

/* The first takes ownership of `error`. */
struct answer answer_with_error(int status, json_t *error);
struct answer answer_failure(int status, const struct error *why);

/* Writes the error, if there is one, as the clients of `wire` read it: as the end of a stream, if
 * that has had `idle_count` signs of life. */
void answer_shape(struct answer *answer, const struct wire *wire, size_t idle_count);

void answer_free(struct answer *answer);
