/*
 * A jail in which programs answer for a host: git's, or a service's.
 *
 * Hostile:  all that those programs print.
 * Promises: the loop never waits for an answer. Each exchange is finished, also when the jail ends.
 */
#pragma once

#include "broker/internet/exchange.h"

#define BACKEND_ANSWER_TIMEOUT_MS 120000

struct backend {
	struct internet *internet;
	const char *name; /* for messages */
	size_t most_at_once;
	bool must_answer; /* a program that gives no response is a fault of the run */

	struct jail *jail;
	struct job *waiting;
	size_t running;
};

/* Of `spec`, only `image` and `cage_files` need be set. `files` become the jail's workspace. */
MUST_CHECK bool backend_open(struct backend *backend, struct jail_spec spec,
			     const struct tree *files, struct error *err);

/*
 * Runs a command that prints an HTTP or a CGI response, and finishes the exchange with that. Copies
 * the command's `argv`, `env` and `input`, and uses nothing else of it.
 */
void backend_ask(struct backend *backend, struct exchange *exchange,
		 const struct jail_command *command);

/* Keeps the run from ending as `completed`. */
void backend_note_fault(const struct backend *backend, const struct error *why);
/* Does so if a command of ours in this jail was killed, and not by us. */
void backend_check_ending(const struct backend *backend, const struct jail_result *result);

/* Kills the jail, and fails the exchanges that are left. */
void backend_stop(struct backend *backend);
