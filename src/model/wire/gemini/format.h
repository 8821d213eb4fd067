/* What the files of this format give to its row, and to each other. */
#pragma once

#include "model/conversation/message.h"
#include "model/wire/fold.h"
#include "model/wire/shape.h"

extern const struct shape gemini_allowed[];

/* One item of a history, which Google calls a content. */
struct message gemini_read_item(json_t *item);
void gemini_write_item(const struct message *message, json_t *items);
/* Appends the wire's parts for `parts` to a list. */
void gemini_write_parts(const struct parts *parts, json_t *list);

void gemini_fold(struct fold *fold, json_t *event);
json_t *gemini_unfold(struct fold *fold);
void gemini_write_events(json_t *whole, bool hide_usage, json_t *events);

/*
 * Renames members from snake_case to camelCase, but not inside the caller's own data. The server
 * reads both, and Google's Python SDK mixes them. A member that came in both keeps both.
 */
void gemini_respell(json_t *value);

/* JSON Schema for one of Google's subset of OpenAPI. The caller owns it. */
json_t *gemini_schema_read(json_t *schema);
