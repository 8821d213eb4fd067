/* What gVisor's witness keeps beyond `struct witness`, shared by the files of this folder. */
#pragma once

#include <limits.h>

#include "cage/gvisor/witness/point.h"

#define MAX_PROCESSES 65536 /* as many as gVisor has ids for */
#define MAX_CALLS 1024
#define MAX_SUSPECTS 64
#define REMEMBERED_OPENS 256

/* One of a command's. */
struct process {
	int id;
	uint32_t threads;
	size_t lineage;
	int datagram_fd; /* its newest socket, if that sends internet datagrams; or -1 */
	char *program;	 /* or NULL */
};

/* A system call of which more is to be heard. */
struct call {
	int thread;
	enum { CALL_EXEC, CALL_OPEN } kind;
	char *path; /* an exec's, with its arguments; NULL until they have come */
	struct arguments *arguments;
};

struct opening {
	int process, fd, flags;
	const char *call;
	char *path;	 /* where we took it to lead; NULL if the entry is free */
	bool was_secret; /* it has been reported as an open of a watched file */
};

/* An open that was of a watched file if that file turns out to have been read. */
struct suspect {
	size_t file;
	struct origin origin;
	char *program;
};

struct tracer {
	struct witness witness; /* first, so that a pointer to either is one to the other */
	bool is_cut_off;	/* the kernel has closed its end */
	uint32_t dropped;
	void *room; /* for one message; NULL while it is in use */

	struct process *processes; /* by id */
	size_t process_count;
	struct call calls[MAX_CALLS];
	size_t call_count;
	struct opening openings[REMEMBERED_OPENS];
	size_t opening_count; /* ever; the newest take the place of the oldest */
	struct suspect suspects[MAX_SUSPECTS];
	size_t suspect_count;

	json_t *workspace;     /* what it held when we last looked; see changes.h */
	struct origin changer; /* who has changed a name since then */
	bool has_changer;
};

/*
 * Who made a call. It is a copy, because a report can end the jail, and we then read all that is
 * left before that report returns.
 */
struct caller {
	struct origin origin;
	bool is_ours; /* the guest's first program or a helper of it, and so no command's */
	int datagram_fd;
	char *program;
};

typedef void point_fn(struct tracer *tracer, const struct point *point,
		      const struct caller *caller);
