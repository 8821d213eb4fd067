/*
 * Puts the acts that wait for a person to the run's own terminal. With no terminal, or in the
 * background, it only says how to answer.
 *
 * Promises: it never blocks. Only a line that is typed after the whole act was shown answers it,
 *           and nothing from the run is printed between the act and the answer.
 */
#pragma once

#include "broker/episode/episode.h"
#include "cli/progress.h"

struct prompt;

/*
 * Becomes the episode's observer, and passes the events on to `progress`, which may be NULL.
 * `may_read` is false if standard input has another use.
 */
NEVER_NULL struct prompt *prompt_open(struct episode *episode, struct progress *progress,
				      bool may_read);
/* Before `progress` is closed. Accepts NULL. */
void prompt_close(struct prompt *prompt);

static inline void drop_prompt(struct prompt **prompt)
{
	prompt_close(*prompt);
}
