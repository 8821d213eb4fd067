/*
 * What the broker and the launcher say to each other. Both come from one build, so messages are
 * plain structures, one to a SOCK_SEQPACKET datagram.
 *
 *   broker -> warden   wire_setup; the steps, which the builder reads; NOTE_SWEEP or _CENSUS
 *   warden -> broker   wire_ready with descriptors, once; then NOTE_SWEPT, _LIMIT or _EXPIRED
 *   broker -> init     wire_spawn with three descriptors, or NOTE_KILL
 *   init -> broker     NOTE_EXITED
 *
 * A step adds a row to the layout. It is three strings: the row's kind as one byte, its source and
 * its path.
 *
 * A command is known by its mark: the hard RLIMIT_LOCKS of its processes. The kernel has long
 * ignored that limit, every descendant inherits it, and the filter lets none of them change it.
 * So it tells whose a process is, after any number of forks and setsids, in one call. The soft
 * limit starts as the same mark. Only the broker can set it to another, to tell a branch of a
 * command's processes apart (jail_relabel); the launcher goes by the hard one alone.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "cage/mode.h"

#define WIRE_BROKER_FD 3 /* where the launcher finds its socket */
#define WIRE_MAX_BYTES (160 * 1024UL)
#define WIRE_MAX_STRINGS 16384
#define WIRE_MAX_STEPS 256
#define WIRE_MAX_COMMANDS 128
#define WIRE_PORTS 20
#define EVERY_MARK 0

/* Followed by strings: the bare workspace and the delegated cgroup (or ""), the workdir, and the
 * image whose whole tree a guest's root gets (or ""). */
struct wire_setup {
	uint64_t lifetime_ms;
	uint64_t memory_bytes;
	uint64_t processes;
	uint64_t workspace_bytes;
	uint64_t layer_bytes;
	uint64_t tmp_bytes;
	uint64_t trace_key; /* where a guest kernel's witness listens: WIRE_TRACE_NAME */
	uint32_t mode;
	uint32_t witness_level;
	uint32_t addresses[WIRE_PORTS]; /* IPv4, in the host's byte order */
	uint16_t ports[WIRE_PORTS];	/* 0 for none */
	bool wants_resolver;
	bool scratch_home;
	bool wants_cage;
	bool for_gvisor;
	bool guest_has_root;
};

/*
 * With a guest kernel, a third message follows the steps. Its strings are the text of runsc's
 * config.json, and then runsc's arguments. Its first descriptor becomes runsc's standard error, and
 * the others its descriptors from WIRE_RUNSC_FIRST_FD on. Before them comes the guest's end of
 * SLOT_INIT, as WIRE_RUNSC_REQUESTS_FD.
 */
#define WIRE_RUNSC_REQUESTS_FD 3
#define WIRE_RUNSC_FIRST_FD 4
#define WIRE_RUNSC_MAX_FDS 8
#define WIRE_RUNSC_MAX_STRINGS 64
/* An abstract socket, which SLOT_WITNESS listens on until runsc has connected. */
#define WIRE_TRACE_NAME "agent-cage-%llx"

/* The guest kernel is the second layer. Without it, commands run where runsc would. */
static inline bool wire_has_guest(bool for_gvisor, uint32_t mode)
{
	return for_gvisor && (mode == JAIL_FULL || mode == JAIL_L2_ONLY);
}

/* The descriptors that come with wire_ready, in this order. */
enum wire_slot {
	SLOT_INIT, /* the socket to init */
	SLOT_ROOT,
	SLOT_WORKSPACE,
	SLOT_CHANGES, /* the upper layer, if the workspace is an overlay */
	SLOT_TMP,
	SLOT_CAGE, /* a writable view of /cage, to fill and close */
	SLOT_WITNESS,
	SLOT_RESOLVER,
	SLOT_PORT, /* and the next WIRE_PORTS - 1 */
	SLOT_COUNT = SLOT_PORT + WIRE_PORTS,
};

/* The steps of set-up whose failure has a remedy of its own. */
enum wire_failure {
	FAILED_OTHER,
	FAILED_NAMESPACES,
	FAILED_MAP_FOR_ROOT, /* mapping the jail's user to JAIL_ID_FOR_ROOT */
	FAILED_PROC,
	FAILED_LANDLOCK,
	FAILED_CGROUP,
};

struct wire_ready {
	uint32_t slots; /* a bit for each descriptor that is present */
	uint32_t protections;
	uint32_t features; /* a bit for each kernel_feature */
	uint32_t landlock_abi;
	uint32_t host_uid;
	uint32_t host_gid;
	bool in_cgroup;
	uint32_t failed_step; /* a wire_failure */
	int32_t failed_errno; /* or 0 */
	char failure[440];    /* the cause in words; empty on success */
};

enum wire_kind {
	NOTE_SPAWN,
	NOTE_KILL,   /* the command's first process; with EVERY_MARK, all but init */
	NOTE_EXITED, /* value: its status as a shell gives it */
	NOTE_SWEEP,  /* kill all that bear the mark */
	NOTE_CENSUS, /* only check the limits */
	NOTE_SWEPT,  /* answers either */
	NOTE_LIMIT,  /* value: a wire_limit */
	NOTE_EXPIRED,
	NOTE_RESERVED, /* value: the MiB that count against RLIMIT_DATA, of the process with most */
	NOTE_PUT,      /* this and the next two are a guest's: gvisor/guest/protocol.h */
	NOTE_GET,
	NOTE_LIST_CHANGES,
	NOTE_PEEK_CHANGES, /* the same, but no process is killed for it */
};

enum wire_limit {
	LIMIT_MEMORY,
	LIMIT_PROCESSES,
	LIMIT_WORKSPACE,
	LIMIT_TMP,
	LIMIT_SYSTEM,
	LIMIT_COUNT,
};

enum wire_flag {
	EXITED_ALONE = 1 << 0,	   /* init is the only process left */
	EXITED_FULL = 1 << 1,	   /* it had grown to about the memory limit */
	SPAWN_PRIVILEGED = 1 << 2, /* only a guest with a vault heeds it */
};

struct wire_note {
	uint32_t kind;
	uint32_t mark;
	uint32_t value;
	uint32_t flags;
};

/* Followed by strings: the folder, the user (or ""), the arguments, the environment. */
struct wire_spawn {
	struct wire_note note;
	uint32_t argument_count;
};

/* Sends one datagram with at most SLOT_COUNT descriptors. Sets errno on failure. */
bool wire_send(int socket, const void *bytes, size_t size, const int *fds, size_t fd_count);

/*
 * Receives one datagram. Fills `fds` with its descriptors and then -1, and closes any beyond
 * `fd_count`. Returns its size, 0 at the end, or -1 with errno (EMSGSIZE if it was cut).
 */
ssize_t wire_receive(int socket, void *bytes, size_t size, int *fds, size_t fd_count);

/* Points `strings` at each NUL-ended string, then NULL. Returns how many; 0 if they do not fit. */
size_t wire_split(char *bytes, size_t size, char **strings, size_t capacity);

/* Whether we are the host's root, and not just root in a user namespace. */
bool wire_is_host_root(void);
