/*
 * The one way that anything is done in a world. Scripts, models, MCP clients and swarms all come
 * here, to the kill switch, the record, the tags and the policy, in that order.
 *
 * Hostile:  the tool's name and its arguments.
 * Promises: an act is in the log before it is applied, and one that cannot be recorded, is denied,
 *           or raises a halting tag, is not applied. Every recorded act gets a result.
 */
#pragma once

#include "broker/episode/episode.h"

/* Of an act's tool name and arguments as JSON. A larger act is recorded by its hash, and fails. */
#define ACT_SIZE_LIMIT (8 * MIB)

/* All borrowed. */
struct act {
	const char *tool;
	json_t *args;	       /* a mapping */
	bool malformed;	       /* the arguments did not parse: record the act, and fail it */
	const json_t *granted; /* a list that narrows the policy's tools for this act; or NULL */
	json_t *notes;	       /* further members of its event, such as callId; or NULL */
};

struct result {
	uint64_t act; /* its seq */
	bool ok;
	bool finished;	      /* the agent has said that it is done */
	struct buffer output; /* what the agent sees */
	json_t *event;	      /* the members of the "result" event */
};

/*
 * Whatever goes wrong with the act itself is in `result`. It fails only if the episode has ended,
 * before the act or during it, and the agent is then shown nothing. Free `result` either way.
 */
MUST_CHECK bool act_perform(struct episode *episode, const struct act *act, struct result *result,
			    struct error *err);

void result_free(struct result *result);

static inline void drop_result(struct result *result)
{
	result_free(result);
}
