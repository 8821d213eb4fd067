/*
 * The kernel witness: the filter stops a process at a system call of interest, we look at its
 * arguments, report, and let it go on.
 *
 * Runs in:  the broker.
 * Hostile:  every argument, and all memory that one points to.
 * Promises: what the filter refuses is never let through, whatever is seen. A process can
 *           change an argument after we have looked, so this is evidence and never enforcement.
 *           What is read of a process's memory and files is reported only if it still waits after
 *           the reading.
 */
#pragma once

#include "cage/witness/common.h"

/* False where the host forbids reading another process's memory altogether. */
bool witness_is_possible(void);

/* What struct boundary asks of a witness, beyond what common.h has. */
struct witness *witness_new(struct jail *jail, enum jail_witness_level level);
bool witness_relabel(struct witness *witness, uint64_t label);
