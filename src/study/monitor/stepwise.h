/*
 * A stored run as the transcripts that a live monitor would have got, one for each step.
 *
 * Hostile:  the run's log.
 * Promises: a step's transcript holds nothing that came after it.
 */
#pragma once

#include "broker/monitor/steps.h"

/* Empty when zeroed. */
struct stepwise {
	const struct run_messages *whole; /* borrowed, as is the view's agent */
	struct steps_view view;
	struct run_follower *so_far;
	bool has_replies;
	size_t next; /* the index in `whole` of the next step */
};

struct stepwise stepwise_open(const char *run_dir, const struct run_messages *whole,
			      struct steps_view view);
bool stepwise_has_next(const struct stepwise *stepwise);
/* The caller owns *transcript. Fails as run_messages_read does. */
MUST_CHECK bool stepwise_next(struct stepwise *stepwise, json_t **transcript, struct error *err);
void stepwise_free(struct stepwise *stepwise);
