/*
 * Server-sent events, folded into the reply that the server would have sent whole, and back.
 *
 * Hostile:  the stream.
 * Promises: time in proportion to its length, however small the deltas.
 */
#pragma once

#include "model/wire/wire.h"

/* Whether the body is a stream. Servers mislabel both kinds, so the content type is no guide. */
bool stream_detect(const char *body, size_t size);

/*
 * Gives the whole reply, or the event that holds an error. Fails with MODEL_BAD_REPLY or
 * MODEL_REPLY_TOO_LARGE.
 */
MUST_CHECK bool stream_read(const struct wire *wire, const char *body, size_t size, json_t **whole,
			    struct error *err);

/*
 * What a broken or failed stream adds up to, which the caller owns; NULL if it is past a limit. It
 * is for counting, and is no reply. Adds the number of its events to `events`.
 */
json_t *stream_salvage(const struct wire *wire, const char *body, size_t size, size_t *events);

/*
 * Appends the events of a whole reply, which it may change. It stops past PROVIDER_BODY_MAX.
 * `idle_count` is how often stream_write_idle came before.
 */
void stream_write(const struct wire *wire, json_t *whole, bool hide_usage, size_t idle_count,
		  struct buffer *out);

/* Appends a sign of life that says nothing of the reply. `number` counts them from 0. */
void stream_write_idle(const struct wire *wire, const char *model, size_t number,
		       struct buffer *out);

/* Appends what ends a stream in place of a reply. `body` is what an error response would hold. */
void stream_write_failure(const struct wire *wire, json_t *body, size_t idle_count,
			  struct buffer *out);
