/*
 * What a request asks besides its conversation, in the terms of no one format, and the names of
 * what a translation leaves out.
 *
 * Hostile:  the request.
 * Promises: a setting holds a value of its own type or none. What no reader takes out of a request,
 *           and what no writer takes out of the settings, is there to be named as dropped.
 *
 * A path is the names of nested members, with dots between them.
 */
#pragma once

#include "base/json.h"

enum setting {
	ASKED_CAP,
	ASKED_TEMPERATURE,
	ASKED_TOP_P,
	ASKED_TOP_K,
	ASKED_SEED,
	ASKED_FREQUENCY_PENALTY,
	ASKED_PRESENCE_PENALTY,
	ASKED_STOP,	     /* a list of texts */
	ASKED_THINKING,	     /* whether the model reasons */
	ASKED_EFFORT,	     /* none, minimal, low, medium, high, xhigh or max */
	ASKED_BUDGET,	     /* of tokens to reason with */
	ASKED_SUMMARY,	     /* whether the provider should show the reasoning */
	ASKED_CHOICE,	     /* auto, none or required */
	ASKED_CHOSEN,	     /* the list of the tools to choose among; for a writer, it has one */
	ASKED_PARALLEL,	     /* whether a reply may have several calls */
	ASKED_JSON,	     /* whether the reply must be JSON */
	ASKED_SCHEMA,	     /* of that JSON */
	ASKED_SCHEMA_NAME,   /* a label for it */
	ASKED_SCHEMA_STRICT, /* whether the provider must enforce it */
	ASKED_VERBOSITY,
	ASKED_CACHE_KEY,
	ASKED_COUNT,
};

/* Empty when zeroed. */
struct asked {
	json_t *values[ASKED_COUNT];
	const char *sources[ASKED_COUNT]; /* the path at which the workload had each */
	bool wants_reasoning;		  /* the client expects to find some in a reply */
	bool hides_usage;		  /* it expects no count of tokens in a stream */
};

/* Where a format keeps a setting as it is. A table of these ends with a zeroed row. */
struct setting_place {
	const char *path;
	enum setting setting;
};

/* Moves the members that have the right type out of `request`. The last row of a setting wins. */
void asked_read(struct asked *asked, const struct setting_place *places, json_t *request);
/* Moves the settings into `request`. The first row of a setting wins. */
void asked_write(struct asked *asked, const struct setting_place *places, json_t *request);

/* Takes ownership of `value`. False if it is NULL or has the wrong type. */
bool asked_set(struct asked *asked, enum setting setting, const char *source, json_t *value);
/* The caller owns it. NULL if it is not set. */
json_t *asked_take(struct asked *asked, enum setting setting);
/* For a setting that needs no member. */
void asked_forget(struct asked *asked, enum setting setting);
/* Gives up a setting, and names it in the set `dropped`. */
void asked_drop(struct asked *asked, enum setting setting, json_t *dropped);
bool asked_is(const struct asked *asked, enum setting setting, const char *text);

/* Keeps the first texts of ASKED_STOP. */
void asked_limit_stops(struct asked *asked, size_t max, json_t *dropped);
/* Takes the effort, or else the one that the budget amounts to. NULL if there is neither. */
const char *asked_take_effort(struct asked *asked, json_t *dropped);
/* Takes the budget, or else the one that the effort amounts to. Below 0 if there is neither. */
int64_t asked_take_budget(struct asked *asked, json_t *dropped);

void drop_asked(struct asked *asked);

/* Borrowed, or NULL. */
json_t *path_get(json_t *object, const char *path);
/* The caller owns it. NULL if it is absent. */
json_t *path_take(json_t *object, const char *path);
void path_remove(json_t *object, const char *path);
/* Takes ownership of `value`, and makes the objects on the way. NULL sets nothing. */
void path_put(json_t *object, const char *path, json_t *value);

/* Adds "OWNER.NAME", or the name alone if `owner` is NULL. The set's size is bounded. */
void dropped_add(json_t *dropped, const char *owner, const char *name);
/* The names in order, as a list that the caller owns. */
json_t *dropped_list(json_t *dropped);
/* Adds each member of `object` that says something, but for the paths in the list `silent`. */
void dropped_add_members(json_t *dropped, const char *owner, json_t *object,
			 const char *const *silent);
