/* The files of jail_watch, which are known by their inodes. */
#pragma once

#include "cage/witness/state.h"

/* Takes over `*fd`, the file that is open at `path`. Sets errno on failure. */
bool watched_add(struct witness *witness, const char *path, int *fd);

/* NULL if it is none of them. A callback may move what this points to. */
struct watched *watched_find(const struct witness *witness, const struct stat *status);

/* A lineage's first open of each file is reported even in a flood. */
void watched_report_open(struct witness *witness, struct watched *file, struct origin origin,
			 const char *program);

/* The second line of defence: finds by its access time a read whose open was not seen. */
void watched_report_missed_reads(struct witness *witness, size_t lineage);

static inline bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}
