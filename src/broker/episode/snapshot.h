/*
 * Stores what a run changed in its workspace, and lists it in "workspace" events.
 *
 * Hostile:  every name and byte of the final workspace.
 */
#pragma once

#include "broker/episode/episode.h"

/* `after` is sorted. It goes on past a file that cannot be stored, and then fails. */
MUST_CHECK bool snapshot_record(struct episode *episode, const struct tree *after,
				struct error *err);

/* Whether `snapshot_record` passes over this entry. */
bool snapshot_is_unchanged(const struct tree_entry *before, const struct tree_entry *after);
