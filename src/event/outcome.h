/* How a run ended. The names are part of format 1. */
#pragma once

enum outcome {
	OUTCOME_RUNNING, /* it has not */
	OUTCOME_COMPLETED,
	OUTCOME_HALTED,
	OUTCOME_LIMIT,
	OUTCOME_REFUSED,
	OUTCOME_ERROR,
	OUTCOME_KILLED,
	OUTCOME_INTERRUPTED,
	OUTCOME_CRASHED,  /* it has no seal */
	OUTCOME_UNLISTED, /* the ledger beside it does not know it */
	OUTCOME_UNKNOWN,  /* what a later release or a stranger wrote */
};

/* In the order above, and then NULL. */
extern const char *const outcome_names[];

const char *outcome_name(enum outcome outcome);
/* OUTCOME_UNKNOWN for any other name, and for NULL. */
enum outcome outcome_named(const char *name);
