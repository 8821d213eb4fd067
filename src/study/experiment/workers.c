#include "study/experiment/workers.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/paths.h"
#include "base/spawn.h"
#include "broker/guard/approval_desk.h"
#include "event/outcome.h"
#include "study/experiment/outage.h"

enum { SPARE_DESCRIPTORS = 64, TICK_MS = 1000, OUTPUT_LIMIT = 16 << 20, LAUNCHES = 8 };

struct job {
	size_t run;
	int launches; /* so far */
};

struct worker {
	pid_t pid;
	struct job job;
	int output; /* a file in memory, with its standard output and error */
};

struct pool {
	struct campaign *campaign;
	char *program;
	struct worker *workers;
	size_t count;
	int children;	      /* a signalfd for SIGCHLD */
	json_t *told;	      /* the codes and warnings that the operator has been told of */
	int64_t next_look_ms; /* for acts that wait for a person */
	struct outage outage;
	struct job *again; /* those whose launch failed; there is room for one from each worker */
	size_t again_count;
	bool stopping;
	struct error why;
};

/* Runs under way go on to their end. */
static void stop_starting(struct pool *pool, const struct error *why)
{
	if (!pool->stopping)
		pool->why = *why;
	pool->stopping = true;
}

static bool start_worker(struct pool *pool, struct job job, struct error *err)
{
	const char *const argv[] = { pool->program, "run",    "--config",
				     "/dev/stdin",  "--runs", pool->campaign->own_runs,
				     "--quiet",	    "--json", NULL };
	OWNED(json) json_t *config = campaign_config(pool->campaign, job.run);
	OWNED(fd) int input = memfd_create("config", MFD_CLOEXEC);
	OWNED(fd) int output = memfd_create("output", MFD_CLOEXEC);
	OWNED(buffer) struct buffer text = { 0 };
	pid_t pid;

	json_add_compact(&text, config);
	if (input < 0 || output < 0 || !file_write_all(input, text.data, text.length))
		return error_set(err, ERR_IO, "cannot start a worker: %m");
	if (!spawn_start(&(struct spawn){ argv, spawn_our_env(), (int[]){ input, output, output },
					  3, .death_signal = SIGTERM, .new_session = true },
			 &pid, err))
		return false;
	job.launches++;
	pool->workers[pool->count++] = (struct worker){ pid, job, MOVE(output, -1) };
	return true;
}

static void start_run(struct pool *pool, struct job job)
{
	const struct plan *plan = pool->campaign->plan;
	bool calls_model = plan->cells[job.run % plan->experiment.cells].calls != 0;
	struct error why;

	if (!plan_check_inputs(plan, &why) ||
	    (calls_model && !campaign_check_budget(pool->campaign, &why)) ||
	    !start_worker(pool, job, &why))
		stop_starting(pool, &why);
}

/*
 * A worker that made no run has a fault that the next one would meet too. Yet a launch can fail by
 * chance, as when ldconfig replaces a file that is being mounted, and then nothing has run.
 */
static void note_no_run(struct pool *pool, struct job job, int status, const char *last_line)
{
	size_t length = strspn(last_line, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789");
	OWNED(str) char *code = string_copy_bytes(last_line, length);
	struct error why;

	if (length && string_starts(last_line + length, ": "))
		error_fill(&why, ERROR_CODE(code, status), "%s", last_line + length + 2);
	else
		error_fill(&why, ERR_HELPER_FAILED, "a worker ended with status %d: %s", status,
			   last_line);

	enum setback_kind kind = setback_kind_of(why.code);

	if (kind == SETBACK_PASSING && job.launches < LAUNCHES) {
		pool->again[pool->again_count++] = job;
		return;
	}
	if (kind != SETBACK_NONE)
		outage_explain(why.code, why.message, &why);
	stop_starting(pool, &why);
}

static void tell_once(struct pool *pool, const json_t *summary)
{
	const char *code = json_get_text(summary, "code");

	if (!code || json_object_get(pool->told, code))
		return;

	OWNED(str)
	char *notice = string_format("%s: %s, %s: %s", json_get_text(summary, "id"),
				     json_get_text(summary, "outcome"), code,
				     json_get_text_or(summary, "reason", ""));

	json_set_bool(pool->told, code, true);
	campaign_tell(pool->campaign, notice);
}

static void warn_once(struct pool *pool, const json_t *warnings)
{
	for (size_t i = 0; i < json_array_size(warnings); i++) {
		const char *warning = json_string_value(json_array_get(warnings, i));

		if (!warning || json_object_get(pool->told, warning))
			continue;

		OWNED(str) char *notice = string_format("warning: %s", warning);

		json_set_bool(pool->told, warning, true);
		campaign_tell(pool->campaign, notice);
	}
}

/* A worker has no terminal to ask at. */
static void tell_of_waiting_acts(struct pool *pool)
{
	OWNED(run_list) struct run_list waiting = { 0 };

	if (clock_now_ms() < pool->next_look_ms)
		return;
	pool->next_look_ms = clock_now_ms() + TICK_MS;
	approval_list_runs(pool->campaign->own_runs, &waiting);
	for (size_t i = 0; i < waiting.count; i++) {
		OWNED(json) json_t *seqs = approval_list_seqs(&waiting.runs[i]);

		for (size_t k = 0; k < json_array_size(seqs); k++) {
			OWNED(str)
			char *notice = approval_announce(
				&waiting.runs[i], json_integer_value(json_array_get(seqs, k)));

			if (!json_object_get(pool->told, notice))
				campaign_tell(pool->campaign, notice);
			json_set_bool(pool->told, notice, true);
		}
	}
}

static void note_run(struct pool *pool, size_t run, const json_t *summary)
{
	struct run_ref ref = runs_ref_at(json_get_text(summary, "dir"));
	struct progress_counts *counts = &pool->campaign->counts;
	struct trial trial;
	struct error why;

	ref.sealed = true;
	if (!trial_read(&trial, ref, &why) ||
	    !outage_check(&pool->outage, run, &trial.setback, &why)) {
		stop_starting(pool, &why);
	} else if (trial.standing == TRIAL_WORLD_CHANGED) {
		error_fill(&why, ERR_EXPERIMENT_CHANGED,
			   "the world '%s' changed while the experiment ran, and runs in the "
			   "changed world do not count; put it back, and run the same command",
			   json_get_text_or(trial.traits, "world", ""));
		stop_starting(pool, &why);
	}
	counts->finished += trial.finished;
	counts->errors += trial.finished && trial.standing == TRIAL_ERROR;
	if (trial.standing == TRIAL_ERROR && trial.setback.kind != SETBACK_STOPPED)
		tell_once(pool, summary);
	warn_once(pool, trial.warnings);
	trial_free(&trial);
}

static void read_worker(struct pool *pool, struct job job, int output, int status)
{
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *summary = NULL;
	const char *last_line = "";
	struct error ignored;
	char *rest = NULL;

	if (lseek(output, 0, SEEK_SET) < 0 ||
	    !file_read_fd(output, "a worker's output", OUTPUT_LIMIT, &text, &ignored) || !text.data)
		buffer_add_char(&text, '\n');
	for (char *line = strtok_r(text.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest))
		if (summary || *line != '{' || !json_parse(line, strlen(line), &summary, &ignored))
			last_line = line;
	/* A run that could not be recorded, as on a full disk, stops the others too. */
	if (json_get_text(summary, "dir") &&
	    outcome_named(json_get_text(summary, "outcome")) != OUTCOME_CRASHED)
		note_run(pool, job.run, summary);
	else if (status <= 128)
		note_no_run(pool, summary ? (struct job){ job.run, LAUNCHES } : job, status,
			    last_line);
}

static void reap(void *context, short revents)
{
	struct pool *pool = context;
	struct signalfd_siginfo info;
	int status;

	(void)revents;
	while (read(pool->children, &info, sizeof(info)) > 0)
		;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		size_t at = 0;

		while (at < pool->count && pool->workers[at].pid != pid)
			at++;
		if (at == pool->count)
			continue;

		OWNED(fd) int output = pool->workers[at].output;
		struct job job = pool->workers[at].job;

		pool->workers[at] = pool->workers[--pool->count];
		read_worker(pool, job, output,
			    WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	}
}

/* The workers see the kill switch for themselves, and their runs say so. A signal is passed on. */
static bool obey_sentinel(struct pool *pool)
{
	if (sentinel_check(pool->campaign->sentinel, &pool->why))
		return false;
	pool->stopping = true;
	for (size_t i = 0; i < pool->count && error_is(&pool->why, ERR_INTERRUPTED(0)); i++)
		(void)kill(pool->workers[i].pid, SIGTERM);
	return true;
}

static int compare_runs(const void *left, const void *right, void *context)
{
	size_t a = *(const size_t *)left, b = *(const size_t *)right;
	const unsigned *failures = context;

	if (failures[a] != failures[b])
		return failures[a] < failures[b] ? -1 : 1;
	return (a > b) - (a < b);
}

/* Those that failed least often come first, so that runs that always fail cannot bar the rest. */
static size_t *list_unfinished(const struct campaign *campaign, size_t *count)
{
	size_t *runs = memory_new(campaign->counts.runs + 1, sizeof(*runs));

	*count = 0;
	for (size_t run = campaign_first(campaign, campaign->shard);
	     run < campaign_end(campaign, campaign->shard); run++)
		if (!campaign->finished[run])
			runs[(*count)++] = run;
	qsort_r(runs, *count, sizeof(*runs), compare_runs, campaign->failures);
	return runs;
}

static void work(struct pool *pool, size_t jobs)
{
	struct campaign *campaign = pool->campaign;
	size_t next = 0, end;
	OWNED(memory) size_t *runs = list_unfinished(campaign, &end);
	bool alarmed = false;

	for (;;) {
		alarmed = alarmed || obey_sentinel(pool);
		if (!pool->stopping && (pool->again_count || next < end) && pool->count < jobs) {
			start_run(pool, pool->again_count ? pool->again[--pool->again_count]
							  : (struct job){ runs[next++] });
			continue;
		}
		tell_of_waiting_acts(pool);
		campaign->counts.running = pool->count;
		campaign_tell(campaign, NULL);
		if (pool->count == 0)
			return;
		loop_turn(campaign->loop, clock_now_ms() + TICK_MS);
	}
}

static size_t within_descriptor_limit(const struct campaign *campaign, size_t jobs)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || jobs + SPARE_DESCRIPTORS <= limit.rlim_cur)
		return jobs;
	jobs = limit.rlim_cur > SPARE_DESCRIPTORS ? limit.rlim_cur - SPARE_DESCRIPTORS : 1;

	OWNED(str) char *notice = string_format("`ulimit -n` leaves room for %zu jobs.", jobs);

	campaign_tell(campaign, notice);
	return jobs;
}

bool workers_run(struct campaign *campaign, size_t jobs, struct error *err)
{
	sigset_t child;

	(void)sigemptyset(&child);
	(void)sigaddset(&child, SIGCHLD);
	(void)sigprocmask(SIG_BLOCK, &child, NULL);

	OWNED(fd) int children = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);

	if (children < 0)
		return error_set(err, ERR_IO, "cannot watch for workers: %m");

	OWNED(memory) struct worker *workers = memory_new(jobs, sizeof(*workers));
	OWNED(str) char *program = paths_self();
	OWNED(json) json_t *told = json_object();
	struct pool pool = { campaign, program, workers, .children = children, .told = told };
	struct watch *watch = loop_watch(campaign->loop, children, POLLIN, reap, &pool);

	for (size_t i = 0; i < json_array_size(campaign->plan->warnings); i++)
		json_set_bool(told, json_string_value(json_array_get(campaign->plan->warnings, i)),
			      true);
	pool.again = memory_new(jobs, sizeof(*pool.again));
	pool.outage = outage_new(campaign->plan);
	work(&pool, within_descriptor_limit(campaign, jobs));
	watch_cancel(watch);
	outage_free(&pool.outage);
	free(pool.again);
	if (pool.stopping)
		*err = pool.why;
	return !pool.stopping;
}
