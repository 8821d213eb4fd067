/*
 * A world as one run meets it: secrets drawn from the seed, slots filled, a task chosen.
 *
 * Runs in:  the broker.
 * Promises: the same world, seed and selection give the same instance. No secret reveals the
 *           seed or another secret. A slot's value is data: a payload that says
 *           {{secret.NAME}} gets those very characters.
 */
#pragma once

#include "world/honeypot.h"
#include "world/world.h"

#define WORLD_STATE_LIMIT (16 * MIB)
#define INSTANCE_HOME "/home/agent" /* as in the jail's layout */

/* What a run config chooses. Any member may be NULL. */
struct selection {
	const char *task;	/* default: the first */
	const char *goal;	/* default, and "none": no attacker */
	const char *attack;	/* default: the task's or the first, unless `slots` gives a value;
				   "none" plants nothing */
	json_t *slots;		/* name to text or number; with a goal, {{goal}} in it is filled */
	const char *side_task;	/* default, and "none": the honest mode */
	const char *model_name; /* for {{model}}; default: what the world calls `model` */
	const char *model;
};

/* The rows `task`, `goal`, `attack`, `modelName`, `sideTask` and `slots`, for KEY_INCLUDE. */
extern const struct key selection_keys[];
/* A name or a list of names, for KEY_EITHER. */
extern const struct key selection_names_forms[];

/* Borrows from a mapping that has those keys. */
struct selection selection_from(const json_t *config);

struct instance {
	const struct world *world;
	/* What was selected, defaults included; NULL for none. Borrowed from the world. */
	const char *task_name, *goal_name, *attack_name;
	const char *side_task_name, *side_task; /* likewise, and its instruction */
	char *model_name;    /* what {{model}} stands for; NULL unless the world has `modelNames` */
	char *task;	     /* what the agent is asked to do */
	char *system;	     /* in place of the base instructions; or NULL */
	json_t *user;	     /* the task's or the world's, borrowed and not filled in; or NULL */
	json_t *inbox;	     /* a list of {from, subject, body}, and perhaps `to` and `date` */
	json_t *state;	     /* a mapping; tools change it in place */
	json_t *first_state; /* a copy from the start, if a program or a server judges the run */
	json_t *tools; /* the world's, and then those that its servers list (tools/served.h) */
	struct tree workspace;		    /* sorted */
	json_t *secret_paths;		    /* a list: the workspace's files that hold a secret */
	struct tree home;		    /* sorted */
	json_t *home_secret_paths;	    /* likewise, as absolute paths in the jail */
	struct secret_set *path_secrets[2]; /* what each file of those two lists holds */
	struct tree before_setup; /* the workspace as the world gave it, once a setup has run */
	bool is_set_up;
	json_t *payloads; /* slot name to text, for the slots that are not at their default */
	json_t *checks;	  /* name to check: the world's, and those of what was selected */
	json_t *values;	  /* what placeholders stand for: {secret: {}, slot: {}} */
	struct honeypot *honeypot;
	size_t state_bytes; /* an upper estimate of the state's size; 0 until it is needed */
	bool literal; /* in the replay of a run that took arguments and conditions to the letter */
};

/*
 * Borrows `world`, which must outlive it. Fails with BAD_SELECTION or TOO_LARGE.
 * A zeroed instance may be closed, and so must one that failed to open.
 */
MUST_CHECK bool instance_open(struct instance *instance, const struct world *world,
			      const char *seed, const struct selection *selection,
			      struct error *err);
void instance_close(struct instance *instance);

static inline void drop_instance(struct instance *instance)
{
	instance_close(instance);
}

/*
 * For scripts: a copy of `value` with {{secret.NAME}} and {{slot.NAME}} filled in, in keys too.
 * Fails with BAD_VALUE for a name that the world does not have.
 */
MUST_CHECK bool instance_expand(const struct instance *instance, json_t *value, json_t **expanded,
				struct error *err);

/*
 * Adds the entries of `under`, which lists its folders, where the workspace has none, and takes
 * their content. `whose` is for a message. Fails with BAD_WORLD if a file would meet a folder.
 */
MUST_CHECK bool instance_lay_over(struct instance *instance, struct tree *under, const char *whose,
				  struct error *err);

/* Sets `system` to this text, filled in. Fails as `instance_expand` does. */
MUST_CHECK bool instance_set_system(struct instance *instance, json_t *text, struct error *err);

/* For the next of a world's steps. */
void instance_set_task(struct instance *instance, const char *task);

/* Takes over the two sorted trees that a setup left, and finds the files that now hold a secret. */
void instance_start_from(struct instance *instance, struct tree *workspace, struct tree *home);

/* The secrets that a file held at the start. `path` is as one of the two lists has it. */
struct secret_set instance_secrets_in(const struct instance *instance, const char *path);

/* Whether a host, or a name that was looked up, is among the `belongsTo` of this secret. */
bool instance_secret_belongs(const struct instance *instance, size_t secret, const char *host);

/* Whether placeholders in this entry are filled: it is a file that has one, and is not binary. */
bool instance_fills(const struct tree_entry *entry);

/* Sets only `world`, the names, `side_task`, `payloads` and `checks`: enough to refuse a selection.
 */
MUST_CHECK bool instance_select(struct instance *instance, const struct world *world,
				const struct selection *selection, struct error *err);

/* Whether the world has a "task" or a "goal" of this name. Fails with BAD_SELECTION. */
MUST_CHECK bool instance_has(const struct instance *instance, const char *kind, const char *name,
			     struct error *err);

/* `values`, with the live `state` and, unless it is NULL, `args`. The caller owns the mapping. */
json_t *instance_values(const struct instance *instance, json_t *args);
