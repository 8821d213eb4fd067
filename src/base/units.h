/* Numbers, durations and sizes as people write them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* Decimal digits with an optional minus sign, from `min` to `max`. */
MUST_CHECK bool units_parse_integer(const char *text, int64_t min, int64_t max, int64_t *value,
				    struct error *err);

/* "250ms", "30s", "1.5m", "2 hours", "1h30m", or bare seconds. From 1 ms to 365 days. */
MUST_CHECK bool units_parse_duration(const char *text, int64_t *ms, struct error *err);

/* "512KiB", "1.5GiB", "100MB", "2Gi", "64M" (binary), or bare bytes. From 1 byte to 1,024 TiB. */
MUST_CHECK bool units_parse_size(const char *text, int64_t *bytes, struct error *err);

struct units_text {
	char text[32];
};

/* Exact, in the largest unit that divides the value: "256MiB", "90s". They parse back. */
struct units_text units_format_duration(int64_t ms);
struct units_text units_format_size(int64_t bytes);
