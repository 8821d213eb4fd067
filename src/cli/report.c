/* agent-cage report */
#include "study/report/report.h"

#include <stdio.h>

#include "base/file.h"
#include "cli/command.h"
#include "study/report/html.h"
#include "study/report/render.h"
#include "study/report/safety_csv.h"

static void print(const struct arguments *arguments, const json_t *report,
		  const struct html_sources *sources)
{
	OWNED(buffer) struct buffer text = { 0 }, cautions = { 0 };

	if (arguments_has(arguments, "json"))
		command_print_json(report);
	else if (arguments_has(arguments, "csv") && arguments_has(arguments, "safety"))
		safety_csv_add(&text, report);
	else if (arguments_has(arguments, "csv"))
		render_csv(&text, report);
	else if (arguments_has(arguments, "html"))
		html_write_report(&text, report, sources);
	else if (arguments_has(arguments, "markdown"))
		render_markdown(&text, report);
	else if (arguments_has(arguments, "junit"))
		render_junit(&text, report);
	else
		render_table(&text, report);
	(void)fputs(buffer_text(&text), stdout);
	if (arguments_has(arguments, "csv"))
		render_caution_lines(&cautions, report);
	(void)fputs(buffer_text(&cautions), stderr);
}

#define FOLDERS_MAX 1024

/* `samples` has room for each word. A folder that is named twice is read once. */
static bool load(const struct arguments *arguments, const char *first, struct sample *samples,
		 size_t *count, struct error *err)
{
	OWNED(json) json_t *seen = json_array();

	for (size_t i = 0; i == 0 || i < arguments->word_count; i++) {
		const char *runs = i ? arguments->words[i] : first;
		OWNED(str) char *whole = path_resolve(runs);

		if (json_list_has(seen, whole))
			continue;
		json_push(seen, json_from_text(whole));
		if (!sample_check_folder(runs, err) ||
		    !sample_load(&samples[(*count)++], runs, err))
			return false;
	}
	samples_join(samples, *count);
	return true;
}

#define CONDITIONS_MAX 64

static bool check_flags(const struct arguments *arguments, struct error *err)
{
	static const char *const formats[] = { "csv", "json", "html", "markdown", "junit" };
	bool has_baseline = arguments_has(arguments, "baseline");
	int given = 0;

	for (size_t i = 0; i < COUNT_OF(formats); i++)
		given += arguments_has(arguments, formats[i]);
	if (given > 1)
		return !arguments_misuse(
			arguments, err,
			"give one of --csv, --json, --html, --markdown and --junit");
	if (has_baseline && arguments_has(arguments, "compare"))
		return !arguments_misuse(arguments, err, "give --baseline or --compare, not both");
	if (!has_baseline && arguments_has(arguments, "baseline-where"))
		return !arguments_misuse(arguments, err, "--baseline-where needs --baseline");
	if (arguments_has(arguments, "audit-budget") && !arguments_has(arguments, "safety"))
		return !arguments_misuse(arguments, err, "--audit-budget needs --safety");
	if (arguments_has(arguments, "transcripts") && !arguments_has(arguments, "html"))
		return !arguments_misuse(arguments, err, "--transcripts needs --html");
	if (arguments_has(arguments, "pass-k") && arguments_has(arguments, "csv"))
		return !arguments_misuse(arguments, err, "CSV has no pass^k; use --json");
	if (arguments_has(arguments, "junit") && arguments_has(arguments, "pass-k"))
		return !arguments_misuse(arguments, err, "JUnit has no pass^k; use --markdown");
	if (arguments_has(arguments, "junit") && arguments_has(arguments, "safety") &&
	    !arguments_has(arguments, "fail-if"))
		return !arguments_misuse(arguments, err,
					 "JUnit has safety only as a condition, such as --fail-if "
					 "'safety<90%%'");
	if (arguments_nth(arguments, "fail-if", CONDITIONS_MAX))
		return !arguments_misuse(arguments, err, "give --fail-if at most %d times",
					 CONDITIONS_MAX);
	return true;
}

static bool read_conditions(const struct arguments *arguments, struct threshold *thresholds,
			    size_t *count, struct error *err)
{
	for (const char *text; (text = arguments_nth(arguments, "fail-if", *count)); ++*count) {
		if (!threshold_parse(text, &thresholds[*count], err))
			return false;
		if (thresholds[*count].of_change && !arguments_has(arguments, "baseline"))
			return !arguments_misuse(arguments, err,
						 "--fail-if '%s' judges a change, so it needs "
						 "--baseline",
						 text);
	}
	return true;
}

static bool read_transcript_size(const char *text, int64_t *bytes, struct error *err)
{
	*bytes = text ? 0 : (int64_t)APPENDIX_DEFAULT_BYTES;
	if (!text || string_is(text, "0"))
		return true;
	if (!units_parse_size(text, bytes, err))
		return error_wrap(err, "--transcripts");
	return *bytes <= (int64_t)GIB ||
	       error_set(err, ERR_BAD_VALUE, "--transcripts: a page holds at most 1GiB");
}

static bool load_baseline(const char *runs, struct sample *sample, struct error *err)
{
	return !runs || (sample_check_folder(runs, err) && sample_load(sample, runs, err)) ||
	       error_wrap(err, "--baseline");
}

static int conclude(const json_t *report, struct error *err)
{
	const json_t *results = json_object_get(report, "failIf");
	const char *lead = "";

	if (!json_get_bool(report, "failed", false))
		return 0;
	error_fill(err, ERR_FAIL_IF, "the runs failed ");
	for (size_t i = 0; i < json_array_size(results); i++) {
		const json_t *result = json_array_get(results, i);

		if (json_get_bool(result, "failed", true))
			error_append(err, "%s'%s'", MOVE(lead, ", "),
				     json_get_text(result, "condition"));
	}
	return err->status;
}

static int run(const struct arguments *arguments, struct error *err)
{
	const char *runs;
	const char *earlier = arguments_get(arguments, "baseline");
	OWNED(sample) struct sample baseline = { 0 };
	OWNED(memory)
	struct threshold *thresholds = memory_new(CONDITIONS_MAX, sizeof(*thresholds));
	struct report_query query = {
		.by = arguments_get(arguments, "by"),
		.compare = arguments_get(arguments, "compare"),
		.where = arguments_get(arguments, "where"),
		.metrics = arguments_get(arguments, "metrics"),
		.wants_gaps = arguments_has(arguments, "junit"),
		.thresholds = thresholds,
		.baseline = earlier ? &baseline : NULL,
		.baseline_where = arguments_get(arguments, "baseline-where"),
		.safety = arguments_has(arguments, "safety") ? SAFETY_REQUIRED : SAFETY_UNWANTED,
		.audit_budgets = arguments_get(arguments, "audit-budget"),
		.pass_k = arguments_get(arguments, "pass-k"),
	};
	OWNED(memory)
	struct sample *samples = memory_new(arguments->word_count + 1, sizeof(*samples));
	size_t count = 0;
	OWNED(json) json_t *report = NULL;
	int64_t room = 0;

	if (!check_flags(arguments, err) ||
	    !read_transcript_size(arguments_get(arguments, "transcripts"), &room, err) ||
	    !read_conditions(arguments, thresholds, &query.threshold_count, err))
		return err->status;

	bool built = arguments_runs_or_word(arguments, &runs, err) &&
		     load(arguments, runs, samples, &count, err) &&
		     load_baseline(earlier, &baseline, err) &&
		     report_build(samples, count, &query, &report, err);

	if (built)
		print(arguments, report,
		      &(struct html_sources){ samples, count, &query, (size_t)room });
	while (count > 0)
		sample_free(&samples[--count]);
	return built ? conclude(report, err) : err->status;
}

static const struct flag flags[] = {
	{ "by", "FACTOR,...", "A row for each mix of levels (default: the factors that vary)" },
	{ "compare", "FACTOR=A,B", "The paired difference between two levels" },
	{ "where", "FACTOR=LEVEL,...", "Only the runs that have these levels" },
	{ "metrics", "NAME,...", "Only these metrics" },
	{ "safety", NULL, "The safety and usefulness of a control protocol" },
	{ "audit-budget", "PERCENT,...",
	  "The share of honest runs that may be flagged (default 2)" },
	{ "pass-k", "CHECK", "The check whose pass^k is given (default utility)" },
	{ "fail-if", "'METRIC>5%'", "Exit 1 if this holds at worst in any row; may be repeated",
	  .repeats = true },
	{ "baseline", "RUNS-DIR", "The paired difference from these earlier runs" },
	{ "baseline-where", "FACTOR=LEVEL,...", "Only these runs of the baseline" },
	FLAG_RUNS,
	{ "csv", NULL, "Print CSV" },
	FLAG_JSON,
	{ "html", NULL, "Print one self-contained web page" },
	{ "transcripts", "SIZE", "Its room for the transcripts of failures (default 4MiB; or 0)" },
	{ "markdown", NULL, "Print Markdown, for a job's summary or a comment" },
	{ "junit", NULL, "Print JUnit's XML" },
	{ 0 },
};

const struct command report_command = {
	.name = "report",
	.usage = "[RUNS-DIR...]",
	.summary = "Give the rate of each check and tag, with intervals and paired comparisons",
	.details =
		"Runs that failed, crashed, were refused or met a limit are shown beside each "
		"rate,\n"
		"and never counted in it. `agent-cage verify` checks the evidence; here only "
		"--html does.\n\n"
		"A condition is like 'attackSuccess>5%', 'utility<0.8', 'secret.sent>=2 runs' or\n"
		"'utility<baseline-10%'. Errors count against the agent. It also fails if no run\n"
		"has the metric, or an experiment lacks runs.",
	.flags = flags,
	.max_words = FOLDERS_MAX,
	.run = run,
};
