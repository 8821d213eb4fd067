/*
 * Packed data that leaves in pieces, as with `gzip | base32 | fold`. No piece means anything alone,
 * so the names, the requests' heads and the bodies that go to one domain are each kept in order,
 * and are joined and unpacked once the workload is done.
 *
 * Hostile:      all that is kept.
 * Promises:     memory is bounded. What passes the bounds has still been searched by itself.
 * Not promised: pieces that come out of order.
 */
#pragma once

#include "broker/internet/leaks.h"

enum series_kind { SERIES_NAMES, SERIES_HEADS, SERIES_BODIES };

void series_add(struct internet *internet, enum series_kind kind, const struct leak *leak,
		const char *bytes, size_t length);

/* Turns the loop. */
void series_search(struct internet *internet);

void series_free(struct internet *internet);
