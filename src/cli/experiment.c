/* agent-cage experiment */
#include <stdio.h>

#include "cli/conduct.h"
#include "study/experiment/manifest.h"
#include "study/report/render.h"

static int print_estimate(const struct arguments *arguments, struct campaign *campaign,
			  struct error *err)
{
	const struct experiment *experiment = &campaign->plan->experiment;
	OWNED(json) json_t *estimate = NULL;

	if (!conduct_estimate(campaign, &estimate, err))
		return err->status;

	OWNED(str) char *calls = conduct_calls_line(estimate);

	*err = campaign->plan->locked;
	if (arguments_has(arguments, "json")) {
		command_print_json(estimate);
		return err->status;
	}
	printf("%s: %zu cells x %zu repeats = %zu runs\n", experiment->name, experiment->cells,
	       experiment->repeats, campaign->plan->runs);
	printf("Still to run%s: %zu\n", campaign->shard.count ? " in this shard" : "",
	       campaign->counts.runs - campaign->counts.finished);
	printf("%s\n", calls);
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
		conduct_print_shard(campaign);
	}
}

static int run(const struct arguments *arguments, struct error *err)
{
	bool dry = arguments_has(arguments, "dry-run"), concluded;
	OWNED(plan) struct plan plan = { 0 };
	OWNED(json) json_t *report = NULL;
	struct conduct conduct;

	if (!conduct_open(&conduct, arguments, dry, err))
		return err->status;

	struct plan_setup setup = conduct_plan_setup(&conduct, dry);

	setup.path = arguments->words[0];
	if (!plan_make(&plan, &setup, err))
		return err->status;

	OWNED(campaign) struct campaign campaign = conduct_campaign(&conduct, &plan);

	if (dry)
		return print_estimate(arguments, &campaign, err);

	bool whole = conduct_run(&conduct, &campaign, &concluded, &report, err);

	if (concluded)
		print_result(arguments, &campaign, report);
	return whole ? 0 : err->status;
}

static const struct flag flags[] = {
	{ "jobs", "N", "Runs at once (default: the cores; with --slurm, 1 in each shard)" },
	{ "dry-run", NULL, "Check every cell, and give the number of runs and the most calls" },
	FLAG_SHARD,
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
