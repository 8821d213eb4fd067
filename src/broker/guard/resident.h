/*
 * A program that lives in a jail, and answers each line that it is sent with one of its own.
 *
 * Hostile:  all that it prints, and when it reads.
 * Promises: it has one question at a time, in the order in which they were asked. Whatever it
 *           prints out of turn breaks it, and one that is broken never answers again.
 */
#pragma once

#include "cage/jail.h"

struct resident;

struct resident_setup {
	struct loop *loop;
	struct jail *jail; /* close it before the resident */
	const char *path;
	int64_t timeout_ms; /* for each answer */
	int64_t ready_ms;   /* from the start: until then, the first answer is not late */
	size_t answer_max_bytes;
	/* It broke while nobody waited for an answer. */
	void (*on_lost)(void *context, const struct error *why);
	void *context;
};

/* Close *out even if it fails. */
MUST_CHECK bool resident_start(const struct resident_setup *setup, struct resident **out,
			       struct error *err);

/*
 * `question` is one line, with its end. Turns the loop, and may be called again from there. Fails
 * with GUARD_FAILED, or STOPPED if the loop was. It can be asked again once the loop is resumed.
 */
MUST_CHECK bool resident_ask(struct resident *resident, const struct buffer *question,
			     struct buffer *answer, struct error *err);

/*
 * Ends its input, and waits a moment for it to exit, even if the loop is stopped. Fails if it had
 * an answer left over, since the earlier ones may then have been taken for the wrong questions.
 */
MUST_CHECK bool resident_finish(struct resident *resident, struct error *err);

/* Accepts NULL. */
void resident_close(struct resident *resident);
