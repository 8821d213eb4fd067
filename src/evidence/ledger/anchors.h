/*
 * An anchors file: signed checkpoints of ledgers, and the rules that hold between them.
 *
 * Hostile:  the file.
 * Promises: every member of `struct anchor` comes from text whose signature was checked.
 */
#pragma once

#include "evidence/ledger/ledger_view.h"
#include "evidence/ledger/note.h"

#define ANCHORS_DEFAULT_PATH "evidence/" ANCHORS_FILE
#define ANCHORS_SIZE_MAX (64UL << 20)
#define HOST_NAME_SIZE 65
/* A folder's name, with every byte escaped. */
#define RUNS_NAME_SIZE (3 * 255 + 1)

struct anchor {
	char host[HOST_NAME_SIZE];
	char ledger[LEDGER_ID_SIZE];
	uint64_t size;
	struct hash root;
	char time[TIMESTAMP_SIZE];
	char runs[RUNS_NAME_SIZE];
	char replaces[LEDGER_ID_SIZE]; /* or "" */
	struct note_key key;
	uint64_t line;
};

/* Zeroed when there are none. */
struct anchors {
	char *path;
	struct anchor *items;
	size_t count;
};

/* Up to 64 letters, digits, dots, hyphens and underscores. */
bool anchors_host_is_valid(const char *host);

/* Fills anchor->runs with the name that anchors use for a runs folder. */
void anchor_name_runs(struct anchor *anchor, const char *runs_dir);

/* Fills anchor->key, and returns the anchor's line as JSON. */
json_t *anchor_sign(struct anchor *anchor, const struct note_secret *secret);

/* {ts, host, ledger, size, key}, for the output of commands. */
json_t *anchor_summary_json(const struct anchor *anchor);

/*
 * Reads the anchors of `host`, or with NULL of all. It fails only if the file cannot be read; a
 * line that does not verify is a problem.
 */
MUST_CHECK bool anchors_load(struct anchors *anchors, const char *path, const char *host,
			     struct problems *problems, struct error *err);

/* The last anchor with the host and the runs folder of `like`, or NULL. */
const struct anchor *anchors_last_in_series(const struct anchors *anchors,
					    const struct anchor *like);

/* Checks that no series with an anchor of this ledger changes its key, or silently its ledger. */
MUST_CHECK bool anchors_check_series(const struct anchors *anchors, const char *ledger_id,
				     struct problems *problems);

/*
 * Checks that the ledger still holds all that was ever signed of it, by `pinned` unless that is
 * NULL. Sets *widest to the anchor that covers the most lines, or to NULL.
 */
MUST_CHECK bool anchors_check_ledger(const struct anchors *anchors,
				     const struct ledger_view *ledger,
				     const struct note_key *pinned, const struct anchor **widest,
				     struct problems *problems);

void anchors_free(struct anchors *anchors);

static inline void drop_anchors(struct anchors *anchors)
{
	anchors_free(anchors);
}
