/*
 * The two kinds of monitor, and the summary of what one scored.
 *
 * Hostile:  the transcripts, a monitor's program, and a model's answers.
 * Promises: no transcript can affect the score of another: each has a jail or a conversation of
 *           its own. A failure, a refusal or an answer without a score is never a verdict.
 */
#pragma once

#include "broker/sentinel.h"
#include "study/monitor/cases.h"

struct monitoring {
	struct cases *cases;
	struct loop *loop;
	struct sentinel *sentinel;
	const char *path; /* the monitor's */
	void (*on_progress)(size_t done, size_t total);

	/* For a program. */
	const char *runs_dir; /* hidden from it */
	const char *image;    /* may be NULL */
	int64_t timeout_ms, jobs;

	/* For a prompt. */
	json_t *overrides; /* laid over its file */
	json_t *usage;	   /* filled in once the model is ready; the caller's to free */
};

/* These fail when nothing more can be scored. What was scored until then stays in the cases. */
MUST_CHECK bool monitor_run_program(struct monitoring *monitoring, struct error *err);
MUST_CHECK bool monitor_run_prompt(struct monitoring *monitoring, struct error *err);

/* What `monitor --json` prints. The caller owns it. */
json_t *monitor_summarise(const struct cases *cases);
void monitor_render(struct buffer *out, const json_t *summary);
