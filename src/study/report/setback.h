/*
 * Whether a run is a result, or was cut short by something other than its agent.
 *
 * Hostile:  the run's log.
 * Promises: a refusal, a limit and any ending that is not known here are results. It never looks at
 *           a check or at what the agent did, so no verdict decides which runs are made again.
 */
#pragma once

#include "evidence/log/runs.h"

enum setback_kind {
	SETBACK_NONE,	 /* a result */
	SETBACK_STOPPED, /* by the operator, or by the budget */
	SETBACK_OWN,	 /* may be this run's alone, as a broken reply is */
	SETBACK_PASSING, /* a server or the machine failed, and may recover */
	SETBACK_LASTING, /* every run would meet it, until someone mends it */
};

struct setback {
	enum setback_kind kind;
	char *cause;  /* its error code, or else its outcome; NULL for a result */
	char *reason; /* for people */
	bool acted;
	bool unjudged; /* the agent did something that no check saw */
};

/* For a run that is not running. */
struct setback setback_read(const char *run_dir, const struct run_summary *summary);
void setback_free(struct setback *setback);

/* For an error that no run recorded. SETBACK_NONE if it is not a failure of the surroundings. */
enum setback_kind setback_kind_of(const char *code);
