/* What the readers of one body share: the limits, and the way to hand on a member. */
#pragma once

#include "base/buffer.h"
#include "internet/unwrap/protocol.h"
#include "internet/unwrap/signs.h"

struct unwrap_limits {
	size_t output_bytes, held_bytes, work_bytes, members, depth;
};

struct work {
	struct unwrap_limits left;
	enum unwrap_status status;
	bool is_over;
	/* Writes a member, and unpacks what is in it. */
	void (*take)(struct work *work, struct span member);
	/* Returns false if the bytes cannot be written. */
	bool (*write)(void *context, struct span bytes);
	void *context;
};

static inline struct span span_of(const struct buffer *buffer)
{
	return (struct span){ (const uint8_t *)buffer_text(buffer), buffer->length };
}

/* Notes that something was left out. The first reason stands. */
void work_note(struct work *work, enum unwrap_status status);

/* Takes `amount` from one of `work->left`. If there is not so much, the work is over. */
bool work_spend(struct work *work, size_t *left, size_t amount);

/*
 * Room at the end of a member that is being unpacked, to be followed by `buffer_commit`. NULL past
 * a limit: the member is then cut short, but should still be taken.
 */
uint8_t *work_room(struct work *work, struct buffer *member, size_t *size);
