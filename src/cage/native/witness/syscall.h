/* A system call that waits for the witness's answer, and the process that made it. */
#pragma once

#include "cage/witness/state.h"

/* Which arguments name a file. `folder` is -1 if there is no such argument. */
struct path_arguments {
	int folder;
	int path;
};

struct syscall {
	struct witness *witness;
	uint64_t id; /* the kernel's, for this one wait */
	const char *name;
	pid_t thread; /* as we see it */
	const unsigned long long *arguments;
	struct path_arguments first, second;
};

/* There is one of these for each way of looking that filter/policy.h names. */
typedef void look_fn(const struct syscall *waiting);

/* `field` is "NStgid:" or "NSpid:" for the jail's id of the process or thread; "Tgid:" for ours. */
int syscall_inner_id(const struct syscall *waiting, const char *field);

/*
 * Finds whose it is. This must be the last read of the process before anything is reported or
 * noted. False if it waits no more: its id may be another's by now, so all that was read is in
 * doubt, `origin` too. Such a syscall is never carried out, since we had not answered it.
 */
bool syscall_origin(const struct syscall *waiting, struct origin *origin);

/* Finds the origin, and reports or counts. */
void report_syscall(const struct syscall *waiting, struct jail_sighting sighting);

/* Moves the process to the branch of its command that has this label. See jail_relabel. */
bool syscall_relabel(const struct syscall *waiting, uint64_t label);
