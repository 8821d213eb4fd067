/* An item of a `mounts` list, in a run config or in one of its guards. */
#pragma once

#include "base/keys.h"
#include "cage/jail.h"

extern const struct key mount_item;

/* For an item that has passed `keys_check`. It borrows from that. */
struct jail_mount mount_of_item(const json_t *item);
