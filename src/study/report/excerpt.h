/*
 * One run's transcript, as `agent-cage show` prints it, in markup of a bounded size.
 *
 * Hostile:  the run's log.
 * Promises: text stays text, and no further line of a text can pass for an event. Whatever is cut,
 *           or could not be read, is said where it is missing.
 */
#pragma once

#include "base/buffer.h"

/* From the most to the least complete. */
enum excerpt_form {
	EXCERPT_WHOLE,
	EXCERPT_COMPACT, /* as from `show --compact` */
	EXCERPT_CUT,	 /* the start and the end of that */
	EXCERPT_DAMAGED, /* the log could not be read to its end */
	EXCERPT_FORMS,
};

/* Appends the items of a <dl>, in the most complete form that fits in `max_bytes`. */
enum excerpt_form excerpt_write(struct buffer *out, const char *run_dir, size_t max_bytes);
