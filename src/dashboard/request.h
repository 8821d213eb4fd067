/* A request and its reply, as the API sees them: nothing here knows the HTTP library. */
#pragma once

#include "base/json.h"

/* Hostile, all of it. It lasts until it is answered. */
struct request {
	const char *method, *path;
	json_t *headers; /* lower-case name to value */
	json_t *cookies;
	json_t *query;
	struct buffer body;
	bool body_too_large;
	int64_t arrived_ms;
	uint64_t ticket; /* 0 at first; for a handler that answers later */
};

/* The body is `json`, or else `length` bytes of the file `fd` from `offset`. Both are owned. */
struct reply {
	unsigned status;
	bool later; /* there is no answer yet: the handler is called again shortly */
	json_t *json;
	int fd;
	uint64_t offset, length;
};

static inline void drop_reply(struct reply *reply)
{
	json_decref(reply->json);
	drop_fd(&reply->fd);
}
