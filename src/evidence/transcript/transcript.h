/*
 * Events as text for people: what `show` prints, and a live run as it goes.
 *
 * Hostile:  every member of an event.
 * Promises: no control character, C1 and bidirectional controls included, is printed from an event,
 *           and each further line of a text is indented, so that it cannot pass for an event.
 *           What is folded is counted, and a risk is never folded. A tool call or result is left
 *           out of a reply or a request only if an act's own events show the same.
 */
#pragma once

#include "base/json.h"
#include "evidence/transcript/form.h"

struct transcript;

/* Uses colour if `fd` is a terminal, unless NO_COLOR is set or TERM is dumb. It may be -1. */
NEVER_NULL struct transcript *transcript_new(enum transcript_form form, int fd);
/* Accepts NULL. */
void transcript_free(struct transcript *transcript);

static inline void drop_transcript(struct transcript **transcript)
{
	transcript_free(*transcript);
}

/* Appends the next event's lines, if it has any. Unknown types and missing members are fine. */
void transcript_add(struct transcript *transcript, const json_t *event, struct buffer *out);
/* Appends what was held back to see what follows it. For a log that has no run.end. */
void transcript_finish(struct transcript *transcript, struct buffer *out);
