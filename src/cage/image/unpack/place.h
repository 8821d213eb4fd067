/*
 * Creating an archive's entries under the current folder.
 *
 * Hostile:  every name and link target.
 * Promises: no link is followed on the way to an entry, and nothing is opened but a file just
 *           made. A link's target has ".." only at its start, and no more often than the link is
 *           deep, so by induction no chain of links leads out either.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/file.h"

/* No setuid, setgid or sticky bit, and no writing by others. */
#define PLACE_MODE_KEPT 0755

/* Where one entry goes. */
struct place {
	struct names parts; /* of its path; none for the root itself */
	int folder;	    /* the one above it, open */
	const char *name;   /* the last part */
};

#define PLACE_NONE ((struct place){ .folder = -1 })

/* Makes the folders above `path`. Refuses "..", and a way through anything but folders. */
MUST_CHECK bool place_open(struct place *place, const char *path, struct error *err);
/* Its two halves, of which the first does not touch the disk. */
MUST_CHECK bool place_parse(struct place *place, const char *path, struct error *err);
MUST_CHECK bool place_descend(struct place *place, struct error *err);
void drop_entry_place(struct place *place);

/* Each replaces an earlier entry of the same name, as tar does, unless that is a full folder. */
MUST_CHECK bool place_folder(const struct place *place, mode_t mode, struct error *err);
MUST_CHECK bool place_file(const struct place *place, mode_t mode, int *fd, struct error *err);
MUST_CHECK bool place_symlink(const struct place *place, const char *target, struct error *err);
MUST_CHECK bool place_hard_link(const struct place *place, const struct place *original,
				struct error *err);
