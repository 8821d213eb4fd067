/* What the files of this format give to its row. */
#pragma once

#include "model/wire/fold.h"
#include "model/wire/shape.h"

extern const struct shape responses_allowed[];

void responses_fold(struct fold *fold, json_t *event);
json_t *responses_unfold(struct fold *fold);
void responses_write_events(json_t *whole, bool hide_usage, json_t *events);
json_t *responses_write_idle(const char *model, size_t number);
void responses_follow_idle(json_t *events, size_t count);
void responses_write_failure(json_t *body, json_t *events);
