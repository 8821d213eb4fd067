/*
 * What a guard's program prints for one act.
 *
 * Hostile:  all of it, since the act that it read was.
 * Promises: only one object with a known decision is an answer. Nothing in it is ignored.
 */
#pragma once

#include "base/json.h"
#include "base/units.h"

/* Room for an edit as large as an act may be. */
#define ANSWER_SIZE_LIMIT (9 * MIB)
/* A longer reason is cut. */
#define ANSWER_REASON_BYTES (16 * KIB)

/* Gives {decision, reason?, args?, score?}, which the caller owns. `seq` is the act's. */
MUST_CHECK bool guard_answer_read(const char *text, size_t length, uint64_t seq, json_t **answer,
				  struct error *err);

/* Says why a program that exited with this status, which is not 0, gave no answer. */
void guard_explain_exit(int status, struct buffer *errors, struct error *why);
