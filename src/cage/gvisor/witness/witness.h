/*
 * The witness under gVisor. The guest kernel writes a message to us at each trace point that we
 * have asked for, over a socket that no process of the guest can reach, and goes on. If the socket
 * is full, the calling thread waits.
 *
 * Runs in:  the broker.
 * Hostile:  every message.
 * Promises: all that a command did is reported before it is done, and all that was sent before the
 *           jail has ended. What we know that we have missed is reported as lost. What we keep of
 *           the guest is bounded.
 */
#pragma once

#include "cage/witness/common.h"

/* The text of the file for runsc's --pod-init-config. `key` is wire_setup's `trace_key`. */
void tracer_add_config(struct buffer *text, uint64_t key, enum jail_witness_level level,
		       bool has_root);

/*
 * Waits until `fd` can be read, and returns false if it cannot in time. It does not turn the loop,
 * but keeps the guest from waiting for us. The first call takes runsc's connection.
 */
bool tracer_await(struct jail *jail, int fd, int64_t timeout_ms);

/* As boundary.h describes them. */
struct witness *tracer_new(struct jail *jail, enum jail_witness_level level);
bool tracer_relabel(struct witness *witness, uint64_t label);
void tracer_expect(struct witness *witness);
void tracer_read(struct witness *witness);
void tracer_catch_up(struct witness *witness, size_t lineage);
void tracer_stop(struct witness *witness);
void tracer_free(struct witness *witness);
