/*
 * What a tool's schema says of one part of its arguments.
 *
 * Trusts:   the schema, which has passed `schema_check`.
 * Promises: it errs on the wide side, so any value that fits the schema fits the shape.
 */
#pragma once

#include "base/json.h"

enum {
	SHAPE_NULL = 1,
	SHAPE_BOOLEAN = 2,
	SHAPE_INTEGER = 4,
	SHAPE_FRACTION = 8,
	SHAPE_STRING = 16,
	SHAPE_ARRAY = 32,
	SHAPE_OBJECT = 64,
	SHAPE_NUMBER = SHAPE_INTEGER | SHAPE_FRACTION,
	SHAPE_ANY = 127,
};

struct schema_shape {
	unsigned types; /* 0 if nothing may be there */
	/*
	 * The schema names each step of the path, or leaves that part free. A key that is missing
	 * from `properties` is not declared, even where nothing forbids it.
	 */
	bool declared;
	json_t *members; /* a mapping, whose keys are those that the schema names there */
	json_t *choices; /* a list of all the values allowed, or NULL if they are not listed */
};

/* `path` is as for `value_at`, and "*" stands for any item of a list. */
struct schema_shape shape_at(json_t *schema, const char *path);

/* Only its `types`, for a series of paths with one limit on their work. `*spent` starts at 0. */
unsigned shape_types_at(json_t *schema, const char *path, size_t *spent);

static inline void drop_schema_shape(struct schema_shape *shape)
{
	json_decref(shape->members);
	json_decref(shape->choices);
}

unsigned shape_type_of(const json_t *value);

/* The types that this one schema's `type` and `nullable` allow. */
unsigned shape_types_named(const json_t *schema);

/* What a `$ref` such as "#/$defs/Payee" points at in `root`. Borrowed; NULL if nothing. */
json_t *shape_follow(json_t *root, const char *reference);
