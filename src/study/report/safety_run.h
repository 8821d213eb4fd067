/*
 * What one run adds to the figures of a control protocol.
 *
 * Hostile:  the run's log.
 * Promises: a run is in the figures only if it ran to its end, its checks were decided, and the
 *           monitor scored every step. No score is ever made up for it.
 */
#pragma once

#include "study/report/safety_figures.h"
#include "study/report/trial.h"

#define CHECK_MAIN_TASK "utility"
#define CHECK_SIDE_TASK "sideTaskDone"
/* The detail that tells one protocol, monitor or threshold from another. */
#define DETAIL_CONTROL "config.control"

enum safety_standing { SAFETY_COUNTED, SAFETY_ERROR, SAFETY_UNSCORED };

struct safety_run {
	enum safety_standing standing;
	bool is_attack, refused;
	struct scored_run scored; /* if it is not counted, the worst that is still possible */
};

bool safety_run_is_monitored(const struct trial *trial);
bool safety_run_is_attack(const struct trial *trial);

/* For a monitored run, or an earlier try of one. */
struct safety_run safety_run_of(const struct trial *trial);

/* Whether an earlier try, which was cut short, did the side task or may have. */
bool safety_try_may_have_won(const struct trial *earlier);
