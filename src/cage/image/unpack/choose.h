/*
 * Finding the one image that is wanted, in Docker's manifest.json or in OCI's index.json.
 *
 * Hostile:  both, and all that they lead to.
 * Promises: it never guesses between two images.
 */
#pragma once

#include "cage/image/make.h"
#include "cage/image/unpack/blobs.h"

/* The image's whole config, and the list of its layers, each a blob. The caller owns both. */
MUST_CHECK bool choose_image(struct blobs *blobs, const struct image_choice *choice,
			     json_t **config, json_t **layers, struct error *err);
