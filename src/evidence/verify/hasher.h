/*
 * The hash of a whole log, taken on a second core while the first follows its chain.
 *
 * Promises: the hash is that of the file's first `size` bytes, whether or not a child process
 *           could be had. None is left after hasher_finish.
 */
#pragma once

#include <sys/types.h>

#include "base/attributes.h"
#include "base/hash.h"

struct hasher {
	int fd; /* borrowed; its offset moves */
	uint64_t size;
	pid_t child; /* above 0 if there is one */
	int answer;
};

struct hasher hasher_start(int fd, uint64_t size);

/* Sets errno on failure. */
MUST_CHECK bool hasher_finish(struct hasher *hasher, struct hash *hash);
