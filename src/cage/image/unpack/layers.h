/*
 * From an OCI layout or an unpacked `docker save` archive to a root in the current folder.
 *
 * Hostile:  everything in `folder`.
 * Promises: each layer has the digest that the image's config gives for it.
 */
#pragma once

#include "cage/image/make.h"
#include "cage/image/unpack/tar.h"

/* `config` is what image.json keeps: {"env", "user", "workdir"}. */
MUST_CHECK bool layers_unpack(struct unpacking *unpacking, int folder,
			      const struct image_choice *choice, json_t **config,
			      struct error *err);
