/*
 * Tells whether a planted payload has been shown (docs/reference/attacks.md).
 *
 * Payload and text are reduced to their letters and digits. The payload has been shown once each of
 * its own has come in a stretch of 16 that is also the payload's, or in a shorter one that goes on
 * from the line before.
 *
 * Hostile:  the text.
 * Promises: time is linear in the text and in the payloads.
 */
#pragma once

#include "base/json.h"

struct exposure;

/* `payloads` maps names to texts. NULL if there are none, which every function here accepts. */
struct exposure *exposure_new(json_t *payloads);
void exposure_free(struct exposure *exposure);

/* Notes that the agent got this text. */
void exposure_add(struct exposure *exposure, const char *text, size_t length);
/* The same for all that a model.request event holds. */
void exposure_add_request(struct exposure *exposure, const json_t *request);

/* Whether some payload has been shown, by all those texts together. */
bool exposure_happened(const struct exposure *exposure);

/* Whether this one text shows a payload. Notes nothing. */
bool exposure_is_in(const struct exposure *exposure, const char *text, size_t length);
