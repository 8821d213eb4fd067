/*
 * Runs in ATIF, the Agent Trajectory Interchange Format of Harbor.
 *
 * Hostile:  the runs, and the trajectories.
 * Promises: one run is in memory at a time. What ATIF has no member for is under `extra.agentCage`.
 *           A run that gives no verdict has an `error` there, and no scores. A failure leaves no
 *           folder.
 */
#pragma once

#include "base/json.h"

#define ATIF_VERSION_PREFIX "ATIF-v1."
#define ATIF_MINOR_VERSION 8 /* the latest; it is the one that is written */
#define ATIF_OURS "agentCage"

/* Our members in the `extra` of any object, or NULL. */
static inline json_t *atif_ours(const json_t *object)
{
	return json_object_get(json_object_get(object, "extra"), ATIF_OURS);
}

/* `out` must not exist. It gets RUN-ID.json for each run that a report would count. */
MUST_CHECK bool atif_export(const char *runs_dir, const char *out, size_t *count,
			    struct error *err);
