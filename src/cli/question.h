/*
 * An act that waits for a person, as text for a terminal.
 *
 * Hostile:  every member of the question.
 * Promises: the act's arguments are shown whole, and last, just above the prompt. Nothing that is
 *           invisible or steers a terminal is printed. Each line from the agent starts with a bar,
 *           and none is wider than the screen, so none can pass for ours.
 */
#pragma once

#include "base/json.h"

/* `fd` is where it will be printed, for the size of the screen. */
void question_add_text(struct buffer *out, const json_t *question, int fd);
