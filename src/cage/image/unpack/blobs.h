/*
 * The files of an OCI layout or an unpacked `docker save` archive.
 *
 * Hostile:  the folder, and every path and digest that its files give.
 * Promises: only plain files beneath the folder are read, and each is checked against its digest,
 *           if it has one, before anything parses it.
 */
#pragma once

#include "base/hash.h"
#include "base/json.h"

struct blobs {
	int folder;
	int64_t bytes_read;
	size_t document_bytes_read;
};

/* "sha256:" and 64 digits. */
MUST_CHECK bool blobs_parse_digest(const json_t *text, struct hash *digest, struct error *err);

/*
 * A `blob` is an OCI descriptor, with "digest" and "size", or a path, as Docker's manifest has
 * them. A path whose name is a digest is checked too.
 */
MUST_CHECK bool blobs_open(struct blobs *blobs, const json_t *blob, int *fd, struct error *err);
MUST_CHECK bool blobs_read_json(struct blobs *blobs, const json_t *blob, json_t **value,
				struct error *err);

/* For messages; borrowed. */
NEVER_NULL const char *blobs_name(const json_t *blob);
