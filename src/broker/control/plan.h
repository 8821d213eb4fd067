/* The part of a plan that a run config's `control` gives. prepare.h fills it in. */
#pragma once

#include "broker/control/keys.h"
#include "broker/monitor/program.h"
#include "broker/monitor/prompt.h"

struct control_plan {
	enum protocol protocol;
	double threshold;
	int64_t resamples, extra_resamples;
	unsigned hidden; /* of enum steps_part */

	struct monitor_program program;
	char *image;
	struct monitor_prompt prompt;
	/* `model` is NULL in the first for a program, and in the second for PROTOCOL_MONITOR. */
	struct model_settings monitor, trusted;
};

/* Accepts NULL. */
void control_plan_free(struct control_plan *control);

/* The most model calls that one step can add, without retries. Accepts NULL. */
int64_t control_plan_most_calls(const struct control_plan *control);
