/* An image that is being made: a locked folder, with the new root growing in a corner of it. */
#pragma once

#include <sys/types.h>

#include "base/json.h"
#include "cage/image/make.h"

struct draft {
	char *folder;
	char *staging; /* set once the folder is ours; it holds the new rootfs/ */
	int lock;
	bool made_folder;
	json_t *unpacked; /* the unpacker's counts, and the config that it found */
};

#define DRAFT_NONE ((struct draft){ .lock = -1 })

/* Fails with IMAGE_EXISTS. From here on, a signal makes the next step fail. */
MUST_CHECK bool draft_open(struct draft *draft, const char *folder, bool replace,
			   struct error *err);

/* Names the process, or as a negative number the group, that signals are passed on to; or 0. */
void draft_pass_signals_to(pid_t child);

/* Fails with STOPPED if a signal has come. */
MUST_CHECK bool draft_check_signals(struct error *err);

/* Unpacks the archive that `fd` reads, which messages call `name`. */
MUST_CHECK bool draft_unpack(struct draft *draft, int fd, const char *name, struct error *err);

/* The same for an OCI layout or an unpacked `docker save` archive, which is an open `folder`. */
MUST_CHECK bool draft_unpack_layers(struct draft *draft, int folder, struct image_choice choice,
				    const char *name, struct error *err);

/* Writes another image to `fd`, as a tar archive. */
MUST_CHECK bool draft_pack(struct draft *draft, const char *image, int fd, struct error *err);

bool draft_root_has(const struct draft *draft, const char *name);

/* Opens what has been unpacked as `folder`, which must start as -1, and begins an empty root. */
MUST_CHECK bool draft_set_aside(struct draft *draft, int *folder, struct error *err);

/* Writes the manifest and puts the root in place. `spec` is NULL for an import. */
MUST_CHECK bool draft_publish(struct draft *draft, const char *name, json_t *spec, json_t **summary,
			      struct error *err);

/* Removes whatever was not published. */
void drop_draft(struct draft *draft);
