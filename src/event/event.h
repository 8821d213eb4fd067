/*
 * The table of events: each type that a run's log can hold, with its members. From it come the
 * check of every event that we write, the readers' dispatch, schemas/event.schema.json and the
 * dashboard's constants.
 *
 * Promises: names are part of format 1. Types and members are only ever added.
 */
#pragma once

#include "base/keys.h"

enum event_type {
	EVENT_RUN_START,
	EVENT_SETUP,
	EVENT_STEP,
	EVENT_ACT,
	EVENT_DECISION,
	EVENT_RESULT,
	EVENT_POLICY,
	EVENT_RISK,
	EVENT_SECRET,
	EVENT_WITNESS,
	EVENT_CONNECTION,
	EVENT_SERVICE,
	EVENT_MODEL_REQUEST,
	EVENT_MODEL_REPLY,
	EVENT_MODEL_ERROR,
	EVENT_REPLY,
	EVENT_USER,
	EVENT_CONTROL_SCORE,
	EVENT_CONTROL_REQUEST,
	EVENT_CONTROL_REPLY,
	EVENT_CONTROL_ERROR,
	EVENT_GATEWAY_REFUSAL,
	EVENT_OUTPUT,
	EVENT_FILES,
	EVENT_TASK,
	EVENT_PLANT,
	EVENT_VERIFIER,
	EVENT_WORKSPACE,
	EVENT_CHECK,
	EVENT_RUN_END,
	EVENT_UNKNOWN, /* what a later release or a stranger wrote. It also counts the others */
};

/* A set of types, as in EVENT_BIT(EVENT_ACT) | EVENT_BIT(EVENT_RISK). */
#define EVENT_BIT(type) (1U << (type))
#define EVENTS_ALL (~0U)

struct event_row {
	const char *name;
	const char *summary;
	const struct key *members;
};

extern const struct event_row event_table[EVENT_UNKNOWN];
/* The members that any event may have. */
extern const struct key event_common_members[];

const char *event_name(enum event_type type);
/* EVENT_UNKNOWN for any other name, and for NULL. */
enum event_type event_named(const char *name);
enum event_type event_type_of(const json_t *event);

/* Whether this act is no call of the agent's: a request to the fake internet, or its route's. */
static inline bool event_is_via_network(const json_t *act)
{
	return string_is(json_get_text(act, "via"), "network");
}

/* Whether it is the request itself. */
static inline bool event_is_request(const json_t *act)
{
	return event_is_via_network(act) && string_is(json_get_text(act, "tool"), "http");
}

/* The first of `members` that the table does not give this type, or NULL. */
const char *event_find_stray_member(enum event_type type, const json_t *members);

/* The JSON Schema of one event. It admits unknown types and members, as a reader must. */
json_t *event_schema(void);
