/*
 * Running the gates, and what is made of the result.
 *
 * Runs in:  `agent-cage gates`, and a broker that has no passing evidence yet.
 * Promises: the gates work in a temporary folder, which is removed, and never in the user's runs
 *           folder. The user's kill switch and signals stop them. The caller's process is left as
 *           it was, but for what a sentinel does to its signals.
 */
#pragma once

#include "base/hash.h"
#include "base/json.h"
#include "gates/codes.h"
#include "gates/gate.h"

struct gates_request {
	const char *runs; /* whose kill switch to obey */
	struct gate_target target;
	const struct gate *const *only; /* ends with NULL; NULL for all */
	bool needs_jail; /* fail at once, with the jail's error, if none can be set up */
};

/* Gives the content of gates.json. Fails only if the gates were stopped or could not be started. */
MUST_CHECK bool gates_run(const struct gates_request *request, json_t **evidence,
			  struct error *err);

/* Sets `host`, `build`, `kernel` and `boundary`, as gates.json has them. */
void gates_describe_machine(enum jail_boundary boundary, json_t *object);

/* report.c */

/* Whether every gate that was run is TESTED_PASS. If not, fills `err` with `code` and the first. */
MUST_CHECK bool gates_passed(const json_t *evidence, struct error_code code, struct error *err);

/* The bytes of gates.json. Their SHA-256 is the digest that a run records. */
void gates_serialise(const json_t *evidence, struct buffer *out);

/* The table of gates against modes, then the checks that did not pass. */
void gates_summarise(const json_t *evidence, struct buffer *out);

/* Writes gates.json and report.md into a new folder under `parent`. The caller owns `folder`. */
MUST_CHECK bool gates_write(const json_t *evidence, const char *parent, char **folder,
			    struct error *err);
