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

/* For a machine with root: stores the list of what changed in the system, and names it in run.end.
 */
MUST_CHECK bool snapshot_record_system(struct episode *episode, struct error *err);

/* Whether `snapshot_record` passes over this entry. */
bool snapshot_is_unchanged(const struct tree_entry *before, const struct tree_entry *after);
