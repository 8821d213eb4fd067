/* What runsc is told: its config.json, and the mounts that the guest shares with the outer jail. */
#pragma once

#include "base/file.h"
#include "cage/jail.h"

/* Each is an enum guest_mount and then a path, in the order in which they are mounted. */
void bundle_list_mounts(const struct jail_spec *spec, struct names *mounts);

/* The OCI runtime's config. */
NEVER_NULL json_t *bundle_config(const struct names *mounts);
