/*
 * What an image says of the programs that run in it: `config` in its image.json.
 *
 * Hostile:  all of it, since it comes from an archive or a Dockerfile.
 * Promises: what is read is within the limits, and has no NUL.
 */
#pragma once

#include "base/json.h"

struct image_config {
	json_t *env;   /* {NAME: VALUE}, all texts; a name is not empty and has no "=" */
	char *user;    /* NAME|UID[:GROUP], or NULL */
	char *workdir; /* absolute, or NULL */
};

/* For the host (NULL), and for an image that has none, `env` is empty. Fails with BAD_IMAGE. */
MUST_CHECK bool image_read_config(const char *folder, struct image_config *config,
				  struct error *err);

/* Fails with BAD_IMAGE unless `config` is NULL, or could be an image.json's. */
MUST_CHECK bool image_check_config(const json_t *config, struct error *err);

void drop_image_config(struct image_config *config);

/* This machine's processor, as the config of an OCI image names it. */
NEVER_NULL const char *image_host_architecture(void);
