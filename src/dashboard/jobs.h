/*
 * Slow work, in children of the server, so that neither its time nor its memory is the server's.
 *
 * Promises: a few run at once, at low priority. One that nobody asks about any more is ended, and
 *           all end with the server. An answer is given once, and is never more than seconds old.
 */
#pragma once

#include "base/error.h"
#include "base/loop.h"

struct jobs;

NEVER_NULL struct jobs *jobs_open(struct loop *loop);
void jobs_close(struct jobs *jobs);

/*
 * Starts the work that `words` name (work.h), or looks at how it is doing. Once it is done, *fd is
 * a file of *length bytes of JSON, which the caller owns. Until then *fd is left alone.
 */
MUST_CHECK bool jobs_ask(struct jobs *jobs, const char *const *words, int *fd, uint64_t *length,
			 struct error *err);
