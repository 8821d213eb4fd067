/* agent-cage experiment */
#include <stdio.h>
#include <string.h>

#include "base/spawn.h"
#include "base/text.h"
#include "broker/user.h"
#include "cli/launch.h"
#include "study/experiment/manifest.h"
#include "study/experiment/slurm.h"
#include "study/experiment/workers.h"
#include "study/report/render.h"

enum { BAR_WIDTH = 24, REDRAW_MS = 100, LOG_LINE_MS = 10000 };

struct options {
	int64_t jobs, shards;
	struct shard shard;
	bool slurm;
};

/* On a terminal, one line that is drawn again and again. Elsewhere, a line now and then. */
struct meter {
	bool quiet, on_terminal, drawn;
	int64_t began_ms, shown_ms;
	size_t finished_before;
};

static void add_time_left(struct buffer *line, const struct meter *meter,
			  const struct progress_counts *counts)
{
	if (counts->finished <= meter->finished_before || counts->finished >= counts->runs)
		return;

	size_t seconds = (size_t)(clock_now_ms() - meter->began_ms) *
				 (counts->runs - counts->finished) /
				 (counts->finished - meter->finished_before) / 1000 +
			 1;

	buffer_printf(line, ", about %zu:%02zu:%02zu left", seconds / 3600, seconds / 60 % 60,
		      seconds % 60);
}

static void erase(struct meter *meter)
{
	if (MOVE(meter->drawn, false))
		(void)fputs("\r\033[K", stderr);
}

static void draw(struct meter *meter, const struct progress_counts *counts)
{
	OWNED(buffer) struct buffer line = { 0 };

	buffer_add_char(&line, '[');
	for (size_t i = 1; i <= BAR_WIDTH; i++)
		buffer_add_char(&line,
				i * counts->runs <= counts->finished * BAR_WIDTH ? '#' : '.');
	buffer_printf(&line, "] %zu/%zu, %zu running, %zu errors", counts->finished, counts->runs,
		      counts->running, counts->errors);
	add_time_left(&line, meter, counts);
	(void)fprintf(stderr, meter->on_terminal ? "\r%s\033[K" : "%s\n", line.data);
	meter->drawn = meter->on_terminal;
	meter->shown_ms = clock_now_ms();
}

static void observe(void *context, const struct progress_counts *counts, const char *notice)
{
	struct meter *meter = context;
	OWNED(buffer) struct buffer line = { 0 };

	if (meter->quiet)
		return;
	if (notice) {
		erase(meter);
		text_add_printable(&line, notice, strlen(notice), TEXT_ONE_LINE);
		(void)fprintf(stderr, "%s\n", buffer_text(&line));
	} else if (clock_now_ms() - meter->shown_ms >=
		   (meter->on_terminal ? REDRAW_MS : LOG_LINE_MS)) {
		draw(meter, counts);
	}
}

/* Schedulers count from 0 or from 1, so N stands for 0. */
static bool read_shard(const char *text, struct shard *shard, struct error *err)
{
	const char *slash = strchr(text, '/');
	OWNED(str) char *first = string_copy_bytes(text, strcspn(text, "/"));
	int64_t index, count;

	if (!slash || !units_parse_integer(slash + 1, 1, EXPERIMENT_SHARD_LIMIT, &count, err) ||
	    !units_parse_integer(first, 0, count, &index, err))
		return error_set(
			err, ERR_USAGE,
			"--shard: '%.40s' is not I/N, with N from 1 to %d and I from 0 to N", text,
			EXPERIMENT_SHARD_LIMIT);
	*shard = (struct shard){ (size_t)(index % count), (size_t)count };
	return true;
}

static bool read_options(const struct arguments *arguments, struct options *options,
			 struct error *err)
{
	const char *shard = arguments_get(arguments, "shard");

	*options = (struct options){ .jobs = 1, .slurm = arguments_has(arguments, "slurm") };
	if (!options->slurm)
		options->jobs = spawn_core_count();
	if (options->slurm && shard)
		return !arguments_misuse(arguments, err, "give --slurm or --shard, not both");
	if (!options->slurm && arguments_has(arguments, "shards"))
		return !arguments_misuse(arguments, err, "--shards goes with --slurm");
	return arguments_integer(arguments, "jobs", 1, WORKERS_LIMIT, &options->jobs, err) &&
	       arguments_integer(arguments, "shards", 1, EXPERIMENT_SHARD_LIMIT, &options->shards,
				 err) &&
	       (!shard || read_shard(shard, &options->shard, err));
}

static int print_estimate(const struct arguments *arguments, struct campaign *campaign,
			  struct error *err)
{
	const struct experiment *experiment = &campaign->plan->experiment;
	OWNED(json) json_t *estimate = NULL;

	if (!campaign_survey(campaign, err) || !campaign_check_repeats(campaign, err) ||
	    !campaign_estimate(campaign, &estimate, err))
		return err->status;

	long long calls = json_get_integer(estimate, "maxCalls", -1);

	*err = campaign->plan->locked;
	if (arguments_has(arguments, "json")) {
		command_print_json(estimate);
		return err->status;
	}
	printf("%s: %zu cells x %zu repeats = %zu runs\n", experiment->name, experiment->cells,
	       experiment->repeats, campaign->plan->runs);
	printf("Still to run%s: %zu\n", campaign->shard.count ? " in this shard" : "",
	       campaign->counts.runs - campaign->counts.finished);
	if (calls < 0)
		printf("Model calls: no bound; set budget.maxCalls\n");
	else if (calls == 0)
		printf("Model calls: none\n");
	else
		printf("Model calls: at most %lld, or %lld if none is retried\n", calls,
		       (long long)json_get_integer(estimate, "maxCallsWithoutRetries", 0));
	return err->status;
}

static void print_result(const struct arguments *arguments, const struct campaign *campaign,
			 const json_t *report)
{
	const char *name = campaign->plan->experiment.name;
	const struct progress_counts *counts = &campaign->counts;
	OWNED(str) char *page = report ? manifest_path(campaign->runs, name, "report.html") : NULL;
	OWNED(buffer) struct buffer table = { 0 };

	if (arguments_has(arguments, "json")) {
		OWNED(json)
		json_t *result = json_pack(
			"{s:s, s:I, s:I, s:I, s:o}", "name", name, "runs", (json_int_t)counts->runs,
			"finished", (json_int_t)counts->finished, "errors",
			(json_int_t)counts->errors, "report", json_from_text(page));

		command_print_json(result);
	} else if (report) {
		render_table(&table, report);
		printf("%sReport: %s\n", buffer_text(&table), page);
	} else {
		printf("Shard %zu/%zu of %s: %zu of %zu runs finished, %zu with errors\n",
		       campaign->shard.index, campaign->shard.count, name, counts->finished,
		       counts->runs, counts->errors);
	}
}

/* As when a model always answers a tool's result with nothing. */
static bool fails_each_time(const struct trial *failure)
{
	return failure->setback.kind == SETBACK_OWN && failure->earlier &&
	       string_is(failure->setback.cause, failure->earlier->setback.cause);
}

static int explain_shortfall(const struct campaign *campaign, bool slurm, struct error *err)
{
	OWNED(str)
	char *folder = manifest_path(campaign->runs, campaign->plan->experiment.name, NULL);

	const struct trial *failure = campaign->last_failure;

	if (!campaign_check_budget(campaign, err))
		return err->status;
	error_fill(err, ERR_EXPERIMENT_INCOMPLETE,
		   "%zu of %zu runs did not finish; run the same command to resume%s%s",
		   campaign->counts.runs - campaign->counts.finished, campaign->counts.runs,
		   slurm ? "; the shards' logs are in " : "", slurm ? folder : "");
	if (failure && fails_each_time(failure))
		error_append(err, "; a model may end a run in the same way every time, so resuming "
				  "may not help, and the report has such runs under errors");
	if (failure)
		error_append(err, "; the last to fail met %s: %s", failure->setback.cause,
			     failure->setback.reason);
	return err->status;
}

static int conduct(const struct arguments *arguments, const struct options *options,
		   struct campaign *campaign, struct error *err)
{
	struct slurm_setup cluster = { arguments->words[0], (size_t)options->shards,
				       (size_t)options->jobs };
	struct meter *meter = campaign->observer_context;
	OWNED(json) json_t *report = NULL;
	struct error why;

	if ((options->slurm && !slurm_check_installed(err)) || !campaign_begin(campaign, err))
		return err->status;
	meter->began_ms = clock_now_ms();
	meter->finished_before = campaign->counts.finished;

	bool went_on = options->slurm ? slurm_run(campaign, &cluster, &why)
				      : workers_run(campaign, (size_t)options->jobs, &why);

	erase(meter);
	/* If Slurm fails before any run has finished, there is nothing to report. */
	if (went_on || campaign->counts.finished || !error_is(&why, ERR_SLURM_FAILED)) {
		if (campaign_conclude(campaign, &report, err))
			print_result(arguments, campaign, report);
		else if (went_on)
			return err->status;
		else
			error_append(&why, "; and no report was written: %s", err->message);
	}
	if (!went_on) {
		*err = why;
		return err->status;
	}
	return campaign->counts.finished == campaign->counts.runs
		       ? 0
		       : explain_shortfall(campaign, options->slurm, err);
}

static bool choose(const void *arguments, struct run_plan *plan, struct error *err)
{
	return launch_choose_workload(arguments, plan, err);
}

static void print_warnings(const struct campaign *campaign)
{
	const json_t *warnings = campaign->plan->warnings;

	for (size_t i = 0; i < json_array_size(warnings); i++) {
		OWNED(str)
		char *notice = string_format("warning: %s",
					     json_string_value(json_array_get(warnings, i)));

		campaign_tell(campaign, notice);
	}
}

static int run(const struct arguments *arguments, struct error *err)
{
	const char *runs = arguments_runs(arguments), *user = arguments_get(arguments, "user");
	bool dry = arguments_has(arguments, "dry-run");
	struct plan_setup setup = { arguments->words[0], runs, choose, arguments, dry };
	struct meter meter = { arguments_has(arguments, "quiet"),
			       isatty(STDERR_FILENO) && !string_is(getenv("TERM"), "dumb") };
	OWNED(plan) struct plan plan = { 0 };
	struct options options;

	if (!read_options(arguments, &options, err) || (!dry && !kill_switch_check(runs, err)) ||
	    (user && !dry && !(user_give_folder(user, runs, err) && user_become(user, err))) ||
	    !plan_make(&plan, &setup, err))
		return err->status;

	OWNED(campaign)
	struct campaign campaign = { &plan, runs, options.shard, observe, &meter, .lock = -1 };

	print_warnings(&campaign);
	return dry ? print_estimate(arguments, &campaign, err)
		   : conduct(arguments, &options, &campaign, err);
}

static const struct flag flags[] = {
	{ "jobs", "N", "Runs at once (default: the cores; with --slurm, 1 in each shard)" },
	{ "dry-run", NULL, "Check every cell, and give the number of runs and the most calls" },
	{ "shard", "I/N", "Make only the Ith of N shares of the runs, counted from 0 or from 1" },
	{ "slurm", NULL, "Submit a Slurm job array, wait for it, and merge the result" },
	{ "shards", "N", "The size of that array (default: slurm.shards in the file, or 8)" },
	FLAG_RUNS,
	FLAG_USER,
	FLAG_QUIET,
	FLAG_JSON,
	{ 0 },
};

const struct command experiment_command = {
	.name = "experiment",
	.usage = "FILE",
	.summary = "Run every mix of an experiment's factors, in parallel, and report the rates",
	.details =
		"A signal, the kill switch, a spent budget or a failure that every run meets\n"
		"stops it with a partial report. The same command then resumes it: it makes again\n"
		"each run that gave no result, and no other. Raise 'repeats' to extend it.",
	.flags = flags,
	.min_words = 1,
	.max_words = 1,
	.run = run,
};
