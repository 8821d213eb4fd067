#include "base/clock.h"

#include <stdio.h>
#include <time.h>

static int64_t read_us(clockid_t clock)
{
	struct timespec now;

	(void)clock_gettime(clock, &now);
	return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_now_ms(void)
{
	return clock_now_us() / 1000;
}

int64_t clock_now_us(void)
{
	return read_us(CLOCK_MONOTONIC);
}

int64_t clock_utc_us(void)
{
	return read_us(CLOCK_REALTIME);
}

struct timestamp clock_timestamp(void)
{
	int64_t utc_us = clock_utc_us();
	struct timestamp out;
	time_t seconds = (time_t)(utc_us / 1000000);
	struct tm parts = { 0 };

	(void)gmtime_r(&seconds, &parts);
	size_t length = strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%S", &parts);
	(void)snprintf(out.text + length, sizeof(out.text) - length, ".%06dZ",
		       (int)(utc_us % 1000000));
	return out;
}
