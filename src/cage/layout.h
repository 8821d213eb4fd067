/*
 * What lies where in a jail, as one table. The launcher makes the mounts from it, and the Landlock
 * rules, and holds the kernel's list of mounts against it. The broker learns from it what to take
 * from the host, where an extra mount may go, and what to tell the agent.
 *
 * It is part of the launcher too, so it uses libc only.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define JAIL_WORKSPACE "/workspace" /* unless the spec has a `workdir` */
#define JAIL_WORKDIR_MAX 200
#define JAIL_HOME "/home/agent"
#define JAIL_TMP "/tmp"
#define JAIL_CAGE "/cage"
#define JAIL_VAULT "/dev/.vault" /* if the spec has one */
#define JAIL_PYTHON_SETTINGS "/etc/sitecustomize.py"
#define JAIL_SEARCH_PATH \
	"/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin:" JAIL_CAGE "/bin"

/* What runsc needs lies under /dev, of which the guest has its own. */
#define RUNSC_PROGRAM "/dev/gvisor/runsc"
#define RUNSC_GIFTS "/dev/gvisor/gifts" /* to the guest kernel: its first program, and an image */
#define RUNSC_GUEST_PROGRAM RUNSC_GIFTS "/init"
#define RUNSC_IMAGE RUNSC_GIFTS "/image"
#define RUNSC_STATE "/dev/gvisor/state" /* a small tmpfs of its own, which is the bundle too */
#define RUNSC_ROOT RUNSC_STATE "/root"	/* all that the guest kernel can reach; it holds: */
#define GUEST_SYSTEM "/system"		/* the jail's root, without /dev and /proc */
#define GUEST_GIFTS "/gifts"
#define RUNSC_HOST "/dev/gvisor/host" /* the host's root, in the mode `l2-only` alone */

#define JAIL_HOSTNAME "cage"
#define JAIL_RESOLVER "127.0.0.53"
#define JAIL_USER_ID 1000
#define JAIL_ID_FOR_ROOT 65534 /* on the host, when root starts the jail */

#define LAYOUT_MAX_ROWS 64

/* How a path comes to be. */
enum layout_kind {
	LAYOUT_ROOT = 1,  /* an empty tmpfs, which is read-only once the rest is in it */
	LAYOUT_FOLDER,	  /* an empty folder */
	LAYOUT_CAGE,	  /* a folder that the broker fills with the spec's `cage_files` */
	LAYOUT_WORKSPACE, /* a tmpfs within the limit `workspace`; commands start in it */
	LAYOUT_SCRATCH,	  /* a tmpfs within the limit `tmp` */
	LAYOUT_PROC,	  /* the jail's own processes */
	LAYOUT_TERMINALS, /* its own pseudo-terminals */
	LAYOUT_DEVICE,	  /* the host's device of that name */
	LAYOUT_TEXT,	  /* a file whose content is `source` */
	LAYOUT_SETTING,	  /* likewise, unless another row lies at, above or beneath it later on */
	LAYOUT_SYSTEM,	  /* the host's or the image's, if it has one: plan.c finds out */

	/* The broker's plan adds rows of these kinds only, so it can make nothing writable. */
	LAYOUT_LINK,  /* a link whose text is `source` */
	LAYOUT_MASK,  /* something empty, over what was there */
	LAYOUT_BIND,  /* `source`, a host path that holds no link, read-only */
	LAYOUT_LAYER, /* `source`, a host folder, under the workspace as an overlay's lower layer */
};

/* What a workload may do at and beneath a path, besides what the rows above that path allow. */
enum layout_access {
	ACCESS_NO_MORE,
	ACCESS_LIST,
	ACCESS_READ,
	ACCESS_RUN,    /* read and execute */
	ACCESS_DEVICE, /* read, write and control the devices that are there */
	ACCESS_OWN,    /* anything but making devices */
};

/* Where the operator's extra mounts may not go. */
enum layout_reserve {
	RESERVE_NOTHING,
	RESERVE_PATH, /* on this path, or above it */
	RESERVE_TREE, /* nor beneath it */
};

struct layout_row {
	const char *path;
	enum layout_kind kind;
	enum layout_access access;
	enum layout_reserve reserve;
	const char *source;
	mode_t mode;	      /* of a tmpfs */
	bool same_on_host;    /* so a probe with no root of its own gets this access there */
	bool if_scratch_home; /* the row is left out of other jails */
};

/* In the order in which they are made. */
extern const struct layout_row layout_rows[];
extern const size_t layout_row_count;

static inline bool layout_row_applies(const struct layout_row *row, bool scratch_home)
{
	return scratch_home || !row->if_scratch_home;
}

/* Whether one is the other or lies beneath it. Neither may end with '/'. */
static inline bool layout_paths_meet(const char *one, const char *other)
{
	while (*one && *one == *other) {
		one++;
		other++;
	}
	return (!*one || !*other) && (!*one || *one == '/') && (!*other || *other == '/');
}
