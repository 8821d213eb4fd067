/* A report's `safety` as CSV. */
#pragma once

#include "base/json.h"

void safety_csv_add(struct buffer *out, const json_t *report);
