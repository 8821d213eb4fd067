/* A kind of workload, as a row of hooks. Only `name` and `drive` are required. */
#pragma once

#include "cage/jail.h"

struct act;
struct act_proposal;
struct episode;
struct run_plan;
struct tool;

struct workload {
	const char *name;
	bool needs_gates;	 /* its acts are not known beforehand */
	unsigned lacks_defences; /* of enum defence: those that it cannot be given */
	bool lacks_side_task;	 /* it has no one system prompt that we could add to */
	bool takes_steps;	 /* `drive` can be called again, for the instance's next task */
	bool has_own_tools;  /* the agent is someone else's program, with tools that are not ours */
	bool sees_responses; /* unless it asks a model, what it fetches counts as shown to it */
	bool hears_user;     /* it can go on after a reply, with the answer of a world's user */
	uint64_t log_max_bytes;		 /* past this the run ends at a limit; 0 for none */
	const struct tool *const *tools; /* beyond the built-in ones; ends with NULL */

	/* Checks its own input. It may set `state`, and add to `spec`, `start` and the workspace.
	 */
	bool (*prepare)(struct run_plan *plan, struct error *err);
	/* Frees the plan's `state`, if there is one. */
	void (*release)(void *state);

	/* Just before the jail opens, for what needs the loop or the user's cache. */
	bool (*open)(struct episode *episode, struct error *err);
	/*
	 * Acts until it is done or the episode has ended. True means `completed`, unless the
	 * episode has an outcome already; otherwise `err` picks the outcome.
	 */
	bool (*drive)(struct episode *episode, struct error *err);
	/*
	 * For a call of one of our tools: the pending act that it carries out, which is now the
	 * caller's. Or else NULL, and it may set the seq of the new act's parent, if that is 0.
	 */
	struct act *(*match)(struct episode *episode, const struct act_proposal *proposal,
			     uint64_t *parent);
	/* Adds `act` and `launch` to the event of a sighting, where only the workload can tell. */
	void (*attribute)(struct episode *episode, const struct jail_sighting *sighting,
			  json_t *event);
	/* After an act is recorded, before it is applied. False refuses it with that tool error. */
	bool (*screen)(struct act *act, struct error *err);
	/* For JAIL_SAW_FILE sightings, which only the workload can judge. */
	void (*saw_file)(struct episode *episode, const struct jail_sighting *sighting);
	/* After the jail is dead and its changes are stored. `workspace` is NULL if it was lost. */
	bool (*conclude)(struct episode *episode, const struct tree *workspace, struct error *err);
	/*
	 * In a replay, which takes the place of `drive`: gets each event of the original in order,
	 * to restore what its acts need. For an act, `proposal` is about to be performed, and may
	 * be completed.
	 */
	bool (*reenact)(struct episode *episode, const json_t *event, struct act_proposal *proposal,
			struct error *err);
	/* Lets go of the episode's loop and budget. Called if there is a `state`, even if `open`
	 * was not. */
	void (*close)(struct episode *episode);
};
