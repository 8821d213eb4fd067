/*
 * The writer of one run: its chained event log, its files and its seal.
 *
 * Runs in:  the broker, or an importer; never in a jail.
 * Trusts:   the runs folder's path, event types and folder names, which are the program's own.
 * Hostile:  the members of events, and the names and contents of stored files.
 * Promises: an event is in the file when run_append returns true. After a failed write nothing
 *           more is written, and the run reads as crashed. Nothing stored is executable, a link,
 *           or a name that means anything to git.
 *
 * A run is: run_create, a "run.start" event, any events and files, a "run.end" event, run_seal,
 * run_close. docs/reference/formats.md gives the bytes.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"
#include "event/event.h"
#include "evidence/codes.h"
#include "evidence/layout.h"

struct run;

/*
 * Makes `runs_dir` and its ledger if need be, then a new run, which stays locked as live until
 * the seal, run_close or the death of this process.
 */
MUST_CHECK bool run_create(const char *runs_dir, struct run **out, struct error *err);

/* Sorts by starting time, and tells nothing else about the run. */
const char *run_id(const struct run *run);
/* `runs_dir` as it was given, a slash and the id. */
const char *run_dir(const struct run *run);

/*
 * Appends one of the table's events: `run_append`, and BAD_EVENT for a member that the table does
 * not give this type.
 */
MUST_CHECK bool run_record(struct run *run, enum event_type type, const json_t *members,
			   uint64_t *seq, struct error *err);

/*
 * Appends any event. Borrows `members` (an object, or NULL), which must not hold seq, prev, ts or
 * type. The first event must be "run.start"; `format` and `id` are added to it. `seq` may be NULL.
 *
 * EVENT_TOO_LARGE (a line over EVENT_LINE_MAX, or past json_parse's limits) and BAD_EVENT write
 * nothing and leave the run usable. RECORD_FAILED is final.
 */
MUST_CHECK bool run_append(struct run *run, const char *type, const json_t *members, uint64_t *seq,
			   struct error *err);

/* Of the event log so far. */
uint64_t run_log_bytes(const struct run *run);

/* Called with each event as a reader would see it, once it is in the file. */
typedef void run_observer(const json_t *event, void *context);
void run_observe(struct run *run, run_observer *observer, void *context);

/* Appends reach the disk about once a second. Call this before a long wait to have them there. */
MUST_CHECK bool run_sync(struct run *run, struct error *err);

/* Where a file was stored, and what an event should say about it. */
struct stored_file {
	char path[STORED_PATH_MAX]; /* from the run's folder; printable UTF-8 */
	char sha256[DIGEST_HEX_SIZE];
	uint64_t size;
};

/*
 * Stores a file as `folder`/`name`. `folder` is a plain word such as "workspace". `name` is any
 * bytes, with slashes between its parts; it is escaped as needed. Each name can be stored once.
 * `stored` may be NULL. A failure leaves no file behind, and the run usable.
 */
MUST_CHECK bool run_store(struct run *run, const char *folder, const char *name, const void *data,
			  size_t size, struct stored_file *stored, struct error *err);

/* Writes SHA256SUMS, syncs, and records the seal in the ledger. The last event must be "run.end".
 */
MUST_CHECK bool run_seal(struct run *run, struct error *err);

/* The same for runs of one runs folder, with fewer waits for the disk. On failure, close all. */
MUST_CHECK bool run_seal_many(struct run *const *runs, size_t count, struct error *err);

/* Releases the lock. A run that was not sealed is from then on crashed. Accepts NULL. */
void run_close(struct run *run);

static inline void drop_run(struct run **run)
{
	run_close(*run);
}
