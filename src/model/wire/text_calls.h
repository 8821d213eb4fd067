/*
 * A server without a parser for its model leaves calls in the text. They count only if the text
 * holds nothing else, so that a model which quotes a call has not made it.
 */
#pragma once

#include "model/conversation/message.h"

/* Adds the calls without ids, and stops one past `max`. False if the text is not only calls. */
bool text_calls_read(const char *text, size_t max, struct parts *parts);
