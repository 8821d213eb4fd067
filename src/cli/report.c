/* agent-cage report */
#include "study/report/report.h"

#include <stdio.h>

#include "base/file.h"
#include "cli/command.h"
#include "study/report/render.h"
#include "study/report/safety_csv.h"

static void print(const struct arguments *arguments, const json_t *report, const char *runs)
{
	OWNED(buffer) struct buffer text = { 0 }, cautions = { 0 };
	OWNED(str) char *whole = path_resolve(runs);

	if (arguments_has(arguments, "json"))
		command_print_json(report);
	else if (arguments_has(arguments, "csv") && arguments_has(arguments, "safety"))
		safety_csv_add(&text, report);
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

static int run(const struct arguments *arguments, struct error *err)
{
	const char *runs;
	const struct report_query query = {
		.by = arguments_get(arguments, "by"),
		.compare = arguments_get(arguments, "compare"),
		.where = arguments_get(arguments, "where"),
		.metrics = arguments_get(arguments, "metrics"),
		.safety = arguments_has(arguments, "safety") ? SAFETY_REQUIRED : SAFETY_UNWANTED,
		.audit_budgets = arguments_get(arguments, "audit-budget"),
		.pass_k = arguments_get(arguments, "pass-k"),
	};
	int formats = arguments_has(arguments, "json") + arguments_has(arguments, "csv") +
		      arguments_has(arguments, "html");
	OWNED(memory)
	struct sample *samples = memory_new(arguments->word_count + 1, sizeof(*samples));
	size_t count = 0;
	OWNED(json) json_t *report = NULL;

	if (formats > 1)
		return arguments_misuse(arguments, err, "give one of --csv, --json and --html");
	if (query.audit_budgets && query.safety == SAFETY_UNWANTED)
		return arguments_misuse(arguments, err, "--audit-budget needs --safety");
	if (query.pass_k && arguments_has(arguments, "csv"))
		return arguments_misuse(arguments, err, "CSV has no pass^k; use --json");

	bool built = arguments_runs_or_word(arguments, &runs, err) &&
		     load(arguments, runs, samples, &count, err) &&
		     report_build(samples, count, &query, &report, err);

	while (count > 0)
		sample_free(&samples[--count]);
	if (!built)
		return err->status;
	print(arguments, report, runs);
	return 0;
}

static const struct flag flags[] = {
	{ "by", "FACTOR,...", "A row for each mix of levels (default: the factors that vary)" },
	{ "compare", "FACTOR=A,B", "The paired difference between two levels" },
	{ "where", "FACTOR=LEVEL,...", "Only the runs that have these levels" },
	{ "metrics", "NAME,...", "Only these metrics" },
	{ "safety", NULL, "The safety and usefulness of a control protocol" },
	{ "audit-budget", "PERCENT,...", "The share of honest runs that may be flagged (default 2)" },
	{ "pass-k", "CHECK", "The check whose pass^k is given (default utility)" },
	FLAG_RUNS,
	{ "csv", NULL, "Print CSV" },
	FLAG_JSON,
	{ "html", NULL, "Print one self-contained web page" },
	{ 0 },
};

const struct command report_command = {
	.name = "report",
	.usage = "[RUNS-DIR...]",
	.summary = "Give the rate of each check and tag, with intervals and paired comparisons",
	.details =
		"Runs that failed, crashed, were refused or met a limit are shown beside each "
		"rate,\n"
		"and never counted in it. `agent-cage verify` checks the evidence; this does not.",
	.flags = flags,
	.max_words = FOLDERS_MAX,
	.run = run,
};
