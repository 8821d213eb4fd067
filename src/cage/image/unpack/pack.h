/*
 * The reverse of unpacking: an image's root as a tar archive, with the owners, modes and links
 * that it was made with, for a Dockerfile to build on.
 *
 * Hostile:  the image.
 * Promises: no link is followed, and only folders, plain files and links are written.
 */
#pragma once

#include "base/error.h"

/* `folder` is an image's folder, or a bare root. */
MUST_CHECK bool pack_image(const char *folder, int fd, struct error *err);
