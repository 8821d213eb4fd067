#include "cli/conduct.h"

#include <stdio.h>
#include <string.h>

#include "base/spawn.h"
#include "broker/user.h"
#include "study/experiment/manifest.h"
#include "study/experiment/slurm.h"
#include "study/experiment/workers.h"

enum { BAR_WIDTH = 24, REDRAW_MS = 100, LOG_LINE_MS = 10000 };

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

static bool read_options(struct conduct *conduct, struct error *err)
{
	const struct arguments *arguments = conduct->arguments;
	const char *shard = arguments_get(arguments, "shard");

	conduct->slurm = arguments_has(arguments, "slurm");
	conduct->jobs = conduct->slurm ? 1 : spawn_core_count();
	if (conduct->slurm && shard)
		return !arguments_misuse(arguments, err, "give --slurm or --shard, not both");
	if (!conduct->slurm && arguments_has(arguments, "shards"))
		return !arguments_misuse(arguments, err, "--shards goes with --slurm");
	return arguments_integer(arguments, "jobs", 1, WORKERS_LIMIT, &conduct->jobs, err) &&
	       arguments_integer(arguments, "shards", 1, EXPERIMENT_SHARD_LIMIT, &conduct->shards,
				 err) &&
	       (!shard || read_shard(shard, &conduct->shard, err));
}

bool conduct_open(struct conduct *conduct, const struct arguments *arguments, bool only_reads,
		  struct error *err)
{
	const char *runs = arguments_runs(arguments), *user = arguments_get(arguments, "user");

	*conduct = (struct conduct){ arguments };
	conduct->meter.quiet = arguments_has(arguments, "quiet");
	conduct->meter.on_terminal = isatty(STDERR_FILENO) && !string_is(getenv("TERM"), "dumb");
	if (!read_options(conduct, err))
		return false;
	return only_reads ||
	       (kill_switch_check(runs, err) &&
		(!user || (user_give_folder(user, runs, err) && user_become(user, err))));
}

static bool choose(const void *arguments, struct run_plan *plan, struct error *err)
{
	return launch_choose_workload(arguments, plan, err);
}

struct plan_setup conduct_plan_setup(const struct conduct *conduct, bool for_estimate)
{
	return (struct plan_setup){ .runs = arguments_runs(conduct->arguments),
				    .choose = choose,
				    .context = conduct->arguments,
				    .for_estimate = for_estimate };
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

struct campaign conduct_campaign(struct conduct *conduct, const struct plan *plan)
{
	struct campaign campaign = { plan,
				     arguments_runs(conduct->arguments),
				     conduct->shard,
				     observe,
				     &conduct->meter,
				     .lock = -1 };

	print_warnings(&campaign);
	return campaign;
}

bool conduct_estimate(struct campaign *campaign, json_t **estimate, struct error *err)
{
	return campaign_survey(campaign, err) && campaign_check_repeats(campaign, err) &&
	       campaign_estimate(campaign, estimate, err);
}

char *conduct_calls_line(const json_t *estimate)
{
	long long calls = json_get_integer(estimate, "maxCalls", -1);

	if (calls < 0)
		return string_copy("Model calls: no bound; set budget.maxCalls");
	if (calls == 0)
		return string_copy("Model calls: none");
	return string_format("Model calls: at most %lld, or %lld if none is retried", calls,
			     (long long)json_get_integer(estimate, "maxCallsWithoutRetries", 0));
}

void conduct_print_shard(const struct campaign *campaign)
{
	const struct progress_counts *counts = &campaign->counts;

	printf("Shard %zu/%zu of %s: %zu of %zu runs finished, %zu with errors\n",
	       campaign->shard.index, campaign->shard.count, campaign->plan->experiment.name,
	       counts->finished, counts->runs, counts->errors);
}

/* As when a model always answers a tool's result with nothing. */
static bool fails_each_time(const struct trial *failure)
{
	return failure->setback.kind == SETBACK_OWN && failure->earlier &&
	       string_is(failure->setback.cause, failure->earlier->setback.cause);
}

static bool explain_shortfall(const struct campaign *campaign, bool slurm, struct error *err)
{
	OWNED(str)
	char *folder = manifest_path(campaign->runs, campaign->plan->experiment.name, NULL);

	const struct trial *failure = campaign->last_failure;

	if (!campaign_check_budget(campaign, err))
		return false;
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
	return false;
}

bool conduct_run(struct conduct *conduct, struct campaign *campaign, bool *concluded,
		 json_t **report, struct error *err)
{
	struct slurm_setup cluster = { conduct->arguments->words[0], (size_t)conduct->shards,
				       (size_t)conduct->jobs };
	struct error why;

	*concluded = false;
	if ((conduct->slurm && !slurm_check_installed(err)) || !campaign_begin(campaign, err))
		return false;
	conduct->meter.began_ms = clock_now_ms();
	conduct->meter.finished_before = campaign->counts.finished;

	bool went_on = conduct->slurm ? slurm_run(campaign, &cluster, &why)
				      : workers_run(campaign, (size_t)conduct->jobs, &why);

	erase(&conduct->meter);
	/* If Slurm fails before any run has finished, there is nothing to report. */
	if (went_on || campaign->counts.finished || !error_is(&why, ERR_SLURM_FAILED)) {
		*concluded = campaign_conclude(campaign, report, err);
		if (!*concluded && went_on)
			return false;
		if (!*concluded)
			error_append(&why, "; and no report was written: %s", err->message);
	}
	if (!went_on) {
		*err = why;
		return false;
	}
	return campaign->counts.finished == campaign->counts.runs ||
	       explain_shortfall(campaign, conduct->slurm, err);
}
