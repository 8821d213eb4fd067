/*
 * The guest has a network stack of its own, with only a loopback. The carrier listens there in the
 * broker's place, and copies each connection to and from a socket that the broker gives it.
 *
 * Runs in:  the guest, beside the keeper, where no command can see or signal it. The broker trusts
 * it no more than the workload. Promises: it parses nothing that a workload sends, holds none of
 * it, and never blocks. It exits if it cannot listen where it was told to.
 */
#pragma once

/* Forks it, with GUEST_CARRIER_FD. Gives a descriptor for carrier_await. */
int carrier_start(void);
/* Returns once it listens. */
void carrier_await(int pace);
