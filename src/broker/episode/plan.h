/*
 * The plan of a run: all that is known before anything starts. prepare.h fills it in, and an
 * episode then only reads it, but for adding the tools that a world's servers list as they start.
 *
 * Trusts: the config, the world and the workload's row.
 */
#pragma once

#include <dirent.h>

#include "base/file.h"
#include "broker/episode/config.h"
#include "broker/workload/workload.h"
#include "model/defence/defence.h"
#include "model/settings.h"
#include "world/instance.h"

/* In a run: copies of the user's filter programs. */
#define FILTERS_FOLDER "filters"

struct run_ref;

struct run_plan {
	/* The caller fills these in. All but `config` are borrowed, and may be NULL. */
	json_t *config;		       /* checked; owned, and completed with the defaults */
	const struct document *source; /* the file that it came from, for messages */
	const char *runs;
	const struct workload *workload;
	const struct run_ref *original; /* in a replay */
	json_t *agents_read; /* shared by plans that are only checked: manifests, by folder */
	bool only_estimates; /* it will not run, so the models of `control` are taken for free */

	/* From `run_plan_prepare`. The caller may have loaded `world` before it. */
	struct world world;
	struct limits limits;
	json_t *own_limits; /* the config's, without a preset's or the world's; may be NULL */
	struct defences defences;
	bool defences_cover_all; /* the results of a foreign agent's own tools too */
	struct patterns guard_patterns;
	struct tree guard_files;   /* the programs among the guards, in order */
	struct names guard_images; /* for each of those a folder, or NULL */
	json_t *internet;	   /* from internet_merge; NULL for none */
	json_t *warnings;
	struct tree filters;		     /* the user's filter programs, in order */
	struct model_settings settings;	     /* `model` is NULL without one */
	struct control_plan *control;	     /* NULL without a protocol */
	bool has_user;			     /* who answers the agent's replies */
	struct model_settings user_settings; /* `model` is NULL unless one plays that user */
	char *seed;
	char *image;
	DIR *agent_files;	  /* held open, so that they are not replaced */
	struct buffer agent_path; /* what a preset adds to the end of PATH */
	json_t *tools;	 /* those that the policy grants: name to {name, description, parameters} */
	json_t *schemas; /* name to parameters, for those that it does not grant too */
	struct names env; /* NAME=VALUE for commands, then NULL */
	struct jail_spec spec;
	struct jail_mount *mounts;
	const char *hidden[2];
	json_t *start; /* the members of run.start that do not depend on the jail */

	/* The two things that a run goes on to change, which is why a plan runs only once. */
	struct instance *instance;
	void *state; /* the workload's own */
};

/* Takes ownership of `config`. */
void run_plan_init(struct run_plan *plan, json_t *config, const char *runs);
/* A zeroed plan may be freed. */
void run_plan_free(struct run_plan *plan);

static inline void drop_run_plan(struct run_plan *plan)
{
	run_plan_free(plan);
}

/* Whether the world or the config has a `setup`. */
bool run_plan_has_setup(const struct run_plan *plan);

/* Puts the file and line of `value`, a part of the config, before the message. */
void run_plan_locate(const struct run_plan *plan, const json_t *value, struct error *err);
#define run_plan_blame(plan, value, err) (run_plan_locate(plan, value, err), error_false())
