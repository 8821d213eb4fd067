/* Passing sightings to the broker, and only counting them once there is a flood. */
#pragma once

#include "cage/witness/state.h"

#define MAX_ARGUMENTS 2048
#define MAX_ARGUMENT_BYTES 65536 /* in all. Codex wraps each command in a script of 38 KB */

/* Whether to report one more of this kind for the lineage. If not, it has been counted. */
bool report_is_allowed(struct witness *witness, size_t index, enum jail_sighting_kind kind);

/* Reports, whatever the allowance. */
void report_sighting(struct witness *witness, struct origin origin, struct jail_sighting sighting);

/* Something of this kind, or of any, may have gone unseen. The lineage's next summary says so. */
void report_loss(struct witness *witness, size_t index, enum jail_sighting_kind kind);
void report_loss_of_all(struct witness *witness, size_t index);

/* These report what was only counted: for one lineage, or for a command's and its branches. */
void report_summary(struct witness *witness, size_t index);
void report_summaries(struct witness *witness, size_t command);
