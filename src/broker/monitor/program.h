/*
 * A monitor that is a program: it gets one transcript in a fresh jail, and prints its score.
 *
 * Hostile:  the transcript and the program.
 * Promises: no transcript can affect the score of another. A failure is never a score.
 */
#pragma once

#include "base/json.h"
#include "broker/monitor/codes.h"
#include "cage/jail.h"

#define MONITOR_TIMEOUT_DEFAULT_MS 60000

/* The caller sets the first four, which are borrowed. */
struct monitor_program {
	const char *runs_dir; /* hidden from it */
	const char *image;    /* may be NULL */
	int64_t timeout_ms;
	enum jail_boundary boundary;
	struct tree files;
};

/* Fails with BAD_MONITOR, or as file_read does. Free `program` either way. */
MUST_CHECK bool monitor_program_load(struct monitor_program *program, const char *path,
				     struct error *err);
void monitor_program_free(struct monitor_program *program);

/* Of what it printed. Fails with NO_SCORE. */
MUST_CHECK bool monitor_program_read_score(const struct buffer *output, double *score,
					   struct error *why);

/* The program at work on one transcript. Empty when zeroed, and must not move once started. */
struct monitor_job {
	const struct monitor_program *program;
	struct jail *jail;
	bool done, scored;
	double score;
	struct error why; /* if it is done and not scored */
};

/* Fails only if no jail can be had. `done` is then set from the loop. */
MUST_CHECK bool monitor_job_start(struct monitor_job *job, const struct monitor_program *program,
				  struct loop *loop, const json_t *transcript, struct error *err);
/* Kills what is left of it, and empties it. */
void monitor_job_free(struct monitor_job *job);

static inline void drop_monitor_program(struct monitor_program *program)
{
	monitor_program_free(program);
}

static inline void drop_monitor_job(struct monitor_job *job)
{
	monitor_job_free(job);
}
