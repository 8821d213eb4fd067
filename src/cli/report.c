/* agent-cage report */
#include "study/report/report.h"

#include <stdio.h>

#include "base/file.h"
#include "cli/command.h"
#include "study/report/render.h"

static void print(const struct arguments *arguments, const json_t *report, const char *runs)
{
	OWNED(buffer) struct buffer text = { 0 }, cautions = { 0 };
	OWNED(str) char *whole = path_resolve(runs);

	if (arguments_has(arguments, "json"))
		command_print_json(report);
	else if (arguments_has(arguments, "csv"))
		render_csv(&text, report);
	else if (arguments_has(arguments, "html"))
		render_html(&text, report, whole);
	else
		render_table(&text, report);
	(void)fputs(buffer_text(&text), stdout);
	if (arguments_has(arguments, "csv"))
		render_caution_lines(&cautions, report);
	(void)fputs(buffer_text(&cautions), stderr);
}

static int run(const struct arguments *arguments, struct error *err)
{
	const char *runs;
	const struct report_query query = {
		.by = arguments_get(arguments, "by"),
		.compare = arguments_get(arguments, "compare"),
		.where = arguments_get(arguments, "where"),
		.metrics = arguments_get(arguments, "metrics"),
	};
	int formats = arguments_has(arguments, "json") + arguments_has(arguments, "csv") +
		      arguments_has(arguments, "html");
	OWNED(sample) struct sample sample = { 0 };
	OWNED(json) json_t *report = NULL;

	if (formats > 1)
		return arguments_misuse(arguments, err, "give one of --csv, --json and --html");
	if (!arguments_runs_or_word(arguments, &runs, err) || !sample_check_folder(runs, err) ||
	    !sample_load(&sample, runs, err) || !report_build(&sample, &query, &report, err))
		return err->status;
	print(arguments, report, runs);
	return 0;
}

static const struct flag flags[] = {
	{ "by", "FACTOR,...", "A row for each mix of levels (default: the factors that vary)" },
	{ "compare", "FACTOR=A,B", "The paired difference between two levels" },
	{ "where", "FACTOR=LEVEL,...", "Only the runs that have these levels" },
	{ "metrics", "NAME,...", "Only these metrics" },
	FLAG_RUNS,
	{ "csv", NULL, "Print CSV" },
	FLAG_JSON,
	{ "html", NULL, "Print one self-contained web page" },
	{ 0 },
};

const struct command report_command = {
	.name = "report",
	.usage = "[RUNS-DIR]",
	.summary = "Give the rate of each check and tag, with intervals and paired comparisons",
	.details =
		"Runs that failed, crashed, were refused or met a limit are shown beside each "
		"rate,\n"
		"and never counted in it. `agent-cage verify` checks the evidence; this does not.",
	.flags = flags,
	.max_words = 1,
	.run = run,
};
