/* What a check found wrong with evidence, each with its file and line. */
#pragma once

#include "base/json.h"

/* One edit can upset any number of files; this many tell the story. */
#define PROBLEMS_KEPT 20

struct problem {
	char *file;
	uint64_t line; /* from 1; 0 for the file as a whole */
	char *message;
};

/* Zeroed when there are none. */
struct problems {
	struct problem *items;
	size_t count;
	size_t omitted;
};

void problems_add(struct problems *problems, const char *file, uint64_t line, const char *format,
		  ...) PRINTF(4, 5);

/* `problems_add`, yielding false. */
#define problems_fail(...) (problems_add(__VA_ARGS__), error_false())

/* "FILE:LINE: message". The caller owns the text, which is not yet safe for a terminal. */
NEVER_NULL char *problem_describe(const struct problem *problem);

/* True if there are none. Otherwise fills `err` with the first. */
MUST_CHECK bool problems_none(const struct problems *problems, struct error_code code,
			      struct error *err);

/* A list of {file, line, message}. */
json_t *problems_json(const struct problems *problems);

void problems_free(struct problems *problems);

static inline void drop_problems(struct problems *problems)
{
	problems_free(problems);
}
