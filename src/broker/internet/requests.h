/*
 * Makes an act of each request that the helper has read, one at a time and in order.
 *
 * Hostile:  the helper's messages.
 * Promises: whatever reached a host is searched for secrets: also in a flood, if it was not HTTP,
 *           and if the run ended first. The loop gets a turn after each.
 */
#pragma once

#include "broker/internet/state.h"

void requests_open(struct internet *internet);
/* Drops those that are waiting. */
void requests_close(struct internet *internet);

/* Borrows a message of the helper's. */
void requests_take(struct internet *internet, json_t *head, const char *body, size_t length);
