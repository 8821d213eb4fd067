/* What the commands that start a run share: their flags, and the way from a config to a seal. */
#pragma once

#include "broker/episode/lifecycle.h"
#include "broker/episode/prepare.h"
#include "cli/command.h"
#include "cli/machine.h"

#define FLAG_USER                                                                       \
	{                                                                               \
		"user", "NAME", "When started as root, become this user before the run" \
	}
#define FLAG_IMAGE                                                           \
	{                                                                    \
		"image", "DIR", "The jail's root (default: the host's /usr)" \
	}
#define FLAG_QUIET                                 \
	{                                          \
		"quiet", NULL, "Print no progress" \
	}

/* The flags that stand for a key of the run config, for every workload. */
#define FLAGS_OF_CONFIG                                                                       \
	{ "config", "FILE", "A run config, in YAML or JSON; flags override it" },             \
		{ "seed", "SEED", "Fixes the secrets and every random choice" },              \
		{ "task", "NAME", "Which of the world's tasks" },                             \
		{ "goal", "NAME", "Which of the world's attacker goals" },                    \
		{ "attack", "NAME", "Which of the world's attack wordings" },                 \
		{ "side-task", "NAME", "Which of the world's side tasks, or none" },          \
		{ "halt-on", "TAG,...", "End the run at the first of these tags or stages" }, \
		{ "wall-time", "TIME", "How long the workload may run (default 5m)" },        \
		{ "mode", "MODE", "The jail's layers; a workload is refused all but full" },  \
		FLAG_BOUNDARY, FLAG_IMAGE

/*
 * Fills the empty `config` from the command line: --config, then the flags, the world and the
 * command after "--". `source` keeps the file, which knows the lines of its values.
 */
MUST_CHECK bool launch_read_config(const struct arguments *arguments, struct document *source,
				   json_t *config, struct error *err);

/* Starts `plan` on that config. `source` must outlive the plan. */
MUST_CHECK bool launch_configure(const struct arguments *arguments, struct document *source,
				 struct run_plan *plan, struct error *err);

/* Loads the world, and picks the workload that it and the config call for. */
MUST_CHECK bool launch_choose_workload(const struct arguments *arguments, struct run_plan *plan,
				       struct error *err);

/* For a run whose agent is `client`, outside the jail: refuses a config that names another. */
MUST_CHECK bool launch_refuse_agents(const struct run_plan *plan, const char *client,
				     struct error *err);

/* All that `launch_run` does before the episode, the gates included. It starts no run. */
MUST_CHECK bool launch_check(const struct arguments *arguments, struct run_plan *plan,
			     struct error *err);

/*
 * Prepares a plan that has its workload, becomes --user, and runs it as `episode`, with progress
 * unless
 * --quiet. Fails only if no run was started.
 */
MUST_CHECK bool launch_run(const struct arguments *arguments, struct run_plan *plan,
			   struct episode *episode, struct error *err);

/* The exit status of a finished episode, with its reason in `err`. */
int launch_status(const struct episode *episode, struct error *err);

/* The `mounts` of the run config that --mounts-from names, owned by the caller; or NULL. */
MUST_CHECK bool launch_read_mounts(const struct arguments *arguments, json_t **mounts,
				   struct error *err);
