/*
 * The queue of calls before a server whose rate limit is known only from its refusals.
 *
 * Each call takes a ticket, and tickets are let through in order, at `rate`. Until the first
 * refusal there is no rate, and nothing waits. Then each refusal cuts it by a tenth, and it grows
 * with each call that is let through: slowly at first, and faster the longer none is refused. While
 * nearly all calls are refused, the whole queue is held, for twice as long each time.
 *
 * This is the arithmetic alone, on a clock in seconds. pace.h shares it between processes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* No call waits for a server that has refused everything for this long, or that asks for longer. */
#define QUEUE_PATIENCE_S 120

/* A zeroed one is empty. */
struct queue {
	double rate;	 /* calls a second; 0 for no limit */
	double tickets;	 /* how many were taken; they count from 1 */
	double position; /* the tickets up to this one may go */
	double time;	 /* of `position`; in the future while the queue is held */
	double recent;	 /* before there is a rate: the calls of about the last second */

	/* A span is the tickets that were let through between two cuts. This is the last one. */
	double span_start, span_end, span_refused;
	double row;	  /* how many spans before it, in a row, were mostly refused */
	double row_began; /* the time of the cut before those */
	double rows;	  /* how many rows have begun, empty ones too */

	/* The halving of the rate that is under way, and whether the one before was calm. */
	double top, calm, was_calm;
};

int64_t queue_join(struct queue *queue, double now);

/* 0 if the ticket may go; else about how long that will take. */
double queue_wait_s(struct queue *queue, int64_t ticket, double now);

/* `asked_s` is the wait that the server named, or below 0. False if the call should be given up. */
bool queue_note_refusal(struct queue *queue, int64_t ticket, double asked_s, double now);
