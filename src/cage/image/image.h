/*
 * An image: the read-only root that a jail gets in place of the host's /usr.
 *
 * It is a folder with the root in rootfs/ and image.json beside it, as `image build` and `image
 * import` leave it, or a bare root that holds usr/. A NULL folder stands for the host.
 *
 * Runs in:  the broker and the commands, outside the jail.
 * Hostile:  everything in the root. It is listed and hashed here, and never run.
 */
#pragma once

#include "base/hash.h"
#include "base/json.h"

/* How the names of the images that `world import harbor` builds start. */
#define IMAGE_OF_TASK "harbor-"

/*
 * Turns what a user wrote into the absolute folder that `jail_spec.image` takes. A path is relative
 * to `base` (NULL for the current folder). A bare name that is no image there means the image of
 * that name in the user's cache. Fails with IMAGE_NOT_FOUND, giving the command that builds it.
 */
MUST_CHECK bool image_resolve(const char *name, const char *base, char **folder, struct error *err);

/*
 * {"name", "digest"} for a run's record, or NULL for the host. The digest is of the root as it is
 * now: it is computed again, and cached, when the fingerprint is not the one it was built with.
 */
MUST_CHECK bool image_describe(const char *folder, json_t **description, struct error *err);

/*
 * Changes when a package, or a file in one of the usual folders of programs, comes or goes. It
 * costs a few stat calls, so it misses a file that is edited in place. It is local to the machine.
 */
struct hash image_fingerprint(const char *folder);

/* Mixes the identity and change time of `path`, taken from the image's root, into `stamp`. */
void image_stamp(const char *folder, const char *path, struct sha256_ctx *stamp);

/* Hashes every name, mode, link and byte of the root. */
MUST_CHECK bool image_digest(const char *folder, struct hash *digest, struct error *err);

/*
 * Sets "digest" in `digests`, from the root's digest as text. With a `config`, it covers that and
 * the owners too, and "rootDigest" is set. "ownersDigest" is set if the folder has owners.
 */
MUST_CHECK bool image_put_digests(const char *folder, const char *root_digest, json_t *config,
				  json_t *digests, struct error *err);

/* image.json, or an empty object for the host and for a bare root. Fails with BAD_IMAGE. */
MUST_CHECK bool image_read_manifest(const char *folder, json_t **manifest, struct error *err);

/* The caller owns these paths. */
NEVER_NULL char *image_root(const char *folder);
NEVER_NULL char *image_cache_folder(const char *name);
/* The spec that ships under a bare name such as "office", or NULL. */
char *image_shipped_spec(const char *name);
