/*
 * Locks on whole files. They belong to the open file, so they end with the process, survive the
 * closing of other descriptors, and can be tested without being taken.
 */
#pragma once

#include "base/error.h"

enum lock_kind { LOCK_TO_READ, LOCK_TO_WRITE };

/* Waits for the lock. Sets errno on failure. */
MUST_CHECK bool lock_take(int fd, enum lock_kind kind);
void lock_release(int fd);

/* Whether another open file holds a lock to write. */
bool lock_is_held(int fd);
