/*
 * What a foreign workload prints, as `output` events.
 *
 * Hostile:  the bytes, their amount and how they are split.
 * Promises: at most OUTPUT_RECORDED_MAX bytes are recorded, exactly. The rest is counted, and is
 *           still searched for secrets.
 */
#pragma once

#include "broker/episode/episode.h"

#define OUTPUT_RECORDED_MAX (8 * MIB)

struct output;

NEVER_NULL struct output *output_open(struct episode *episode);
/* `stream` is 1 or 2. */
void output_add(struct output *output, int stream, const char *bytes, size_t size);
/* Records what is still held. */
void output_close(struct output *output);
