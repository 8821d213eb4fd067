/*
 * JSON Schemas on their way from one format to another.
 *
 * Hostile:  the schemas. Their depth is bounded by the parser.
 */
#pragma once

#include "base/json.h"

/* Calls `visit` for the schema and each one within it, outermost first. It may change them. */
void schema_walk(json_t *schema, void (*visit)(json_t *schema, void *context), void *context);

/* Whether every object in it requires all of its properties and allows no others. */
bool schema_is_strict(json_t *schema);
