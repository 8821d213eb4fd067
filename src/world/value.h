/* Small questions about JSON values that conditions, templates, schemas and tools all ask. */
#pragma once

#include "base/json.h"

/* Follows a path such as "payees.0.name". "" is the value itself. Borrowed; NULL if absent. */
json_t *value_at(json_t *value, const char *path);

/* Like `json_equal`, but 1 equals 1.0. NULL equals nothing. */
bool value_equal(json_t *a, json_t *b);
bool value_is_among(json_t *value, json_t *list);

/* A list's items, a mapping's keys, or a text's characters. */
size_t value_size(const json_t *value);

/* About the memory that it takes. */
size_t value_bytes(json_t *value);

/* Appends text as it is, a number as it was typed, null as nothing, and the rest as JSON. */
void value_add_text(struct buffer *out, const json_t *value);

#define VALUE_NAME_RULE "1 to 64 letters, digits, '_' or '-'"

/* Whether this can name a secret, slot, tool or check. */
bool value_is_name(const char *text);

/* "a, b, c", or "none", for messages. The caller owns the text. */
NEVER_NULL char *value_list_keys(json_t *object);
