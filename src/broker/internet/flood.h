/*
 * Bounds what the fake internet adds to a run's log. Each kind of record has an allowance, and what
 * passes it is only counted.
 */
#pragma once

#include "broker/internet/state.h"

/* Whether the log and the stored bodies have reached their limit. */
bool flood_is_full(const struct internet *internet);

/* Whether one more may be recorded. One that is `urgent` can draw on a reserve. */
bool flood_admits(struct internet *internet, enum flood_kind kind, bool urgent);

/* Records the counts so far. */
void flood_summarise(struct internet *internet);
