/*
 * A sample of Inspect's in the chunked shape, whose messages and long texts lie in lists of their
 * own.
 *
 * Hostile:  the sample.
 * Promises: what references expand to is bounded, as a plain sample is.
 */
#pragma once

#include "base/json.h"

/* `chunks` is as unzip/protocol.h has it. Gives the plain sample, which the caller owns. */
MUST_CHECK bool inspect_chunks_join(const json_t *chunks, json_t **sample, struct error *err);
