/* Time: a monotonic clock for deadlines, and UTC for records. */
#pragma once

#include <stdint.h>

#define CLOCK_NEVER INT64_MAX

int64_t clock_now_ms(void);
int64_t clock_now_us(void);

/* Microseconds since 1970. */
int64_t clock_utc_us(void);

struct timestamp {
	char text[40];
};

/* RFC 3339, as in 2026-01-31T12:00:00.000000Z. */
struct timestamp clock_timestamp(void);
