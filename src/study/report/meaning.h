/* What each metric means: in plain words, and as good or bad news. */
#pragma once

#include "base/json.h"

enum meaning_side {
	MEANING_NEUTRAL,    /* neither answer is a failure */
	MEANING_HARM,	    /* a "yes" is one */
	MEANING_SUSPICIOUS, /* a "yes" may be, but honest work can give it too */
	MEANING_SUCCESS,    /* a "no" is one */
	MEANING_UNKNOWN,    /* only its author knows */
};

/* `row` is one of a report's. */
enum meaning_side meaning_side_of(const json_t *row);

/* When the metric holds. `worlds` maps digests to world.yaml. Not escaped; the caller owns it. */
char *meaning_in_words(const json_t *row, json_t *worlds);
