/*
 * A run config: its keys, its paths and its limits. A config stays a JSON mapping from the file to
 * the record, so that flags and an experiment's factors can be laid over it.
 */
#pragma once

#include "base/keys.h"
#include "broker/codes.h"
#include "cage/jail.h"

extern const struct key config_keys[];

/* Loads and checks a file, and makes the paths in it lead from the current folder. */
MUST_CHECK bool config_load(struct document *document, const char *path, struct error *err);

/* For a checked config, or a piece of one, that was written in a file in `folder`. */
void config_rebase_paths(json_t *config, const char *folder);

/* Such a file has no folder of its own, so its paths lead from the current one. */
bool config_is_piped(const char *path);

/* Whether it names a foreign workload, by its command or by its preset. */
bool config_has_command(const json_t *config);

/* Removes the workload that the one in `over`, a piece of config, takes the place of. */
void config_make_way(json_t *config, const json_t *over);

struct limits {
	struct jail_limits jail;
	int64_t turns; /* 0 if the config sets none */
	int64_t command_ms;
	int64_t approval_ms; /* for all waits for a person; 0 if no guard can ask one */
	int64_t errands_ms;  /* the most that a world's steps and verifiers add to the wall time */
	size_t output_bytes;
};

struct limits config_limits(const json_t *config);

/* For the own clock of a jail that must last as long as the run: waits for a person included. */
static inline uint64_t limits_lifetime_ms(const struct limits *limits)
{
	return limits->jail.wall_time_ms + (uint64_t)(limits->approval_ms + limits->errands_ms);
}

/* The `limits` mapping that gives these limits. */
json_t *config_describe_limits(const struct limits *limits);
