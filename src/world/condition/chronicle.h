/*
 * All of a run's acts and programs, for the checks that have `withActs`.
 *
 * Runs in:  the broker.
 * Hostile:  every act and command line.
 * Promises: it is whole or it is refused, so no check passes over an act that was not kept.
 */
#pragma once

#include "base/json.h"
#include "base/units.h"

#define CHRONICLE_SIZE_LIMIT (64 * MIB)

struct chronicle;

/* NULL if none of `checks` asks for one, which every function here accepts. */
struct chronicle *chronicle_new(json_t *checks);
void chronicle_free(struct chronicle *chronicle);

/* `members` are those of the act's event. A second call for one `seq` replaces them. */
void chronicle_add_act(struct chronicle *chronicle, uint64_t seq, json_t *members);
/* `ok` is true, false, or null if nobody has said how the act went. */
void chronicle_end_act(struct chronicle *chronicle, uint64_t seq, json_t *ok);
/* `seq` is 0 for a program that belongs to no act. */
void chronicle_add_program(struct chronicle *chronicle, uint64_t seq, const char *path,
			   const json_t *argv);

/* Adds `acts` and `programs` to a program's input. Fails with WORLD_FAILED past the limit. */
MUST_CHECK bool chronicle_describe(const struct chronicle *chronicle, json_t *input,
				   struct error *err);
