/*
 * agent-cage-unwrap reads a body from standard input, to its end. It then writes all that it can
 * unpack to standard output, with a newline after each member. Past a limit it still writes what it
 * has, and says so by its exit status.
 */
#pragma once

#include "base/units.h"

#define UNWRAP_HELPER "agent-cage-unwrap"

#define UNWRAP_INPUT_MAX (64 * MIB)
#define UNWRAP_OUTPUT_MAX (512 * MIB)
/* A member and those that it lies in, unpacked. */
#define UNWRAP_HELD_MAX (256 * MIB)
/* All of the helper's memory. libarchive allocates whatever an archive asks for. */
#define UNWRAP_MEMORY_MAX (1536 * MIB)
/* Each compression or encoding is one level. A tar is none. */
#define UNWRAP_DEPTH_MAX 12
#define UNWRAP_MEMBERS_MAX 1000000
/* Bytes read and made at all levels, with those of attempts that led nowhere. */
#define UNWRAP_WORK_MAX (2 * GIB)

enum unwrap_status {
	UNWRAP_WHOLE = 0,
	UNWRAP_FAILED = 1,
	UNWRAP_PAST_LIMIT = 2,
	UNWRAP_UNREADABLE = 3, /* a member is encrypted or damaged, or of a kind that is not read */
};
