/*
 * Moving members between a wire object and a typed one. A reader copies the object and takes out
 * each member that has the expected type. What stays is the `rest`, which the writer starts from.
 *
 * Every value may be NULL, or of any type.
 */
#pragma once

#include "base/json.h"

/* Of a name or an id that every provider takes. */
#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

/* Appends the value if it is a string: all of it, though it may hold NUL. */
void add_whole_string(struct buffer *out, const json_t *value);

bool has_type(const json_t *object, const char *type);

/* A new object with the same members, or with none. */
json_t *members_copy(json_t *object);

/* These remove the member, and the caller owns it. NULL if it is absent, or is no string. */
json_t *member_take(json_t *rest, const char *key);
json_t *member_take_string(json_t *rest, const char *key);

/* As a C string, and "" if there is none. It stays in `rest` unless the result is exact. */
char *member_take_name(json_t *rest, const char *key);
/* The reverse. It sets nothing for NULL or "", or over a text that stayed. */
void member_put_name(json_t *object, const char *key, const char *name);

/* Sets each member of `defaults` that is absent or null, and takes ownership of them. */
void members_fill(json_t *object, json_t *defaults);

/* The member, borrowed. It is made anew unless it already has that type. */
json_t *member_object(json_t *object, const char *key);
/* Likewise. An empty list is made anew too, since it may belong to a `rest`. */
json_t *member_list(json_t *object, const char *key);

/* Replaces the member, if it is an object, by a copy that may be changed. Borrowed, or NULL. */
json_t *member_unshare(json_t *object, const char *key);
