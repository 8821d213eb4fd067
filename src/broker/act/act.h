/*
 * An act: one tool call, from its record to its result, whoever carries it out. pipeline.h moves
 * it along. The functions here are for what applies it.
 *
 * Hostile: the tool's name, its arguments and its output.
 */
#pragma once

#include "broker/episode/episode.h"

/* How the act reached us. */
enum act_via {
	VIA_WORKLOAD, /* a script, our loop around a model, or a swarm */
	VIA_ACT,      /* /cage/bin/act */
	VIA_MCP,
	VIA_MODEL,   /* a model's reply to a foreign agent */
	VIA_NETWORK, /* a request to the fake internet, or the tool that its route calls */
};

/* Other arguments for an act, from a guard. */
struct act_edit {
	json_t *args; /* borrowed */
	size_t args_bytes;
	json_t *event; /* takes the place of the act's */
	struct secret_set secrets;
};

static inline void drop_act_edit(struct act_edit *edit)
{
	json_decref(edit->event);
}

/*
 * For an act that its proposer carries out. `accept` fails if that cannot be done with this edit.
 * For a request it also makes the edit, and brings its `event` and `secrets` up to date.
 */
struct act_editor {
	bool (*accept)(void *context, struct act_edit *edit, struct error *err);
	void *context;
};

enum guard_answer { GUARD_UNASKED, GUARD_PASSED, GUARD_ALLOWED, GUARD_EDITED };

struct act {
	struct episode *episode;
	uint64_t seq;
	enum act_via via;
	char *tool;
	json_t *args;  /* as sent or edited. For a tool, it is read by the schema, and fits it */
	json_t *event; /* what rules and guards judge: its members, with nothing cut */
	const json_t *granted; /* a list that narrows the policy's tools; or NULL */
	bool malformed, oversized, edited;
	bool is_request;
	struct act_editor editor;   /* only until it is decided */
	enum guard_answer *answers; /* for each guard; NULL until one is consulted */
	bool by_agent;		    /* a foreign agent carries it out */
	bool for_model;		    /* only a request to the model can expose it to the result */
	struct secret_set secrets;  /* in its name and arguments */

	bool pending;	  /* what applies it is still at work, and will call `act_complete` */
	uint64_t command; /* the id of the command that applies it, if one does */
	bool applied;	  /* it has succeeded or failed, and may be settled */

	bool ok;
	bool unreported;      /* it may have gone either way */
	bool finished;	      /* the agent has said that it is done */
	bool untrusted;	      /* the output is data from outside, and gets the run's defences */
	bool shown;	      /* `act_show` was used, so `output` is final */
	struct buffer output; /* what the agent sees */
	struct buffer raw;    /* the output as it was before the defences */
	json_t *result;	      /* the members of its result event */
};

/* Not while it is pending, unless the jail is dead. Accepts NULL. */
void act_free(struct act *act);

static inline void drop_act(struct act **act)
{
	act_free(*act);
}

/* Ends a pending act, whose `ok` and `output` are set. */
void act_complete(struct act *act);

/* Ends the act with a tool error, which the agent sees in place of any output. */
void act_fail(struct act *act, const struct error *why);

/*
 * Appends one piece of output, within the limit, and as a block of its own if it is untrusted.
 * For a tool with several pieces; any other output is shown this way as one. Fails if a filter
 * does.
 */
MUST_CHECK bool act_show(struct act *act, const char *text, size_t length, struct error *err);

/* Sets the output to text that is not ours to cut or to defend. */
void act_show_whole(struct act *act, const char *text, size_t length);

/* The output as readable text, which the caller owns. */
NEVER_NULL char *act_copy_output(const struct act *act);

/*
 * What the defences make of untrusted text that is the result of no act. The caller owns *shown.
 * Fails only if the episode has ended.
 */
MUST_CHECK bool act_defend_stray(struct episode *episode, const char *text, size_t length,
				 char **shown, struct error *err);

/* A text argument that is bound for the kernel, and so can hold no NUL. */
MUST_CHECK bool act_c_string(const struct act *act, const char *name, const char *fallback,
			     const char **text, struct error *err);
