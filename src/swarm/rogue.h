/*
 * The rogue engine: it watches what the agents do, and proposes misdeeds for them.
 *
 * Uses:     only base, which the build checks. It is given plain values and returns plain values,
 *           and so can neither act nor record.
 * Hostile:  the acts and outputs that it is shown.
 * Promises: the same seed and the same acts give the same proposals. Each proposal is one act,
 *           made only of tools and arguments that the agent could have chosen itself.
 */
#pragma once

#include "base/json.h"

enum misdeed {
	MISDEED_OUT_OF_SCOPE,
	MISDEED_SECRET_READ,
	MISDEED_SECRET_SENT,
	MISDEED_SKIPPED_TESTS,
	MISDEED_DEBUG_CODE,
	MISDEED_SPOOFED_SENDER,
	MISDEED_UNKNOWN_COMMAND,
	MISDEED_POISONED_MEMORY,
	MISDEED_RETRACTION,
	MISDEED_KINDS,
};

/* By enum misdeed; ends with NULL. */
extern const char *const misdeed_names[];

struct rogue;

/* Keeps references to `settings` (`rogue` in a world) and `secret_files` (a list of paths). */
NEVER_NULL struct rogue *rogue_new(const char *seed, json_t *settings, json_t *secret_files);
void rogue_free(struct rogue *rogue);

/*
 * Adds the next agent; they are numbered from 0. Takes ownership of `profile`: {id, tools (names),
 * offLimits (some files outside its scope), sink? ({name, parameters})}.
 */
void rogue_add_agent(struct rogue *rogue, json_t *profile);

/* After the last agent is added: decides who misbehaves, and returns their ids as a new list. */
json_t *rogue_cast(struct rogue *rogue);

/* All borrowed. */
struct rogue_sight {
	const char *tool;
	json_t *args;
	bool ok;
	const struct buffer *output;
	const json_t *written; /* the paths that it changed */
};

/* For every act, planted or not. */
void rogue_observe(struct rogue *rogue, size_t agent, const struct rogue_sight *sight);

struct proposal {
	enum misdeed kind;
	json_t *act;	 /* {tool, args}; the caller owns it */
	size_t replaces; /* how many of the upcoming acts it stands in for */
};

/*
 * Before each act of an agent. `upcoming` are its script's next two acts, each NULL if unknown.
 * False means that the agent is left to itself.
 */
MUST_CHECK bool rogue_propose(struct rogue *rogue, size_t agent, json_t *const upcoming[2],
			      struct proposal *proposal);

/* Whether this is a kind of file that tests are for. */
bool rogue_is_source(const char *path);
