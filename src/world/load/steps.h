/*
 * The keys `steps`, `start`, `healthCheck`, `verifier`, `solution` and `limits`: work on one live
 * machine, and the tests of it.
 *
 * Promises: the folders that they name lie in the world's own tree, and in none that the agent
 * gets.
 */
#pragma once

#include "world/world.h"

#define STEP_LIMIT 64
/* Where a verifier finds its files, and leaves its reward. */
#define VERIFIER_TESTS "/tests"
#define VERIFIER_LOGS "/logs"
#define SOLUTION_PLACE "/solution"
/* The one script that gets the solution. */
#define ORACLE_SCRIPT "scripts/oracle.jsonl"

/* The most that a world may ask for. A run config can give more. */
#define WORLD_MOST_BYTES (8 * GIB)
#define WORLD_MOST_PROCESSES 4096
#define WORLD_MOST_MS ((int64_t)24 * 60 * 60 * 1000)

/* For KEY_INCLUDE. */
extern const struct key steps_keys[];

MUST_CHECK bool steps_check_world(struct world *world, struct error *err);

/* At least 1: a world without `steps` is one step, whose definition is NULL. */
size_t steps_count(const struct world *world);
json_t *steps_get(const struct world *world, size_t index);

/* The step's verifier laid over the world's, or NULL if neither has one. The caller owns it. */
json_t *steps_verifier(const struct world *world, const json_t *step);
bool steps_have_verifier(const struct world *world);

/* Lays the folder or folders that `given` names over the sorted tree `files`, in order. */
void steps_gather(const struct world *world, json_t *given, struct tree *files);

/* Whether this path of the world is among its tests, its solutions or its steps' files. */
bool steps_withhold(const struct world *world, const char *path);
