/* For the two halves of the validator: schema.c walks a value, and schema_value.c tests one. */
#pragma once

#include "world/condition/pattern.h"

/* Shared by all of one validation. */
struct validation {
	json_t *root;
	struct patterns patterns;
	size_t steps; /* that are left; 0 once the verdict cannot be trusted */
	size_t depth;
	bool as_released; /* refuses in the words of release 0.1.0 */
};

/* A value, and the way to it. */
struct subject {
	struct validation *validation;
	json_t *value;
	const struct subject *holder; /* NULL for the arguments as a whole */
	const char *key;	      /* in a mapping; else NULL */
	size_t index;		      /* in a list */
	/* If anything asks: the keys, or the positions, that some schema has covered. */
	json_t *covered;
};

/* False when there are not that many left. */
bool subject_spend(const struct subject *subject, size_t steps);
/* The same for looking up `text`, which may be NULL. */
bool subject_spend_on(const struct subject *subject, const char *text);

bool subject_matches(const struct subject *subject, const char *pattern, const char *text,
		     size_t length);

/* In these, a NULL `err` asks only for the verdict. */

/* Says "'PATH' DEMAND DETAIL UNIT", and returns false. */
bool subject_refuse(const struct subject *subject, const char *demand, const json_t *detail,
		    const char *unit, struct error *err);

/* The keywords that hold no other schema: those that demand keys, and the rest. */
bool subject_fits_required(json_t *schema, const struct subject *subject, struct error *err);
bool subject_fits_plain(json_t *schema, const struct subject *subject, struct error *err);
