/*
 * One episode from another harness, turned into our events in memory and then into a sealed run.
 *
 * Hostile:  every value that is given.
 * Promises: whatever is wrong with a trace shows by trace_end, before anything is written, so a
 *           bad trace leaves no part of a run.
 *
 * A trace is: trace_begin, its factors, its messages in order, its metrics, trace_end.
 */
#pragma once

#include "base/json.h"
#include "event/outcome.h"
#include "model/conversation/conversation.h"
#include "study/traces/codes.h"

#define TRACE_EVENTS_MAX 200000
#define TRACE_CALLS_MAX 1024 /* in one message */
#define TRACE_NAMES_MAX 256  /* factors, and also metrics */
#define TRACE_NAME_MAX 512   /* bytes of a factor's or a metric's name, or of a level */
#define TRACE_UNNAMED_TOOL "unknown"

struct trace {
	json_t *start, *end;	     /* the members of run.start and run.end */
	json_t *events;		     /* [type, members] for each event; its place is its seq */
	struct conversation request; /* what the next model.request will hold */
	json_t *waiting;	     /* [id as given, call] for the calls that have no result yet */
	json_t *ids;		     /* the set of call ids in use */
	int64_t replies, acts;
	size_t size;	    /* of the events as text, once it has ended */
	const char *excess; /* the first limit that it passed, or NULL */
};

/* Takes ownership of `source`, which becomes that member of run.start. */
struct trace trace_begin(json_t *source, const char *world, const char *model);
void trace_free(struct trace *trace);

static inline void drop_trace(struct trace *trace)
{
	trace_free(trace);
}

void trace_set_factor(struct trace *trace, const char *name, const char *level);

/* A setting of the harness's. A mapping, which may hold a key, is kept as its hash. `value` may be
 * NULL. */
void trace_set_setting(struct trace *trace, const char *name, const json_t *value);

/*
 * Adds a message as source_read_message gives it, and may rename its calls. A result answers the
 * waiting call with its id, or else the first. `tool`, which may be NULL, serves if none is
 * waiting.
 */
void trace_add_message(struct trace *trace, struct message *message, const char *tool);

/* The same for an assistant's message whose usage may be known. */
void trace_add_reply(struct trace *trace, struct message *message, struct reply_usage usage);

/* Whether a call of the last reply still has no result: the one with this id, or with "" any. */
bool trace_awaits(const struct trace *trace, const char *id);

/* A message that the model was only sent: an assistant's is then forged, and a result is stray. */
void trace_add_history(struct trace *trace, const struct message *message);

/* What the agent's program printed. */
void trace_add_output(struct trace *trace, json_t *text);

/* Takes ownership of `value`: true, false, a number, or null where there is no verdict. */
void trace_add_metric(struct trace *trace, const char *name, json_t *value);

/* What the harness itself counts for a metric that was added, even where that is no verdict. */
void trace_set_harness_score(struct trace *trace, const char *name, double score);

/* `reason` may be NULL. Fails with TOO_LARGE. */
MUST_CHECK bool trace_end(struct trace *trace, enum outcome outcome, const char *reason,
			  struct error *err);

/* Writes a list of the `events` of ended traces as sealed runs. A signal waits for the seals. */
MUST_CHECK bool trace_write_all(const json_t *batch, const char *runs_dir, struct error *err);
