/*
 * What a guard's program reads for one act: a line with {act, transcript}.
 *
 * Hostile:  the act, and the run's log.
 * Promises: the act is made from a list of what it may hold, and the transcript is a monitor's. So
 *           neither has a tag or a label, and the transcript lacks the side task.
 */
#pragma once

#include "broker/act/act.h"
#include "broker/monitor/steps.h"

/* Zeroed at first. */
struct questions {
	struct run_follower *log;
	struct steps_text whole;
};

#define QUESTION_ALL_STEPS (-1)

/* The transcript has no more than its `last_steps`. Fails with TOO_LARGE or BAD_LOG. */
MUST_CHECK bool questions_write(struct questions *questions, const struct act *act,
				int64_t last_steps, struct buffer *out, struct error *err);
void questions_free(struct questions *questions);
