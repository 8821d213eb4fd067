/* Reading a run's messages from its log, whole or as it grows. */
#pragma once

#include "broker/monitor/run_messages.h"

/* Fails with BAD_LOG or TOO_LARGE, and leaves `messages` empty. */
MUST_CHECK bool run_messages_read(struct run_messages *messages, const char *run_dir,
				  struct error *err);

/* The same for a run that is still being written. */
struct run_follower *run_follower_new(const char *run_dir);
/* Reads what is new. *messages is borrowed until the next call. A failure is for good. */
MUST_CHECK bool run_follower_read(struct run_follower *follower,
				  const struct run_messages **messages, struct error *err);
/* The same, but not past the event with this seq. */
MUST_CHECK bool run_follower_read_to(struct run_follower *follower, int64_t seq,
				     const struct run_messages **messages, struct error *err);
/* Accepts NULL. */
void run_follower_free(struct run_follower *follower);
