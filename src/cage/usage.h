/* How near a jail has come to its limits. It can still be asked once it is dead. */
#pragma once

#include <stdint.h>

struct jail;

struct jail_usage {
	const char *last_limit; /* that `on_limit` was called for, or NULL */
	/* The most that one process had reserved, used or not, when processes were last seen. */
	uint64_t reserved_bytes;
};

struct jail_usage jail_usage(const struct jail *jail);
