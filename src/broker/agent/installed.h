/*
 * An agent's packages in the user's cache: a folder with `files`, which a jail sees as /agent,
 * `agent.json` and `stamp`. Presets that name the same packages share one.
 */
#pragma once

#include <dirent.h>

#include "broker/agent/preset.h"

#define INSTALLED_FILES "files"
#define INSTALLED_MANIFEST "agent.json"
#define INSTALLED_IN_JAIL "/agent"

/* For a preset that has a package. It need not exist. The caller owns the path. */
NEVER_NULL char *installed_folder(const struct preset *preset);

/* Keeps `agent install` from replacing the files until this is closed. NULL if there are none. */
DIR *installed_hold(const char *files);

/* Notes that the files in `folder` have `digest` now, which spares the next reader the hashing. */
void installed_vouch(const char *folder, const char *digest);

/*
 * The manifest, {digest, runtime}. Fails with AGENT_NOT_INSTALLED, giving the command, also if the
 * files no longer have that digest.
 */
MUST_CHECK bool installed_read(const struct preset *preset, json_t **manifest, struct error *err);
