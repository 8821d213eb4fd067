/*
 * An evaluation harness on our standard input and output, as a workload
 * (docs/reference/harness.md). Its acts are jailed and recorded; the harness and its model are
 * neither, and run.start says so.
 *
 * Promises: a run is `completed` only if the harness has said so.
 */
#pragma once

#include "broker/episode/episode.h"
#include "broker/workload/harness/message.h"

extern const struct workload harness_workload;

/*
 * For a plan that has only its config: lays that over what `start` gives, and over the defaults of
 * a harness. With no world, the run gets an empty one.
 */
MUST_CHECK bool harness_configure(struct run_plan *plan, const struct harness_message *start,
				  struct error *err);

/* The last message, once the run is sealed. Takes ownership of `end`. */
void harness_say_ended(struct episode *episode, json_t *end);
