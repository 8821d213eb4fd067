/* What the files of this format give to its row. */
#pragma once

#include "model/wire/fold.h"
#include "model/wire/shape.h"

extern const struct shape messages_allowed[];

void messages_fold(struct fold *fold, json_t *event);
json_t *messages_unfold(struct fold *fold);
void messages_write_events(json_t *whole, bool hide_usage, json_t *events);
json_t *messages_write_idle(const char *model, size_t number);
