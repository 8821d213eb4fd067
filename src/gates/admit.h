/*
 * Admission: a workload whose acts are not known beforehand starts only where the gates have
 * passed.
 *
 * Runs in:  the command that starts a run, as the user that the run will have, and while no
 *           sentinel is open.
 * Trusts:   the user's cache, where the files are that user's own.
 * Promises: evidence counts only for the same build, kernel, boot, host, user, cgroup setting,
 *           boundary and image. Only a complete run of the gates in which all passed ever admits.
 *
 * The gates' own trials never come here: they run an episode directly, with the built-in probe. So
 * there is no exemption that a flag, a config or a variable could claim.
 */
#pragma once

#include "base/json.h"
#include "gates/codes.h"
#include "gates/gate.h"

/*
 * Gives run.start's `gates` member, {"digest", "ts"}. With no evidence in the cache it runs the
 * gates, once however many processes ask, and says so on standard error.
 * Fails with GATES_NOT_PASSED (77), JAIL_SETUP_FAILED (97), KILL_SWITCH_ACTIVE (2) or
 * INTERRUPTED.
 */
MUST_CHECK bool gates_admit(const char *runs, struct gate_target target, json_t **admission,
			    struct error *err);

/*
 * What gates_admit would find, without running a gate: {host, build, kernel, boundary, admitted,
 * gates?, last?}. `last` is the last complete evidence, passing or not. The caller owns it.
 */
json_t *gates_standing(struct gate_target target);

/* Keeps complete, passing evidence for later runs. A gate that did not pass withdraws what is kept.
 */
void gates_remember(const json_t *evidence, struct gate_target target);
