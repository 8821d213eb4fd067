/*
 * A model that a run calls beside the agent's: a monitor, a trusted model, or one that plays the
 * user.
 *
 * Promises: it is under the run's own budget and paid locks. Its words and failures never read as
 *           the agent's.
 */
#pragma once

#include "broker/episode/episode.h"

/* `own` has the keys of one model. Fails as `model_settings_read` does. */
MUST_CHECK bool side_model_plan(const struct run_plan *plan, const json_t *own,
				struct model_settings *settings, struct error *err);

/* The context of a recorder. */
struct side_calls {
	struct episode *episode;
	const char *purpose;
	int64_t step;
};

/* Writes control.request, control.reply and control.error. Borrows `calls`. */
struct model_recorder side_model_recorder(struct side_calls *calls);

/* Names the model in its failure, which gets `code` if it would pass for an outcome of the agent's.
 */
void side_model_blame(struct error *err, struct error_code code, const char *who);
