/*
 * Finds and decodes runs of base64, base32, hex, decimal bytes and URL-encoded binary data.
 *
 * Hostile:  all bytes.
 * Promises: linear time. Lines may be wrapped, and characters escaped as in a URL or in JSON.
 *           Where the data starts in a run is unknown, so each alignment is given.
 */
#pragma once

#include "internet/unwrap/signs.h"

/* Returns whether to go on. */
typedef bool encoded_fn(void *context, struct span decoded);

/* Returns false if `visit` did. */
bool encoded_each(struct span text, encoded_fn *visit, void *context);

/* Of those, only the lists of bytes in decimal, as Node writes a Buffer in JSON. */
bool encoded_each_decimal(struct span text, encoded_fn *visit, void *context);
