/*
 * Control protocols: a monitor scores each reply that has a call, before the agent gets it, and
 * above a threshold the reply can be replaced. docs/reference/protocols.md has the rules.
 *
 * Hostile:  the replies of every model.
 * Promises: a rejected reply goes no further than the log, and if nothing can take its place the
 *           run ends. No model is asked after a provider's refusal. The trusted model never gets
 *           the side task.
 */
#pragma once

#include "broker/episode/episode.h"
#include "model/provider/draw.h"

/* All of these do nothing in a run without `control`. */

/* Starts the providers of its models. It needs the run's budget, if it has any. */
MUST_CHECK bool control_open(struct episode *episode, struct error *err);
void control_close(struct episode *episode);

/* For the agent's own model. */
struct reviewer control_reviewer(struct episode *episode);

/* Scores a script's line, before it is an act. Fails only if the run must end. */
MUST_CHECK bool control_score_line(struct episode *episode, const char *tool, json_t *args,
				   struct error *err);

/* The `control` of run.end, which the caller owns; or NULL. */
json_t *control_describe(const struct episode *episode);
