/* What the files of this format give to its row. */
#pragma once

#include "model/wire/fold.h"
#include "model/wire/shape.h"

extern const struct shape responses_allowed[];

void responses_fold(struct fold *fold, json_t *event);
json_t *responses_unfold(struct fold *fold);
void responses_write_events(json_t *whole, bool hide_usage, json_t *events);
