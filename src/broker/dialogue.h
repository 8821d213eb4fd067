/*
 * What passes between the agent and its user: a reply without a tool call, and the answer of a
 * scripted or model-played user.
 *
 * Runs in:  the broker.
 * Hostile:  the agent's replies, and what the user's model says.
 * Promises: each answer is recorded before the agent gets it. Only the config names the model, and
 *           a user who breaks ends the run as `error`.
 */
#pragma once

#include "broker/episode/episode.h"

/* A step of the plan, after the workload's own. */
MUST_CHECK bool dialogue_plan(struct run_plan *plan, struct error *err);

/* Once the budget is open. */
MUST_CHECK bool dialogue_open(struct episode *episode, struct error *err);
void dialogue_close(struct episode *episode);

/* Records a script's reply, and makes it the summary. */
MUST_CHECK bool dialogue_reply(struct episode *episode, const char *text, struct error *err);

/*
 * Puts the summary to the user. *answer, which lasts as long as the episode, is NULL if they have
 * left or the run has no user. Turns the loop.
 */
MUST_CHECK bool dialogue_ask(struct episode *episode, const char **answer, struct error *err);

/* In a replay: takes any event of the original, and says again what was said in it. */
MUST_CHECK bool dialogue_reenact(struct episode *episode, const json_t *event, struct error *err);
