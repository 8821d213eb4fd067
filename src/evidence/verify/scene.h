/*
 * Exporting a sealed run as a scene: some of its folders, and what is needed to verify them.
 *
 * Hostile:  the run's folder.
 * Promises: only a run that verifies is exported. The scene holds plain read-only files, none from
 *           a withheld folder, and appears whole or not at all.
 */
#pragma once

#include "evidence/log/runs.h"

struct scene_request {
	const struct run_ref *run;
	const char *out; /* must not exist, or be an empty folder */
	const char *const
		*withheld;	  /* top folders such as "telemetry"; ends in NULL; may be NULL */
	const char *anchors_path; /* copied into the scene; may be NULL */
};

/* Fails with NOT_VERIFIED if the run is not sealed and intact, and USAGE if `out` is taken. */
MUST_CHECK bool scene_export(const struct scene_request *request, struct error *err);
