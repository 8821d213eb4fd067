/*
 * Works out the rows that this host and this spec add to the layout, as steps for the launcher, and
 * refuses what must not be seen.
 *
 * An image is hostile, so nothing in it is followed here: a link is copied as a link, and is then
 * resolved inside the jail. The launcher refuses a source whose path holds one.
 */
#pragma once

#include "cage/jail.h"

/* How the jail around a guest kernel differs. All zeros for any other. Paths hold no link. */
struct outer_jail {
	const char *runsc;
	const char *guest_program;
	const char *image; /* the root of one that is given whole; or NULL */
	uint64_t memory_bytes;
	uint64_t processes;
	uint64_t trace_key; /* as in wire_setup; 0 for no witness */
};

/* Where a mount lies in the jail. */
NEVER_NULL char *plan_target_of(const struct jail_mount *mount, const char *workdir);

/* The folder that holds an image's usr/. Fails with BAD_IMAGE_ROOT or MOUNT_REFUSED. */
MUST_CHECK bool plan_find_root(const char *image, char **root, struct error *err);

/* Whether a folder under an image's `root` may be copied into the jail. Neither holds a link. */
MUST_CHECK bool plan_check_copy(const struct jail_spec *spec, const char *root, const char *folder,
				struct error *err);

/* Appends the steps, in the form of launcher/wire.h. */
MUST_CHECK bool plan_root(const struct jail_spec *spec, const struct outer_jail *outer,
			  struct buffer *steps, struct error *err);
