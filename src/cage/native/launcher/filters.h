/* The system call filters, which filter/generate.c compiles during the build. */
#pragma once

#include <linux/filter.h>

#define FILTER_COUNT 4

/*
 * Init runs under the filter too, and must still mark its commands. So that one call is allowed
 * with a key in a spare argument. These stand for its halves until init puts in random ones.
 */
#define FILTER_KEY_LOW 0x6b65794cU
#define FILTER_KEY_HIGH 0x6b657948U

/* By witness level. All allow and refuse the same calls; they differ in what they report. */
extern const struct sock_fprog filters[FILTER_COUNT];
