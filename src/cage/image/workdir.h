/* What an image has where a jail's workspace is to lie. The image is hostile. */
#pragma once

#include "cage/jail.h"

/*
 * Fills the empty tree `files`, sorted. It stays empty unless the spec has an image, and a workdir
 * or root. Fails with BAD_IMAGE if a link leads there, with MOUNT_REFUSED if the folder holds or
 * lies in what the spec hides or the image holds a home, or with TOO_LARGE.
 */
MUST_CHECK bool image_read_workdir(const struct jail_spec *spec, struct tree *files,
				   struct error *err);
