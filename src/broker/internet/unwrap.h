/*
 * Finds planted secrets in bytes that an agent sent, also where they are compressed, archived or
 * encoded more than once. A confined helper unpacks; internet/unwrap/protocol.h has its limits.
 *
 * Hostile:  the bytes, and all that the helper writes.
 * Promises: the loop is served throughout, and the broker's memory does not grow with the output.
 */
#pragma once

#include "base/loop.h"
#include "world/honeypot.h"

#define UNWRAP_TIMEOUT_MS 60000

struct unwrapped {
	struct secret_set secrets;
	/* A limit was hit, a member was unreadable, the loop stopped, or the helper failed. */
	bool incomplete;
	/* The last of those: it could not start, or it died. */
	bool helper_failed;
};

/* Whether the bytes may hold anything packed. Above 256 KiB it says so without a look. */
bool unwrap_is_needed(const char *bytes, size_t length);

/*
 * Searches the bytes themselves, and then, if needed, what the helper unpacks. It turns the loop
 * until done, so the bytes must outlive that. On a stopped loop it reads only the first 256 KiB.
 */
struct unwrapped unwrap_search(struct loop *loop, const struct honeypot *honeypot,
			       const char *bytes, size_t length);
