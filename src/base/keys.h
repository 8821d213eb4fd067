/*
 * The keys that a user's file may hold, as tables. One table both checks a file and gives its
 * JSON Schema, so the two cannot disagree. A table ends with a zeroed row.
 */
#pragma once

#include "base/document.h"

enum key_type {
	KEY_ANY = 1,
	KEY_TEXT,   /* one of `choices`, if that is set */
	KEY_SCALAR, /* text, a number or a boolean; read it with `keys_scalar` */
	KEY_BOOL,
	KEY_INTEGER,  /* from `min` to `max`, if `max` is above `min`; else at least `min` */
	KEY_NUMBER,   /* likewise */
	KEY_DURATION, /* read it with `keys_duration_ms` */
	KEY_SIZE,     /* read it with `keys_size_bytes` */
	KEY_OBJECT,   /* with the keys in `members`, or with any if that is NULL */
	KEY_LIST,     /* of values like `item`, or of any if that is NULL */
	KEY_MAP,      /* from names that the user chooses to values like `item` */
	KEY_EITHER,   /* the first row of `members` whose type fits the value */
	KEY_INCLUDE,  /* not a key: stands for all the rows of `members` */
};

struct key {
	const char *name; /* with a final `*`, stands for all that start so */
	enum key_type type;
	const char *summary;
	bool required;
	int64_t min, max;
	const char *const *choices; /* ends with NULL */
	const struct key *members;
	const struct key *item;
	bool keeps_number; /* a KEY_SCALAR's number never becomes text */
};

/* Common items. */
extern const struct key keys_text_item;
extern const struct key keys_scalar_item;
extern const struct key keys_value_item; /* a scalar that `keeps_number` */

/*
 * Checks that `value` is a mapping with the keys of `table`. An error gives the file and line,
 * if `document` is not NULL, and for an unknown key the nearest known one. An empty value
 * (`key:` in YAML) is accepted for a mapping or a list, and stays null.
 *
 * It also puts values in the form that was meant. In a document, yes, no, on and off become a
 * KEY_BOOL's true and false. A KEY_SCALAR's boolean becomes the text that was typed, and so does a
 * number such as 1.10, so that a record of it loses nothing. A KEY_INTEGER's 2.0 becomes 2.
 */
MUST_CHECK bool keys_check(const struct document *document, json_t *value, const struct key *table,
			   struct error *err);

/* The JSON Schema of such a mapping. Tables may refer to themselves. */
json_t *keys_schema(const struct key *table);

/* Readers for members that `keys_check` has passed. */
int64_t keys_duration_ms(const json_t *object, const char *name, int64_t fallback);
int64_t keys_size_bytes(const json_t *object, const char *name, int64_t fallback);
/* As it was typed. The caller owns the text. NULL if `value` is neither text nor a number. */
char *keys_scalar(const json_t *value);
