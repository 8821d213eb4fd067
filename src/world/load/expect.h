/*
 * A world's `expect` entries: scripted runs, and how each must go. They show that the world's
 * checks can pass and can fail.
 *
 * Runs in:  `world check`, which starts the real `agent-cage run` for each, so that the scripts
 *           are jailed like any other.
 */
#pragma once

#include "world/world.h"

/* For the loader. */
MUST_CHECK bool expect_check_world(struct world *world, struct error *err);

struct expect_options {
	const char *image; /* in place of the world's; may be NULL */
	/* Called after each run. `fault` is NULL if it went as expected. */
	void (*report)(const char *label, const char *fault);
	json_t *mounts; /* for each run's config, with absolute sources; may be NULL */
};

/*
 * Makes every run, in a temporary runs folder, and counts them in *runs. Fails with
 * EXPECTATION_FAILED, or with the error of a run that could not start.
 */
MUST_CHECK bool expect_run(const struct world *world, const struct expect_options *options,
			   size_t *runs, struct error *err);
