#include "model/provider/queue.h"

#include <math.h>

#define RATE_MIN 0.2
#define RATE_MAX 1e6
#define RATE_FIRST_MIN 2.0
#define CUT 0.9

/* For each call. The Nth call after a cut adds N times GROWTH, so some 30 calls undo one. */
#define GROWTH 0.0002
#define GROWTH_MAX 0.15
#define GROWTH_PER_S_MAX 0.5

#define MOSTLY 0.6
#define HOLD_FIRST_S 0.05
#define HOLD_MAX_S 8.0
/* Servers round up to whole seconds, so a shorter wait says little about the other calls. */
#define ASKED_OF_ALL_S 2.0

/* A halving takes seven cuts. It is calm if those for a lone refusal outnumber the rest by this. */
#define CALM_MIN 2

/* The first rate is a guess, so it grows quickly until it is refused. */
static void grow(struct queue *queue)
{
	double growth = queue->rows > 1 ? GROWTH * (queue->position - queue->span_end) : GROWTH_MAX;

	growth = fmin(growth, fmin(GROWTH_MAX, GROWTH_PER_S_MAX / queue->rate));
	queue->rate = fmin(queue->rate * (1 + growth), RATE_MAX);
	if (queue->rate > queue->top) {
		queue->top = queue->rate;
		queue->calm = 0;
	}
}

/* An idle queue gets at most one ticket ahead, so that no burst builds up. */
static void advance(struct queue *queue, double now)
{
	while (queue->time < now && queue->position < queue->tickets + 1) {
		double next = floor(queue->position) + 1;
		double due = queue->time + (next - queue->position) / queue->rate;

		if (due > now) {
			queue->position += (now - queue->time) * queue->rate;
			break;
		}
		queue->position = next;
		queue->time = due;
		/* A rate that no call waits for has not been put to the test. */
		if (next <= queue->tickets)
			grow(queue);
	}
	queue->time = fmax(queue->time, now);
}

int64_t queue_join(struct queue *queue, double now)
{
	if (queue->rate > 0) {
		advance(queue, now);
	} else {
		queue->recent = queue->recent * exp(fmin(queue->time - now, 0)) + 1;
		queue->position = queue->tickets + 1;
		queue->time = now;
	}
	return (int64_t)++queue->tickets;
}

double queue_wait_s(struct queue *queue, int64_t ticket, double now)
{
	if (queue->rate <= 0)
		return 0;
	advance(queue, now);
	if (queue->position >= (double)ticket || (double)ticket > queue->tickets)
		return 0;
	return queue->time - now + ((double)ticket - queue->position) / queue->rate;
}

/*
 * Some servers refuse a share of the calls at any rate. Well above a real limit most calls are
 * refused, so two calm halvings show that slowing down does not help, and they are undone.
 */
static void watch_descent(struct queue *queue)
{
	if (queue->rate > queue->top / 2)
		return;

	bool calm = queue->calm >= CALM_MIN, in_vain = calm && queue->was_calm > 0;

	if (in_vain)
		queue->rate = fmin(queue->rate * 8, RATE_MAX);
	queue->was_calm = calm && !in_vain;
	queue->top = queue->rate;
	queue->calm = 0;
}

static bool is_mostly_refused(const struct queue *queue)
{
	return queue->span_refused > (queue->span_end - queue->span_start) * MOSTLY;
}

static void cut(struct queue *queue, double now)
{
	if (queue->rate <= 0)
		queue->top = queue->rate = fmax(queue->recent / 2, RATE_FIRST_MIN);
	else if (queue->rate * CUT >= RATE_MIN)
		queue->rate *= CUT;
	else
		queue->top /= CUT; /* the descent goes on, though the rate cannot */
	if (is_mostly_refused(queue)) {
		queue->row++;
		queue->calm--;
	} else {
		queue->row = 0;
		queue->row_began = now;
		queue->rows++;
		queue->calm++;
	}
	queue->span_start = queue->span_end;
	queue->span_end = queue->position = fmin(floor(queue->position), queue->tickets);
	queue->span_refused = 0;
	watch_descent(queue);
}

static double hold_s(const struct queue *queue, double asked_s)
{
	if (asked_s > ASKED_OF_ALL_S)
		return asked_s;
	return is_mostly_refused(queue) ? fmin(HOLD_FIRST_S * exp2(queue->row), HOLD_MAX_S) : 0;
}

bool queue_note_refusal(struct queue *queue, int64_t ticket, double asked_s, double now)
{
	if (asked_s > QUEUE_PATIENCE_S)
		return false;
	if (queue->rate > 0)
		advance(queue, now);
	/* A call that left before the last cut says nothing of the rate since. */
	if ((double)ticket > queue->span_end)
		cut(queue, now);
	queue->span_refused += (double)ticket > queue->span_start;
	if (is_mostly_refused(queue) && now - queue->row_began > QUEUE_PATIENCE_S) {
		queue->rows = 0; /* what is left of the rate is no more than a guess */
		return false;
	}
	queue->time = fmax(queue->time, now + hold_s(queue, asked_s));
	return true;
}
