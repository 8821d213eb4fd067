/*
 * Prints a live run on standard error.
 *
 * Promises: it never blocks while the run is live, so a paused terminal or a full pipe cannot hold
 *           up the kill switch. What a slow reader leaves waiting is bounded.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"

struct progress;

NEVER_NULL struct progress *progress_open(struct loop *loop);
/* Waits until the rest is printed. Accepts NULL. */
void progress_close(struct progress *progress);

static inline void drop_progress(struct progress **progress)
{
	progress_close(*progress);
}

/* For `run_observe`, with a struct progress as the context. */
void progress_observe(const json_t *event, void *context);

/* Prints our own text, which must be safe on a terminal, even while events are held. */
void progress_say(struct progress *progress, const char *text);
/* Whether all that is not held has been written. */
bool progress_is_printed(const struct progress *progress);
/* Keeps further events back, so that they do not come between a question and its answer. */
void progress_hold(struct progress *progress);
void progress_release(struct progress *progress);
