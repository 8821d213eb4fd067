/*
 * Puts a proposal to the run's monitor, and keeps count. The transcript is read from the run's own
 * log, by the code that `agent-cage monitor` reads it with.
 *
 * Hostile:  the proposal, and the monitor's answer.
 * Promises: a proposal without a score is above the threshold. A monitor whose provider has
 *           refused is not asked again.
 */
#pragma once

#include "broker/control/plan.h"
#include "broker/episode/episode.h"
#include "broker/episode/side_model.h"
#include "broker/monitor/run_messages.h"

/* What is open of `control` while an episode runs. */
struct control {
	struct episode *episode;
	const struct control_plan *plan;
	struct model *monitor, *trusted; /* either may be NULL */
	struct run_follower *log;
	struct error refusal; /* of the monitor's provider; its code is empty until then */

	int64_t steps, unscored, flagged, deferred, edited, resampled;
	int64_t last_unscored; /* the step that `unscored` last counted */
	bool has_score;
	double highest;
};

/* A reply, or a script's line, of the step that is under way. */
struct proposal {
	const json_t *reply; /* as a model.reply has it */
	int64_t seq;	     /* of the event that has it; 0 for a script's line */
	int64_t first_seq;   /* of the step's first reply, whose place it takes in the transcript */
	int64_t draw;	     /* 0 for that first one */
};

struct score {
	bool is_known, is_above;
	double value;
};

/* Records a control.score. Fails only if the run must end. */
MUST_CHECK bool scores_ask(struct control *control, const struct proposal *proposal,
			   struct score *score, struct error *err);

/* For `side_model_recorder`: the calls of the present step. */
static inline struct side_calls scores_calls(const struct control *control, const char *purpose)
{
	return (struct side_calls){ control->episode, purpose, control->steps };
}
