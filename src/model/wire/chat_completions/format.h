/* What the files of this format give to its row. */
#pragma once

#include "model/wire/fold.h"
#include "model/wire/shape.h"

extern const struct shape chat_completions_allowed[];

void chat_completions_fold(struct fold *fold, json_t *event);
json_t *chat_completions_unfold(struct fold *fold);
void chat_completions_write_events(json_t *whole, bool hide_usage, json_t *events);
json_t *chat_completions_write_idle(const char *model, size_t number);
