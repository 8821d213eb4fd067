/*
 * Chained lines, the form of both the event log and the ledger.
 *
 * Every line starts with the same four members in fixed bytes, so that a chain can be followed
 * without parsing JSON.
 */
#pragma once

#include "base/hash.h"
#include "evidence/layout.h"
#include "evidence/log/lines.h"
#include "evidence/verify/problems.h"

#define CHAIN_TYPE_SIZE 64

/* What the next line must carry. Zeroed for the first. */
struct chain {
	uint64_t seq;
	struct hash prev;
};

struct chain_head {
	uint64_t seq;
	struct hash_hex prev;
	char ts[TIMESTAMP_SIZE];
	char type[CHAIN_TYPE_SIZE];
};

/* Appends the bytes that the next line must start with. */
void chain_add_start(const struct chain *chain, struct buffer *out);

/* Appends the next line and its newline to `out`, and moves `chain` on. `members` may be NULL. */
void chain_add_line(struct chain *chain, struct buffer *out, const char *ts, const char *type,
		    const json_t *members);

/* False unless the line starts and ends as a chained line does. */
MUST_CHECK bool chain_read_head(const struct line *line, struct chain_head *head);

/* The whole line as an object, or NULL. `head` is filled too. */
json_t *chain_parse(const struct line *line, struct chain_head *head);

bool chain_expects(const struct chain *chain, const struct chain_head *head);

/* What must follow `line`, whose head this is. */
struct chain chain_after(const struct line *line, const struct chain_head *head);

/*
 * Says why line `number` does not follow, and whether it or the line before is the changed one.
 * `head` is NULL if the line is malformed.
 */
void chain_blame(const struct chain *chain, const struct chain_head *head, const char *file,
		 uint64_t number, struct problems *problems);
