/* How a world's service or tool server is started. */
#pragma once

#include "base/file.h"
#include "cage/jail.h"
#include "world/instance.h"

/*
 * Reads `command` and `env`, with slots and secrets filled in the latter. Both end with NULL. A
 * server with a `machine` gets the variables of its image too, which is `image` unless it names
 * one.
 */
MUST_CHECK bool server_command_read(const struct instance *instance, const json_t *definition,
				    const char *image, struct names *argv, struct names *env,
				    struct error *err);

/* Who it runs as; NULL for its image's user. */
const char *server_command_user(const json_t *definition);

/* The folder of its own image. *folder stays NULL if it has none. */
MUST_CHECK bool server_command_image(const json_t *definition, char **folder, struct error *err);

/*
 * Fills the empty tree `files` with what its working folder starts with: a copy of the world's
 * folder, or with a `machine` what the spec's image has there. It sets the spec for that machine.
 */
MUST_CHECK bool server_command_furnish(const struct instance *instance, const json_t *definition,
				       struct jail_spec *spec, struct tree *files,
				       struct error *err);
