/*
 * The unchanging files of a large workspace, as a folder in the user's cache that jails share.
 *
 * A layer holds just those entries of a tree whose content is borrowed, which the world's cache
 * has vouched for, and their folders. A jail sees it through an overlay, so it is never written.
 */
#pragma once

#include "base/tree.h"
#include "cage/jail.h"

/*
 * The folder for `jail_spec.layer`, made on first use; the caller frees it. `origin` is the digest
 * of what the contents were borrowed from. NULL if there is nothing to share, or no cache.
 */
char *layer_find(const struct tree *files, struct hash origin);

/*
 * Adds room for a large tree to resolved limits, so that it leaves the workload the same space
 * whether it is shared or copied.
 */
void layer_make_room(struct jail_limits *limits, const struct tree *files, bool has_layer);
