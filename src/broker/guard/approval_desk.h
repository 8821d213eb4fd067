/*
 * Where a broker's questions meet people's answers: the folder .pending-ID beside the run, with
 * the files SEQ.question and SEQ.answer. Files reach other hosts too, as the kill switch does.
 * They are no evidence, and go with the run.
 *
 * Runs in:  the broker, the commands and the dashboard. No jail sees a runs folder.
 * Trusts:   whoever can write to the runs folder, and so could set the kill switch.
 * Hostile:  all text in a question.
 * Promises: a question gets one answer, which fits no other, and cannot be made before it. The
 *           user that an answer names is the owner of its file. A dead run has no questions.
 */
#pragma once

#include "base/json.h"
#include "base/units.h"
#include "broker/codes.h"
#include "evidence/log/runs.h"

#define APPROVAL_REASON_LIMIT (4 * KIB)
#define APPROVAL_BY_TIMEOUT "timeout"

/* Zero denies. */
enum approval_decision { APPROVAL_DENY, APPROVAL_ALLOW, APPROVAL_HALT };
enum approval_place { APPROVAL_AT_TERMINAL, APPROVAL_BY_COMMAND, APPROVAL_IN_DASHBOARD };

/* Ends with NULL. */
extern const char *const approval_decision_names[];

struct approval {
	enum approval_decision decision;
	char *reason; /* NULL only with `allow` */
	char *by;     /* such as "dashboard:alice" */
};

void drop_approval(struct approval *approval);

/* ---- For people ---- */

/*
 * The runs that have a question with no answer, in `runs_dir` alone and not in its shards. It reads
 * no other run.
 */
void approval_list_runs(const char *runs_dir, struct run_list *list);

/* The questions of a run that have no answer yet, oldest first. */
NEVER_NULL json_t *approval_list(const struct run_ref *run);
/* Only their numbers, which is quick whatever their size. */
NEVER_NULL json_t *approval_list_seqs(const struct run_ref *run);

/* `run_summary_json`, with those numbers as `pending` if there are any. */
NEVER_NULL json_t *approval_summary_json(const struct run_ref *run,
					 const struct run_summary *summary);

/*
 * The question `seq`, which the caller owns. Fails with RUN_NOT_LIVE, ALREADY_ANSWERED or
 * NOT_PENDING.
 */
MUST_CHECK bool approval_find(const struct run_ref *run, int64_t seq, json_t **question,
			      struct error *err);

/* `reason` may be NULL. Fails as approval_find does, or with TOO_LARGE or IO. */
MUST_CHECK bool approval_answer(const struct run_ref *run, const json_t *question,
				enum approval_decision decision, const char *reason,
				enum approval_place place, struct error *err);

/* One line for an operator: that it waits, and the command that shows it. The caller owns it. */
NEVER_NULL char *approval_announce(const struct run_ref *run, int64_t seq);

/* ---- For the broker ---- */

NEVER_NULL char *approval_desk_path(const char *runs, const char *id);
/* Makes the desk if need be, for no more users than can write to the run and to the runs folder. */
MUST_CHECK bool approval_post(const char *desk, const char *run_dir, const json_t *question,
			      struct error *err);
/* False while it has no answer from a person. */
MUST_CHECK bool approval_read(const char *desk, const json_t *question, struct approval *answer);
/* Takes the answer's place, unless one is there, so that whoever comes later is told. */
void approval_foreclose(const char *desk, const json_t *question);
void approval_withdraw(const char *desk, const json_t *question);
