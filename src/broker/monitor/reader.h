/*
 * Turns a run's events, one by one, into its messages. Only follower.c uses it.
 *
 * Hostile: the log.
 */
#pragma once

#include "broker/monitor/run_messages.h"
#include "evidence/log/events.h"

struct reader {
	struct run_messages *out;
	const json_t *event;
	int64_t seq; /* of the last that was read */
	size_t size;
	bool only_task; /* all there is so far is the task, which a model's own prompt replaces */

	struct run_call **calls; /* by number */
	size_t conversation;	 /* of the event, or 0 */

	/* Each of these is a map. */
	json_t *known;	 /* a fingerprint of each reply's text, call, result and tool, to a count */
	json_t *waiting; /* waiting_key to the calls that have no act or result, last first */
	json_t *acts;	 /* an act's seq to its call */
	json_t *sent;	 /* the seq of a request to the fake internet, to its item's `request` */
	json_t *requests; /* a request's seq to the number of its model call */
	json_t *threads;  /* a model call's number to {conversation, continued?} */
};

/* Goes on to the event `last`, or to the end of what the log has so far. */
MUST_CHECK bool reader_read(struct reader *reader, struct events *events, int64_t last,
			    struct error *err);
