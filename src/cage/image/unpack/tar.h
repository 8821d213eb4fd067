/*
 * Unpacking tar archives into the current folder: one that is a whole root, or an image's layers,
 * one over another. libarchive only reads; the writing is in place.c.
 *
 * Hostile:  the whole archive.
 * Promises: the limits of layout.h hold for all the layers together.
 */
#pragma once

#include "base/hash.h"
#include "cage/image/unpack/outline.h"

struct unpacking {
	struct outline outline;
	int64_t entries, bytes, skipped;
	int64_t layer_bytes; /* uncompressed, with headers and padding */
};

MUST_CHECK bool tar_unpack_root(struct unpacking *unpacking, int fd, struct error *err);

/* Obeys whiteouts. `content` is the hash of the layer's uncompressed bytes. */
MUST_CHECK bool tar_unpack_layer(struct unpacking *unpacking, int fd, struct hash *content,
				 struct error *err);

static inline void drop_unpacking(struct unpacking *unpacking)
{
	drop_outline(&unpacking->outline);
}
