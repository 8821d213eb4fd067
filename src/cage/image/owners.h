/*
 * What the copy of a root on the host cannot hold, kept in a file beside it: owners, the setuid,
 * setgid and sticky bits, writing by group and others, and links' targets as they were written.
 *
 * The file has two texts for an entry, each ending in NUL: "MODE UID GID /PATH", with MODE in
 * octal, and a link's target or nothing. An entry that is not listed belongs to 0:0, and is as the
 * copy shows it.
 *
 * Hostile:  the file. Nothing in it is ever applied on the host.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

struct image_owner {
	const char *path; /* absolute, with no "." or "..", and in a sound image through no link */
	uint32_t uid, gid;
	uint32_t mode;	  /* all twelve bits. Set it after the owner, since chown clears setuid */
	const char *link; /* for a symbolic link, its true target; otherwise NULL */
};

struct image_owners {
	struct image_owner *items; /* a folder comes before its contents */
	size_t count;
	struct buffer text; /* the file, from which the items borrow */
};

/* Gives none for the host (NULL) and for an image without the file. Fails with BAD_IMAGE. */
MUST_CHECK bool image_read_owners(const char *folder, struct image_owners *owners,
				  struct error *err);

void drop_image_owners(struct image_owners *owners);
