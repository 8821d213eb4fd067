/*
 * A server without a parser for its model leaves calls in the text. They are made only if the text
 * holds nothing else, so that a model which quotes a call has not made it. Any other text that
 * looks like a call is only found, so that it is not taken for a last word.
 *
 * Hostile:  the text, and a foreign workload's tools. Time is in proportion to their sizes.
 *
 * `tools` lists those that were offered, as a model.request does, and may be NULL.
 */
#pragma once

#include "model/conversation/message.h"

/* What follows the reasoning that such a server leaves at the start, between tags. */
const char *text_calls_skip_thinking(const char *text);

/* Adds the calls without ids, and stops one past `max`. False if the text is not only calls. */
bool text_calls_read(const char *text, const json_t *tools, size_t max, struct parts *parts);

/* Where the text seems to spell a call, or NULL. With no tools on offer, it never does. */
const char *text_calls_find(const char *text, const json_t *tools);
