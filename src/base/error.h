/* One error type: a code that scripts may match, a message that people read. */
#pragma once

#include <stdbool.h>

#include "base/attributes.h"
#include "base/codes.h"

/* Holds no pointers, so it needs no freeing and fits one atomic pipe write. */
struct error {
	int status; /* the exit status that goes with the code */
	char code[44];
	char message[976];
};

void error_fill(struct error *err, struct error_code code, const char *format, ...) PRINTF(3, 4);
void error_prepend(struct error *err, const char *format, ...) PRINTF(2, 3);
/* Adds to the end of the message, as far as there is room. */
void error_append(struct error *err, const char *format, ...) PRINTF(2, 3);

static inline MUST_CHECK bool error_false(void)
{
	return false;
}

/*
 * Fills `err` and yields false. In the format, %m expands to the errno text. These two are macros
 * so that the compiler and the analyser can see the false.
 */
#define error_set(err, ...) (error_fill(err, __VA_ARGS__), error_false())

/* Puts "CONTEXT: " before the message, keeps the code, and yields false. */
#define error_wrap(err, ...) (error_prepend(err, __VA_ARGS__), error_false())

bool error_is(const struct error *err, struct error_code code);

/* For the top of a process: prints "CODE: message" as one safe line and returns the exit status. */
int error_report(const struct error *err);
