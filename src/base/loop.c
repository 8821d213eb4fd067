#include "base/loop.h"

#include <limits.h>

struct watch {
	int fd;
	short events;
	int64_t deadline_ms;
	loop_fn *callback; /* NULL once cancelled */
	void *context;
	bool running;
	bool is_timeout, is_held;
	int64_t left_ms; /* while it is held */
};

struct loop {
	struct watch **watches;
	size_t count;
	unsigned depth;
	bool stopped;
	loop_lookout_fn *lookout;
	void *lookout_context;
};

struct loop *loop_new(void)
{
	return memory_new(1, sizeof(struct loop));
}

void loop_free(struct loop *loop)
{
	if (!loop)
		return;
	for (size_t i = 0; i < loop->count; i++)
		free(loop->watches[i]);
	free(loop->watches);
	free(loop);
}

struct watch *loop_watch(struct loop *loop, int fd, short events, loop_fn *callback, void *context)
{
	struct watch *watch = memory_new(1, sizeof(*watch));

	*watch = (struct watch){ .fd = fd,
				 .events = events,
				 .deadline_ms = CLOCK_NEVER,
				 .callback = callback,
				 .context = context };
	*ARRAY_PUSH(loop->watches, loop->count) = watch;
	return watch;
}

void watch_set_events(struct watch *watch, short events)
{
	watch->events = events;
}

void watch_set_deadline(struct watch *watch, int64_t deadline_ms)
{
	watch->deadline_ms = deadline_ms;
	watch->is_timeout = watch->is_held = false;
}

void watch_set_timeout(struct watch *watch, int64_t timeout_ms)
{
	watch_set_deadline(watch, clock_now_ms() + timeout_ms);
	watch->is_timeout = true;
}

void loop_hold_timeouts(struct loop *loop)
{
	for (size_t i = 0; i < loop->count; i++) {
		struct watch *watch = loop->watches[i];

		if (!watch->is_timeout || watch->deadline_ms == CLOCK_NEVER)
			continue;
		watch->left_ms = MOVE(watch->deadline_ms, CLOCK_NEVER) - clock_now_ms();
		watch->is_held = true;
	}
}

void loop_release_timeouts(struct loop *loop)
{
	for (size_t i = 0; i < loop->count; i++)
		if (loop->watches[i]->is_held)
			watch_set_timeout(loop->watches[i], loop->watches[i]->left_ms);
}

void watch_cancel(struct watch *watch)
{
	if (watch)
		watch->callback = NULL;
}

/* Only the outermost turn frees, since the inner ones run while it walks the list. */
static void free_cancelled(struct loop *loop)
{
	size_t kept = 0;

	for (size_t i = 0; i < loop->count; i++) {
		if (loop->watches[i]->callback)
			loop->watches[kept++] = loop->watches[i];
		else
			free(loop->watches[i]);
	}
	loop->count = kept;
}

static int timeout_ms(int64_t deadline_ms)
{
	int64_t left = deadline_ms - clock_now_ms();

	return left <= 0 ? 0 : left > INT_MAX ? -1 : (int)left;
}

static void serve(struct watch *watch, short revents, int64_t now_ms)
{
	bool due = watch->deadline_ms <= now_ms;

	if (!watch->callback || watch->running)
		return;
	watch->running = true;
	if (revents && watch->events)
		watch->callback(watch->context, revents);
	/* A busy descriptor must not keep its own deadline from firing. */
	if (due && watch->callback && watch->deadline_ms <= now_ms) {
		watch->deadline_ms = CLOCK_NEVER;
		watch->callback(watch->context, 0);
	}
	watch->running = false;
}

void loop_turn(struct loop *loop, int64_t deadline_ms)
{
	if (loop->depth == 0)
		free_cancelled(loop);

	size_t count = loop->count, polled = 0;
	OWNED(memory) struct pollfd *fds = memory_new(count, sizeof(*fds));
	OWNED(memory) size_t *slots = memory_new(count, sizeof(*slots));

	/* poll refuses more entries than RLIMIT_NOFILE, so idle watches take none. */
	for (size_t i = 0; i < count; i++) {
		const struct watch *watch = loop->watches[i];

		if (!watch->callback || watch->running)
			continue;
		if (watch->deadline_ms < deadline_ms)
			deadline_ms = watch->deadline_ms;
		if (watch->fd >= 0 && watch->events) {
			fds[polled++] = (struct pollfd){ .fd = watch->fd, .events = watch->events };
			slots[i] = polled;
		}
	}
	if (poll(fds, polled, timeout_ms(deadline_ms)) < 0 && errno != EINTR)
		abort();

	int64_t now_ms = clock_now_ms();

	loop->depth++;
	for (size_t i = 0; i < count; i++)
		serve(loop->watches[i], (short)(slots[i] ? fds[slots[i] - 1].revents : 0), now_ms);
	loop->depth--;
}

bool loop_wait(struct loop *loop, const bool *done, int64_t deadline_ms)
{
	while (!(done && *done) && !loop->stopped && clock_now_ms() < deadline_ms)
		loop_turn(loop, deadline_ms);
	return done && *done;
}

void loop_stop(struct loop *loop)
{
	loop->stopped = true;
}

void loop_resume(struct loop *loop)
{
	loop->stopped = false;
}

bool loop_stopped(const struct loop *loop)
{
	return loop->stopped;
}

void loop_set_lookout(struct loop *loop, loop_lookout_fn *lookout, void *context)
{
	loop->lookout = lookout;
	loop->lookout_context = context;
}

bool loop_is_interrupted(const struct loop *loop)
{
	return loop->lookout && loop->lookout(loop->lookout_context);
}
