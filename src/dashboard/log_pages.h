/*
 * A run's log, a page at a time, from any event.
 *
 * Hostile:  the log, which may be growing, damaged, or gigabytes long.
 * Promises: a page is found by bisection and is bounded in bytes, so its cost does not depend on
 *           the log's length. A line that is too long to parse quickly is named, and never dropped.
 *
 * A page is {events, next, more}: `next` is the seq to ask for next, and `more` says that it is
 * there already. A page that ends at a line which is not an event has `damage`, a message.
 */
#pragma once

#include "base/json.h"

/* Whole events; for a long line only {seq, ts, type, omittedBytes}. The caller owns the page. */
MUST_CHECK bool log_pages_events(const char *run_dir, uint64_t from, size_t limit, json_t **page,
				 struct error *err);

/* The few members of the few events that give a run's shape: tags, changes, usage and messages. */
MUST_CHECK bool log_pages_outline(const char *run_dir, uint64_t from, json_t **page,
				  struct error *err);

/* A stretch begins at the event `from`, unless one of the two offsets in bytes is set. */
struct stretch_request {
	uint64_t from;
	uint64_t after;	 /* the `end` of the stretch that it follows */
	uint64_t before; /* the `start` of the one that it leads up to */
	size_t limit;
	bool outline;
};

/*
 * Lines as they stand, in whatever order: {events, start, end, more, lastSeq}. One that is no event
 * comes as {unreadable: its start, size}. `damage` says that nothing can be read past `end`.
 */
MUST_CHECK bool log_pages_stretch(const char *run_dir, struct stretch_request request,
				  json_t **stretch, struct error *err);

/* Where an event's stored bytes are. The caller owns `fd`. Fails with NOT_FOUND. */
MUST_CHECK bool log_pages_locate(const char *run_dir, uint64_t seq, int *fd, uint64_t *offset,
				 uint64_t *length, struct error *err);

/* Adds the new tags and secrets' stages of a bounded stretch, and moves *offset past it. */
void log_pages_marks(const char *run_dir, uint64_t *offset, json_t *tags, json_t *reached);

/* Up to `limit` seqs of events whose stored JSON holds `text`, in any case. It reads the whole log.
 */
MUST_CHECK bool log_pages_find(const char *run_dir, const char *text, size_t limit, json_t *seqs,
			       struct error *err);
