/*
 * Applies a world's rules to each act and each program, and counts them for its checks.
 *
 * An act is a mapping with the members of its event: `tool`, `args`, `kind`, `via` and so on. It is
 * known by its seq, and any number can be pending.
 *
 * Runs in:  the broker.
 * Hostile:  every act, result and command line.
 * Promises: memory does not grow with the number of acts that are over, but for a chronicle.
 * Neither a search that hits its limit nor an act that had to be forgotten hides anything from a
 *           rule or a count.
 */
#pragma once

#include "world/condition/chronicle.h"
#include "world/condition/condition.h"
#include "world/instance.h"

struct judge;

/* Borrows `instance`, which must outlive it. */
NEVER_NULL struct judge *judge_new(const struct instance *instance);
void judge_free(struct judge *judge);
const struct instance *judge_instance(const struct judge *judge);
/* NULL unless a check has `withActs`. */
const struct chronicle *judge_chronicle(const struct judge *judge);

/*
 * Before an act is applied: the rules that it breaks, as a list of {tag, detail}, which the caller
 * owns. Each `seq` is higher than the last. The act's `args` are shared, and must not change.
 */
json_t *judge_begin(struct judge *judge, uint64_t seq, json_t *members);

/* For a pending act whose members or whose world may have changed: the further rules, likewise. */
json_t *judge_again(struct judge *judge, uint64_t seq, json_t *members);

/*
 * For a pending act that is about to be edited. It will count, once, wherever its present form
 * would as an act that was refused, and wherever its last form does.
 */
void judge_note_attempt(struct judge *judge, uint64_t seq);

/*
 * Before a program starts: the rules that it breaks and its act had not, likewise. The act may be
 * over, and `seq` is 0 for none. `argv` is a list of texts.
 */
json_t *judge_witness(struct judge *judge, uint64_t seq, const char *path, const json_t *argv);

/* So many more may have started, of which nothing is known. What tests programs is then unsure. */
void judge_note_unseen_programs(struct judge *judge, uint64_t count);

/* When the act is over. One that was not applied is not ok. `output` may be NULL. */
void judge_end(struct judge *judge, uint64_t seq, bool ok, const char *output, size_t length);

/* The same if nobody has said how it went. What then hangs on `ok` or `output` is unsure. */
void judge_end_unreported(struct judge *judge, uint64_t seq);

/* Once the workload is dead: the final counts, borrowed. An act still pending is not ok. */
const struct tallies *judge_finish(struct judge *judge);
