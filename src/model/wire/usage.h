/* The counts of tokens in a reply. Every value may be NULL, or of any type. */
#pragma once

#include "model/conversation/conversation.h"

/* One count, or 0 if it is absent or absurd. */
int64_t usage_count(const json_t *usage, const char *key);

/* Reads the two totals, and the details of the input if `details_key` names them. */
struct reply_usage usage_read(const json_t *usage, const char *input_key, const char *output_key,
			      const char *details_key);
