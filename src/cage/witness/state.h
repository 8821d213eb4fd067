/* What the witnesses of all boundaries keep, shared by this folder and by theirs. */
#pragma once

#include <sys/stat.h>

#include "cage/handle.h"

struct watched {
	char *path;
	int fd; /* keeps its inode number from being used again */
	struct stat status;
	size_t *openers; /* the lineages that have opened it */
	size_t opener_count;

	/* Under gVisor only. */
	struct timespec quiet_ctime; /* as it was when no process last ran */
	bool is_in_doubt;	     /* a read may have left no trace; this has been reported */
};

struct origin {
	size_t lineage;
	int pid; /* as the jail sees it */
};

struct witness {
	struct jail *jail;
	enum jail_witness_level level;
	struct watch *syscall_watch, *resolver_watch;
	struct watched *watched;
	size_t watched_count;
	dev_t workspace_device;
	char *workspace_path;	     /* as /proc names it to us; NULL below JAIL_WITNESS_FILES */
	struct origin resolver_user; /* who last addressed the resolver */
	char *last_lookup;
	const void
		*starting; /* the boundary's record of the exec being reported, for jail_relabel */
};
