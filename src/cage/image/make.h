/*
 * Making an image, from a spec, a Dockerfile or an archive. All pass through the same unpacker.
 *
 * Runs in:  the `image` command. mmdebstrap, buildah and the unpacker are its children.
 * Trusts:   the spec, mmdebstrap and the packages that apt has verified, whose scripts it runs;
 *           a Dockerfile, whose commands buildah runs.
 * Hostile:  the archive.
 * Promises: the folder ends up with a whole new image, or as it was. SIGINT, SIGTERM and SIGHUP
 *           stop the work and give STOPPED, with the exit status of the signal.
 */
#pragma once

#include "base/json.h"

struct image_target {
	const char *folder; /* NULL, for a build: the user's cache, under the spec's name */
	bool replace;	    /* an image that is already there */
};

/* Which image to take from an archive of layers. */
struct image_choice {
	const char *platform; /* OS/ARCH[/VARIANT]; NULL for this machine's */
	const char *tag;      /* NULL if there is only one */
};

/*
 * Both give a summary: {"name", "dir", "digest", "packages", "bytes", "skipped"}. `mirror` may be
 * NULL. An `archive` of "-" is standard input, and a folder is one of layers.
 */
MUST_CHECK bool image_build(const char *spec, const char *mirror, struct image_target target,
			    json_t **summary, struct error *err);
MUST_CHECK bool image_import(const char *archive, struct image_choice choice,
			     struct image_target target, json_t **summary, struct error *err);

struct image_recipe {
	const char *context; /* the folder that COPY reads */
	const char *file;    /* NULL for Dockerfile in the context */
	/* An image of ours, by name or folder, that stands in for each FROM's; NULL to pull those.
	 */
	const char *base;
	const char *const *args; /* NAME=VALUE for ARG, ending in NULL; or NULL */
};

/*
 * Builds with buildah, outside the jail and with the network, and says so on standard error, where
 * the build's output goes too. Fails with IMAGE_BUILD_FAILED. The summary is as above.
 */
MUST_CHECK bool image_build_dockerfile(const struct image_recipe *recipe,
				       struct image_target target, json_t **summary,
				       struct error *err);
