/*
 * Whose each process of the guest is, and which calls its threads are in. A process has its
 * parent's lineage from its birth, whatever it does to its session, its limits or its parent.
 */
#pragma once

#include "cage/gvisor/witness/state.h"

#define MAX_PROGRAM_BYTES 512

/* NULL if it is unknown. The next report, birth or death may move what this points to. */
struct process *process_find(const struct tracer *tracer, int id);

/* It must be unknown so far. With no room for it, it counts as lost, and this gives NULL. */
struct process *process_add(struct tracer *tracer, int id, size_t lineage);

/* A process is ours until it tells its mark. Anything reported of it goes to the latest command. */
struct caller caller_of(const struct tracer *tracer, const struct point *point);
void drop_caller(struct caller *caller);

point_fn see_birth, see_thread_end, see_mark;

/* NULL if the thread is in no such call. */
struct call *call_find(struct tracer *tracer, const struct point *point, unsigned kind);
/* The thread's call must have been ended. With no room for it, it counts as lost. */
void call_begin(struct tracer *tracer, const struct point *point, const struct caller *caller,
		unsigned kind);
void call_end(struct tracer *tracer, struct call *call);
/* The thread has gone on to something else. If it was in an open, that was lost. */
void call_leave(struct tracer *tracer, const struct point *point, const struct caller *caller);

void processes_free(struct tracer *tracer);
