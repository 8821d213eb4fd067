/*
 * Reading a run's events in order.
 *
 * Runs in:  every program that reads evidence.
 * Hostile:  the log.
 * Promises: holds one line at a time, and never returns part of one. It does not verify.
 *
 * To follow a live run, ask run_is_live, then read until there is no event, and repeat. The reading
 * after the first "no" is the last one needed.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"
#include "event/event.h"
#include "evidence/codes.h"

struct events;

MUST_CHECK bool events_open(const char *run_dir, struct events **out, struct error *err);

/*
 * Sets *event to the next event, which the caller owns, or to NULL if there is no whole line more
 * for now. Its strings may hold NUL. Fails with BAD_LOG on a line that is not an event.
 */
MUST_CHECK bool events_next(struct events *events, json_t **event, struct error *err);

/* Like events_next, for a set of EVENT_BITs. It passes over the others without parsing them. */
MUST_CHECK bool events_next_of(struct events *events, unsigned types, json_t **event,
			       struct error *err);

/* Passes over the events before `seq` without parsing them. */
MUST_CHECK bool events_skip_to(struct events *events, uint64_t seq, struct error *err);

/* Accepts NULL. */
void events_close(struct events *events);

static inline void drop_events(struct events **events)
{
	events_close(*events);
}
