/*
 * What the broker and the guest's first program say to each other, besides launcher/wire.h.
 *
 *   broker -> keeper   guest_setup, with a file of entries; then NOTE_SWEEP or _CENSUS, or an
 * errand keeper -> broker   wire_ready, once; then NOTE_SWEPT or _LIMIT broker <-> server  as with
 * the launcher's init
 *
 * An errand is NOTE_PUT, NOTE_GET or NOTE_LIST_CHANGES, followed by a path. It comes with a file of
 * entries to read or to fill, and a socket for one guest_outcome.
 *
 * A command's hard RLIMIT_RSS is GUEST_MARK_BASE plus its mark, and its RLIMIT_MEMLOCK as much
 * less. A filter keeps it from changing them, but under gVisor a tracer can get a call past a
 * filter. Even then it can only lower them, so it cannot take another's mark, and every sweep kills
 * it.
 */
#pragma once

#include "cage/native/launcher/wire.h"

/* In the keeper's own /dev, which no command sees. */
#define STAGE "/dev/stage"
#define STAGE_ROOT STAGE "/root" /* the workload's */

#define GUEST_KEEPER_FD WIRE_BROKER_FD
#define GUEST_REQUESTS_FD 4
#define GUEST_CARRIER_FD 5 /* carrier_protocol.h */

/* The guest's own processes run under this id. A workload has only those below it. */
#define GUEST_KEEPER_ID 4294967293U
#define GUEST_MARK_BASE (1ULL << 62)

/* A command's first process tells the witness its mark, as this harmless call's argument. */
#define GUEST_MARK_CALL SYS_getsid

#define GUEST_MOUNTS "/mounts" /* where runsc puts each, under its index */
#define GUEST_MAX_MOUNTS 80
#define GUEST_MAX_CHANGES 10000
#define GUEST_MAX_CHANGES_BYTES (4UL << 20)
#define GUEST_MAX_DEPTH 64

enum guest_mount { GUEST_READ_ONLY = 'r', GUEST_SCRATCH = 's', GUEST_WORKSPACE = 'w' };

/* Followed by strings: the workdir, the default user, then each mount as its kind and its path. */
struct guest_setup {
	uint64_t memory_bytes;
	uint64_t processes;
	uint64_t system_bytes;
	uint32_t has_root;
	uint32_t has_image;
	uint32_t has_vault;
	uint32_t has_network; /* GUEST_CARRIER_FD is given */
};

enum guest_entry_kind {
	ENTRY_END,
	ENTRY_FILE,
	ENTRY_FOLDER,
	ENTRY_LINK,
	ENTRY_OTHER,
	ENTRY_OWNER, /* to the guest only: sets the owner and mode of what is there, if anything */
};

enum guest_entry_flag {
	ENTRY_OWNED = 1 << 0,	/* to the guest: `uid` and `gid` count */
	ENTRY_IF_NEW = 1 << 1,	/* to the guest: what is there stays */
	ENTRY_APPENDS = 1 << 2, /* to the guest: to a file that is there */
	ENTRY_EXISTED = 1 << 3, /* among changes: it was there at the start */
	ENTRY_GONE = 1 << 4,	/* among changes: and is no longer */
	ENTRY_CUT = 1 << 5,	/* from the guest: some content, or at the end some entries, lack */
};

/* Followed by the path with its NUL, and by a file's bytes or a link's target. */
struct guest_entry {
	uint32_t kind;
	uint32_t flags;
	uint32_t mode;
	uint32_t uid, gid;
	uint32_t path_size;
	uint64_t content_size;
	uint64_t size; /* of the file itself */
};

struct guest_outcome {
	uint64_t filled_bytes;
	int32_t failed_errno; /* or 0 */
	char path[252];	      /* at which it failed */
};
