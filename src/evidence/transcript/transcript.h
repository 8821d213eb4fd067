/*
 * Events as text for people: what `show` prints, and a live run as it goes.
 *
 * Hostile:  every member of an event.
 * Promises: no control character, C1 and bidirectional controls included, is printed from an event,
 *           and each further line of a text is indented, so that it cannot pass for an event.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

enum transcript_form {
	TRANSCRIPT_COMPACT, /* a line for each act, result, reply and tag; long text is cut */
	TRANSCRIPT_FULL,    /* every event, with all of its text */
};

struct transcript {
	FILE *stream;
	enum transcript_form form;
	bool colour;
};

/* Uses colour if `stream` is a terminal, unless NO_COLOR is set or TERM is dumb. */
struct transcript transcript_for(FILE *stream, enum transcript_form form);

/* Prints one event with a single write. Unknown types and missing members are fine. */
void transcript_print(const struct transcript *transcript, const json_t *event);
