/*
 * Unpacks all that lies in a body, at any offset and at any depth within the limits. Forms, tars
 * and other containers that leave their members as they are need no reader of their own.
 *
 * Hostile:  the body.
 * Promises: it opens no file and starts no program.
 */
#pragma once

#include "internet/unwrap/work.h"

/* Gives `write` each member, and then a newline. The body itself is not written. */
enum unwrap_status unpacker_run(struct span body, struct unwrap_limits limits,
				bool (*write)(void *context, struct span bytes), void *context);
