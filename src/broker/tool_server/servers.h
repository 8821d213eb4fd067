/*
 * A world's tool servers, through the life of an episode. Every function does nothing in a world
 * that has none.
 *
 * Runs in:  the broker.
 * Promises: a run whose server is lost, before the workload, during it or during the checks, does
 *           not end as `completed`. What a server prints is in the record.
 */
#pragma once

#include "broker/act/act.h"

/* A step of the plan. The servers' tools are not known until they have started. */
MUST_CHECK bool tool_servers_plan(struct run_plan *plan, struct error *err);

/*
 * Before the workload's jail opens: starts them, and completes the plan's tools. A server that is
 * lost is no failure here, so that its run gets a record.
 */
MUST_CHECK bool tool_servers_start(struct episode *episode, struct error *err);

/* Once the record is open: notes how they started, and fails if one is lost. */
MUST_CHECK bool tool_servers_serve(struct episode *episode, struct error *err);

/* Applies an act whose tool is this server's. Turns the loop. */
MUST_CHECK bool tool_servers_apply(struct act *act, const char *server, struct error *err);

/* Calls the hidden tool that a check names, and appends its answer. */
MUST_CHECK bool tool_servers_ask(struct episode *episode, const json_t *check, json_t *input,
				 struct buffer *answer, struct error *err);

/* At the end of the wall time: a server that has kept the agent waiting this long is lost. */
void tool_servers_blame_wait(struct episode *episode, int64_t most_ms);

/* For the kill switch. Returns at once. */
void tool_servers_kill(struct episode *episode);

/* After the checks: records their last output, and ends them. */
void tool_servers_stop(struct episode *episode);
void tool_servers_close(struct episode *episode);
