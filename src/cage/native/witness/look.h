/* The witness's parts: each looks at one kind of call. */
#pragma once

#include <sys/stat.h>

#include "cage/native/witness/witness.h"

struct watched {
	char *path;
	int fd; /* keeps its inode number from being used again */
	struct stat status;
	size_t *openers; /* the lineages that have opened it */
	size_t opener_count;
};

struct origin {
	size_t lineage;
	int pid; /* as the jail sees it */
};

struct witness {
	struct jail *jail;
	enum jail_witness_level level;
	struct watch *call_watch, *resolver_watch;
	struct watched *watched;
	size_t watched_count;
	dev_t workspace_device;
	char *workspace_path;
	struct origin resolver_user; /* who last addressed the resolver */
	char *last_lookup;
	const struct call *starting; /* the exec that is being reported, for jail_relabel */
};

/* Which of a call's arguments name a file. `folder` is -1 if the call has no such argument. */
struct path_arguments {
	int folder;
	int path;
};

/* A process that waits in a system call. */
struct call {
	struct witness *witness;
	uint64_t id; /* the kernel's, for this one wait */
	const char *name;
	pid_t thread; /* as we see it */
	const unsigned long long *arguments;
	struct path_arguments first, second;
};

/* witness.c */

/*
 * Finds whose the call is. It must be the last read of the process before anything is reported or
 * noted. False if the caller waits no more: its id may be another's by now, so all that was read is
 * void. Nothing is missed by that, since the kernel never carries out a call that was not answered.
 */
bool call_origin(const struct call *call, struct origin *origin);
/* `field` is "NStgid:" or "NSpid:" for the jail's id of the process or thread; "Tgid:" for ours. */
int call_inner_id(const struct call *call, const char *field);
/* Reports, or counts if there is a flood. */
void call_report(const struct call *call, struct jail_sighting sighting);
void witness_report(struct witness *witness, struct origin origin, struct jail_sighting sighting);
/* Whether to report one more of this kind. If not, it has been counted. */
bool witness_allows(struct witness *witness, size_t lineage, enum jail_sighting_kind kind);

/* peek.c */

/* Reads the caller's memory. Returns how many bytes could be had. */
size_t peek_bytes(const struct call *call, uint64_t address, void *bytes, size_t size);
/* Always ends `text` with NUL. False if the string is unreadable or does not fit. */
bool peek_string(const struct call *call, uint64_t address, char *text, size_t size);

/* Where a path leads for the caller. The descriptors are O_PATH, or -1. */
struct place {
	int file;
	int folder; /* if only the last name is missing, where it would be */
	char name[256];
	bool absent; /* as opposed to being out of our sight */
};

void drop_place(struct place *place);
struct place peek_place(const struct call *call, struct path_arguments where, const char *path,
			bool follow_last);
/* The path that a descriptor of ours has in the jail, or NULL. The caller owns it. */
char *peek_path_of(int fd);
/* The path that the caller's executable has in the jail, or NULL if it has none. Likewise owned. */
char *peek_program(const struct call *call);

/* One for each way of looking that filter/policy.h names. */
typedef void look_fn(const struct call *call);

/* paths.c */
look_fn look_exec, look_open, look_creat, look_change, look_make, look_remove, look_move;
void look_for_missed_reads(struct witness *witness, size_t lineage);

/* network.c */
look_fn look_connect, look_sendto, look_sendmsg, look_sendmmsg;
loop_fn look_at_lookups;
