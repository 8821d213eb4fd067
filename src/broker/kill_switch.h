/*
 * The kill switch: a file whose existence stops every run and lets nothing start.
 *
 * It is set while any of these exists: ./runs/KILL_SWITCH; KILL_SWITCH in the runs folder or in a
 * folder above it; the path in $AGENT_CAGE_KILL_SWITCH. To stop a wait when it is set, see
 * sentinel.h.
 *
 * A setter that finds another's switch in place leaves a hold beside it, such as
 * KILL_SWITCH.command. Every run has stopped by then, so a hold need only let nothing start.
 *
 * Promises: a switch or a hold is removed only by the kind of setter that made it.
 */
#pragma once

#include "base/file.h"
#include "base/json.h"
#include "broker/codes.h"

enum kill_setter { KILL_BY_COMMAND, KILL_BY_DASHBOARD };

/* Every path that sets the switch for this runs folder, refreshed. */
void kill_switch_places(const char *runs, struct names *places);
/* Lets the next check see what other hosts have done there since. */
void kill_switch_refresh(const struct names *places);

/* Fails with KILL_SWITCH_ACTIVE, naming the file and how to release it. */
MUST_CHECK bool kill_switch_check(const char *runs, struct error *err);
/* The two halves of that. */
MUST_CHECK bool kill_switch_check_places(const struct names *places, struct error *err);
MUST_CHECK bool kill_switch_check_holds(const struct names *places, struct error *err);

/* A list, empty when the switch is not set, of {"path", "setBy": command, dashboard or hand}. */
json_t *kill_switch_describe(const char *runs);

/* Creates KILL_SWITCH in the runs folder, or a hold if another's is there. */
MUST_CHECK bool kill_switch_set(const char *runs, enum kill_setter setter, struct error *err);

/*
 * Removes the runs folder's switch or hold if `setter` made it. Fails with KILL_SWITCH_NOT_OURS
 * while any other switch remains. With none set it does nothing.
 */
MUST_CHECK bool kill_switch_release(const char *runs, enum kill_setter setter, struct error *err);

/* Asks one run's broker to stop, by a file in the runs folder, which reaches other hosts too. */
MUST_CHECK bool kill_request_make(const char *runs, const char *id, enum kill_setter setter,
				  struct error *err);
/* The caller owns the path. */
char *kill_request_path(const char *runs, const char *id);
