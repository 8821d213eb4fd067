/*
 * The one way that anything is done in a world. Every act of every workload takes these steps:
 *
 * - act_propose: heed the kill switch; record; judge (tags, rules); decide (policy, guards).
 * - act_apply: hand it to what carries it out. It may then be pending, as several can be.
 * - act_settle: put the output through the defences; record the result; judge that.
 *
 * Hostile:  the tool's name and its arguments.
 * Promises: an act is in the log before it is applied, and one that cannot be recorded, is denied,
 *           or raises a halting tag, is not applied.
 */
#pragma once

#include "broker/act/form.h"

/* All borrowed. `granted` must last as long as the act. */
struct act_proposal {
	const char *tool;
	json_t *args;	       /* a mapping */
	bool malformed;	       /* the arguments did not parse: record the act, and fail it */
	const json_t *granted; /* a list that narrows the policy's tools for this act; or NULL */
	json_t *notes;	       /* further members of its event, such as callId; or NULL */
	enum act_via via;
	bool for_model;	 /* the result is for a model, which has not got it until it is sent */
	uint64_t parent; /* the seq of the act under which it happens, if the caller knows */

	/*
	 * For a request, which the caller applies: all of its arguments, where `args` may have only
	 * the start of a body. `notes` then says what it does.
	 */
	json_t *judged;
	struct secret_set secrets; /* of a request, all; of another act, any beyond its `args` */

	struct act_editor editor; /* for a request, and for VIA_MODEL */
};

/*
 * Fails, and gives no act, only if the episode has ended and nothing was recorded. An act that was
 * refused is `applied` already. The caller settles it either way, and then frees it. A foreign
 * agent that brings a call of its model's to our tools gets the act that is pending for it.
 *
 * It turns the loop while a guard decides, and may be called again from there for another act.
 */
MUST_CHECK bool act_propose(struct episode *episode, const struct act_proposal *proposal,
			    struct act **act, struct error *err);

/* The members that its act would have, owned by the caller. Nothing is recorded or judged. */
json_t *act_foresee(struct episode *episode, const struct act_proposal *proposal);

/* Does nothing to an act that was refused. */
void act_apply(struct act *act);

/*
 * For an act that is `applied`. Whatever went wrong with the act itself is in its result. This
 * fails only if the episode has ended, and the agent is then shown nothing.
 */
MUST_CHECK bool act_settle(struct act *act, struct error *err);

/* All three steps, turning the loop while the act is pending. Free *act even if it fails. */
MUST_CHECK bool act_perform(struct episode *episode, const struct act_proposal *proposal,
			    struct act **act, struct error *err);
