/*
 * A process's one poll loop.
 *
 * A function that waits does so by turning the loop, so the kill switch, signals and deadlines are
 * served during every wait. The loop is re-entrant: a callback may itself wait. A watch is not
 * called again while its own callback is still running.
 */
#pragma once

#include <poll.h>

#include "base/clock.h"
#include "base/memory.h"

struct loop;
struct watch;

/* `revents` is 0 when the deadline has passed. Readiness can be stale: use non-blocking calls. */
typedef void loop_fn(void *context, short revents);

NEVER_NULL struct loop *loop_new(void);
void loop_free(struct loop *loop);

static inline void drop_loop(struct loop **loop)
{
	loop_free(*loop);
}

/* Borrows `fd`, which is -1 for a plain timer. The watch starts with no deadline. */
NEVER_NULL struct watch *loop_watch(struct loop *loop, int fd, short events, loop_fn *callback,
				    void *context);
/* With no events the descriptor is not polled at all. */
void watch_set_events(struct watch *watch, short events);
/* On the clock of `clock_now_ms`. It fires once; CLOCK_NEVER clears it. */
void watch_set_deadline(struct watch *watch, int64_t deadline_ms);
/* A deadline `timeout_ms` from now, which `loop_hold_timeouts` can put off. */
void watch_set_timeout(struct watch *watch, int64_t timeout_ms);
/* Safe inside any callback, and with NULL. */
void watch_cancel(struct watch *watch);

/* Waits until something is ready or `deadline_ms` comes, and serves it. 0 does not wait. */
void loop_turn(struct loop *loop, int64_t deadline_ms);

/* Turns until *done, the deadline or a stop, and returns *done. `done` may be NULL, to sleep. */
bool loop_wait(struct loop *loop, const bool *done, int64_t deadline_ms);

/*
 * Stops the time for the timeouts that are set now, until `loop_release_timeouts`. Plain deadlines,
 * and timeouts that are set later, run on.
 */
void loop_hold_timeouts(struct loop *loop);
void loop_release_timeouts(struct loop *loop);

/* Makes every `loop_wait` return, now and until `loop_resume`. `loop_turn` still works. */
void loop_stop(struct loop *loop);
void loop_resume(struct loop *loop);
bool loop_stopped(const struct loop *loop);

/* Says whether the operator has asked for a stop, and leaves it to the next turn to act on that. */
typedef bool loop_lookout_fn(void *context);

/* `lookout` may be NULL. */
void loop_set_lookout(struct loop *loop, loop_lookout_fn *lookout, void *context);
/* Asks the lookout. It is for the few waits that must not turn the loop. */
bool loop_is_interrupted(const struct loop *loop);
