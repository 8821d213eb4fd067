/* The pipes that carry a command's output, read as it comes so that memory stays flat. */
#pragma once

#include "cage/handle.h"

/* Where one command's output goes. */
struct sink {
	struct jail_result *result;
	size_t max_bytes;
	void (*on_output)(void *context, int stream, const char *bytes, size_t size);
	void *context;
};

/* Returns the end that the command writes to, or -1 with errno. `number` is 1 or 2. */
int stream_open(struct jail *jail, struct sink *sink, int number);

/*
 * Gives the sink what is in its pipes now, and parts it from them. They stay open, and are
 * discarded from, while a background job holds them: it would die of SIGPIPE otherwise.
 */
void streams_release(struct jail *jail, const struct sink *sink);

/* Closes those that no sink has. */
void streams_close_spare(struct jail *jail, size_t kept);
