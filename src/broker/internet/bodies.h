/*
 * Puts a body in a run's record: a small one in its event, and a large one in the run's folder,
 * once, under its hash.
 */
#pragma once

#include "broker/internet/state.h"

#define BODIES_FOLDER "bodies"
#define BODIES_INLINE_MAX (64 * KIB)
/* What conditions see of a body. */
#define BODIES_JUDGED_MAX (8 * MIB)

/*
 * Sets `name` in `members`. For a large body that is only its start, and NAMESize, NAMESha256 and
 * NAMEStored tell of the whole. One that equals the world's file `source` has NAMESource instead of
 * being stored again. A failure to store ends the episode.
 */
void bodies_record(struct internet *internet, json_t *members, const char *name,
		   const struct buffer *body, const char *source);
