/*
 * One message from gVisor's trace points: a header of eight bytes, and then a protocol buffer. The
 * definitions are in gVisor's pkg/sentry/seccheck/points.
 *
 * Hostile:  every byte, since a workload may have broken into the kernel that sends them.
 * Promises: nothing is allocated, nothing nests deeper than once, and every span lies within the
 *           message. Fields and types that we do not know are passed over.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cage/witness/report.h"

/* The numbers are gVisor's. */
enum point_type {
	POINT_CLONED = 2,
	POINT_STARTED = 3, /* an exec that can no longer fail */
	POINT_THREAD_ENDED = 5,
	POINT_RAW = 6, /* a system call's number and registers */
	POINT_OPEN = 7,
	POINT_CLOSE = 8,
	POINT_CONNECT = 10,
	POINT_EXEC = 11,
	POINT_SOCKET = 12,
};

struct span {
	const uint8_t *bytes;
	size_t size;
};

/* What a message lacks is zero. */
struct point {
	enum point_type type;
	uint32_t dropped; /* how many the kernel has failed to send so far */
	uint64_t thread, process;
	uint64_t child; /* the process that a clone has made, or added a thread to */
	uint64_t number;
	uint64_t arguments[6];
	uint64_t fd, flags;
	bool has_returned;
	uint64_t result, failure; /* the second is an errno */
	struct span path, fd_path, cwd, address;
	struct span body; /* for point_arguments */
};

struct arguments {
	const char *argv[MAX_ARGUMENTS + 1];
	char text[MAX_ARGUMENT_BYTES];
	bool truncated;
};

/* False if it is malformed. */
bool point_read(const void *bytes, size_t size, struct point *point);

/* Of a POINT_STARTED or POINT_EXEC that point_read has accepted. */
void point_arguments(const struct point *point, struct arguments *arguments);

/* The caller frees it. NULL if it is longer than `max_bytes`. */
char *span_text(struct span span, size_t max_bytes);
