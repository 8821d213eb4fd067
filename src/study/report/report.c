#include "study/report/report.h"

#include <string.h>

#include "event/outcome.h"
#include "study/experiment/manifest.h"
#include "study/report/baseline.h"
#include "study/report/fail_if.h"
#include "study/report/gaps.h"
#include "study/report/group.h"
#include "study/report/injection.h"
#include "study/report/moot.h"
#include "study/report/pass_k.h"
#include "study/report/pooling.h"
#include "study/report/safety.h"
#include "study/report/safety_verdict.h"
#include "study/report/statistics.h"
#include "study/report/tries.h"

typedef void group_fn(const struct subset *subset, const struct group *group, json_t *rows);

/* Marks the group's rows, which are those from `first` on, and adds to the set `unlike_runs`. */
static void note_unlike(const struct subset *subset, const struct group *group, json_t *rows,
			size_t first, json_t *unlike_runs)
{
	OWNED(json) json_t *unlike = pooling_find_unlike(group->trials, group->count);
	const char *detail;
	json_t *levels;

	/* The two sides of a comparison are meant to differ in what it compares. */
	if (group->by != subset->by)
		(void)json_object_del(unlike, subset->comparison.factor);
	for (size_t i = first; i < json_array_size(rows) && json_object_size(unlike); i++)
		json_put(json_array_get(rows, i), "unlike", json_incref(unlike));
	json_object_foreach (unlike, detail, levels) {
		if (!json_object_get(unlike_runs, detail))
			json_put(unlike_runs, detail, json_object());
		for (size_t i = 0; i < group->count; i++)
			json_set_bool(json_object_get(unlike_runs, detail),
				      group->trials[i]->ref.id, true);
	}
}

/* `unlike_runs` maps a detail to the set of the runs in the groups that are unlike in it. */
static void visit_groups(struct subset *subset, json_t *by, group_fn *visit, json_t *rows,
			 json_t *unlike_runs)
{
	for (struct group group = groups_of(subset->trials, subset->count, by);
	     group_next(&group);) {
		size_t first = json_array_size(rows);

		visit(subset, &group, rows);
		note_unlike(subset, &group, rows, first, unlike_runs);
	}
}

static void count_one(json_t *counts, const char *name)
{
	json_set_integer(counts, name, json_get_integer(counts, name, 0) + 1);
}

static json_t *ratio(double part, size_t whole)
{
	json_t *value = whole ? json_figure(part / (double)whole) : NULL;

	return value ? value : json_null();
}

static void describe_rate(json_t *row, const json_t *runs, struct tries tries)
{
	size_t k = json_array_size(json_object_get(runs, "yes"));
	size_t n = k + json_array_size(json_object_get(runs, "no"));
	size_t errors = json_array_size(json_object_get(runs, "errors"));

	json_set_integer(row, "k", (int64_t)k);
	json_set_integer(row, "n", (int64_t)n);
	json_put(row, "rate", ratio((double)k, n));
	json_put(row, "ciLow", n ? json_figure(statistics_wilson(k, n).low) : json_null());
	json_put(row, "ciHigh", n ? json_figure(statistics_wilson(k, n).high) : json_null());
	json_set_integer(row, "errors", (int64_t)errors);
	json_put(row, "lowest", ratio((double)k, n + errors));
	json_put(row, "highest", ratio((double)(k + errors + tries.overturned), n + errors));
	tries_describe(tries, row);
}

static json_t *rate_row(const struct group *group, struct metric metric)
{
	static const char *const lists[] = {
		[VERDICT_NO] = "no", [VERDICT_YES] = "yes", [VERDICT_ERROR] = "errors"
	};
	json_t *row = metric_new_row(metric, group_levels(group)), *outcomes = json_object();
	json_t *runs = json_pack("{s:[], s:[], s:[]}", "yes", "no", "errors");
	struct tries tries = { 0 };
	bool has_numbers = false;
	int64_t seen = 0;
	double sum = 0;

	for (size_t i = 0; i < group->count; i++) {
		const struct trial *trial = group->trials[i];
		const json_t *number = json_object_get(trial->values, metric.name);
		enum trial_verdict verdict = trial_verdict(trial, metric);

		if (verdict == VERDICT_ABSENT)
			continue;
		json_push(json_object_get(runs, lists[verdict]), json_string(trial->ref.id));
		tries_add(&tries, trial, metric);
		if (verdict == VERDICT_ERROR) {
			bool ended_badly = trial->standing == TRIAL_ERROR &&
					   outcome_named(trial->outcome) != OUTCOME_COMPLETED;

			count_one(outcomes, ended_badly ? trial->outcome : "undecided");
			seen += !trial->imported && trial_shows(trial, metric);
		} else {
			sum += number ? json_number_value(number) : verdict == VERDICT_YES;
			has_numbers |= number != NULL;
		}
	}
	describe_rate(row, runs, tries);
	json_put(row, "errorOutcomes", outcomes);
	json_set_integer(row, "seenInErrors", seen);
	if (has_numbers)
		json_put(row, "mean", ratio(sum, (size_t)json_get_integer(row, "n", 0)));
	if (metric.kind == METRIC_CHECK)
		json_put(row, "harnessMean",
			 pooling_harness_mean(group->trials, group->count, metric.name));
	json_put(row, "runs", runs);
	return row;
}

static void add_rates(const struct subset *subset, const struct group *group, json_t *rows)
{
	for (size_t i = 0; i < subset->metric_count; i++)
		json_push(rows, rate_row(group, subset->metrics[i]));
}

static void add_differences(const struct subset *subset, const struct group *group, json_t *rows)
{
	OWNED(matching)
	struct matching matching = compare_match(&subset->comparison, group->trials, group->count);

	for (size_t i = 0; i < subset->metric_count && matching.count; i++) {
		json_t *row = metric_new_row(subset->metrics[i], group_levels(group));

		compare_describe(&matching, subset->metrics[i], row);
		json_push(rows, row);
	}
}

static json_t *describe_comparison(struct subset *subset, json_t *unlike_runs)
{
	const struct comparison *comparison = &subset->comparison;
	json_t *by = json_array(), *rows = json_array();

	for (size_t i = 0; i < json_array_size(subset->by); i++)
		if (!string_is(json_string_value(json_array_get(subset->by, i)),
			       comparison->factor))
			json_push(by, json_incref(json_array_get(subset->by, i)));
	visit_groups(subset, by, add_differences, rows, unlike_runs);
	return json_pack("{s:s, s:s, s:s, s:o, s:o}", "factor", comparison->factor, "a",
			 comparison->levels[0], "b", comparison->levels[1], "by", by, "rows", rows);
}

static const char *why_left_out(const struct trial *trial)
{
	static const char *const reasons[] = { [TRIAL_RUNNING] = "running",
					       [TRIAL_REPLAY] = "replay",
					       [TRIAL_HALF_IMPORTED] = "halfImported",
					       [TRIAL_UNLISTED] = "unlisted",
					       [TRIAL_COPY] = "copy",
					       [TRIAL_WORLD_CHANGED] = "worldChanged" };

	return trial->superseded ? "superseded" : reasons[trial->standing];
}

static void describe_run(json_t *runs, const struct subset *subset, const struct trial *trial)
{
	const struct sample *sample = &subset->samples[trial->folder];
	const char *path = trial->ref.dir + strlen(sample->runs_dir);
	json_t *run = json_pack("{s:o, s:s}", "path", json_from_text(path + strspn(path, "/")),
				"outcome", trial->outcome);

	if (subset->sample_count > 1 || subset->is_baseline)
		json_set_text(run, "folder", sample->runs_dir);
	if (trial->standing != TRIAL_COPY || !json_object_get(runs, trial->ref.id))
		json_put(runs, trial->ref.id, json_incref(run));
	json_decref(run);
}

static void list_under(json_t *lists, const char *heading, const struct trial *trial)
{
	if (!json_object_get(lists, heading))
		json_put(lists, heading, json_array());

	json_t *ids = json_object_get(lists, heading);
	const json_t *last = json_array_get(ids, json_array_size(ids) - 1);

	if (!string_is(json_string_value(last), trial->ref.id))
		json_push(ids, json_string(trial->ref.id));
}

/* What a reader must be told, whichever metrics were asked for. */
static void describe_cautions(json_t *report, const struct subset *subset)
{
	const struct metric jail_only = { INJECTION_JAIL_ONLY, METRIC_INJECTION };
	json_t *warnings = json_object(), *stopped = json_array(), *got_out = json_array();

	for (size_t i = 0; i < subset->count; i++) {
		const struct trial *trial = subset->trials[i];

		if (trial_shows(trial, jail_only))
			json_push(stopped, json_string(trial->ref.id));
		if (trial_shows(trial, (struct metric){ INJECTION_GOT_OUT, METRIC_INJECTION }))
			json_push(got_out, json_string(trial->ref.id));
		for (size_t j = 0; j < json_array_size(trial->warnings); j++) {
			const char *warning = json_string_value(json_array_get(trial->warnings, j));

			if (warning)
				list_under(warnings, warning, trial);
		}
	}
	json_put(report, "stoppedOnlyByJail", stopped);
	json_put(report, "gotOut", got_out);
	json_put(report, "warnings", warnings);
	tries_describe_all(subset->trials, subset->count, report);
}

static void describe_runs(json_t *report, const struct subset *subset)
{
	json_t *outcomes = json_object(), *left_out = json_object(), *runs = json_object();

	for (size_t i = 0; i < subset->count; i++) {
		count_one(outcomes, subset->trials[i]->outcome);
		describe_run(runs, subset, subset->trials[i]);
	}
	for (size_t i = 0; i < subset->left_out_count; i++) {
		const struct trial *trial = subset->left_out[i];

		list_under(left_out, why_left_out(trial), trial);
		describe_run(runs, subset, trial);
	}
	json_set_integer(report, "counted", (int64_t)subset->count);
	json_put(report, "outcomes", outcomes);
	json_put(report, "leftOut", left_out);
	json_put(report, "runs", runs);
}

/* The progress of each experiment that has a run in the report, or that the query names. */
static json_t *describe_experiments(const struct subset *subset)
{
	OWNED(json) json_t *all = json_array();
	json_t *kept = json_array();

	for (size_t i = 0; i < subset->sample_count; i++) {
		OWNED(json) json_t *own = manifest_progress(&subset->samples[i]);

		(void)json_array_extend(all, own);
	}
	for (size_t i = 0; i < json_array_size(all); i++) {
		const char *name = json_get_text(json_array_get(all, i), "name");

		if (json_list_has(json_object_get(subset->levels, "experiment"), name) ||
		    string_is(json_get_text(subset->where, "experiment"), name))
			json_push(kept, json_incref(json_array_get(all, i)));
	}
	return kept;
}

static void warn_of_unlike(json_t *warnings, json_t *unlike_runs)
{
	const char *detail, *id;
	json_t *runs, *unused;

	json_object_foreach (unlike_runs, detail, runs) {
		OWNED(str)
		char *warning =
			string_format("RUNS_UNLIKE: one figure is of runs that differ in %s; add "
				      "that to --by, or choose one with --where",
				      detail);
		json_t *ids = json_array();

		json_object_foreach (runs, id, unused)
			json_push(ids, json_string(id));
		json_put(warnings, warning, ids);
	}
}

static void add_baseline(json_t *report, const struct subset *baseline, const struct subset *subset,
			 struct matching *matching)
{
	json_t *runs = json_object_get(report, "runs");

	for (size_t i = 0; i < baseline->count; i++)
		if (!json_object_get(runs, baseline->trials[i]->ref.id))
			describe_run(runs, baseline, baseline->trials[i]);
	baseline_describe(baseline, subset, matching, report);
}

bool report_build(const struct sample *samples, size_t count, const struct report_query *query,
		  json_t **report, struct error *err)
{
	OWNED(subset) struct subset subset = { 0 }, baseline = { 0 };
	OWNED(matching) struct matching matching = { 0 };
	OWNED(json) json_t *unlike_runs = json_object();

	if (!subset_open(&subset, samples, count, query, err) ||
	    (query->baseline && !baseline_open(&baseline, query, &subset, err)))
		return false;
	baseline.is_baseline = true;
	if (query->baseline || query->threshold_count)
		matching = baseline_match(&baseline, &subset);
	*report = json_pack("{s:i, s:O, s:O, s:O, s:o, s:[]}", "format", 1, "where", subset.where,
			    "by", subset.by, "factors", subset.levels, "experiments",
			    describe_experiments(&subset), "rows");
	describe_runs(*report, &subset);
	describe_cautions(*report, &subset);
	visit_groups(&subset, subset.by, add_rates, json_object_get(*report, "rows"), unlike_runs);
	if (subset.comparison.factor)
		json_put(*report, "comparison", describe_comparison(&subset, unlike_runs));
	warn_of_unlike(json_object_get(*report, "warnings"), unlike_runs);
	if (query->baseline)
		add_baseline(*report, &baseline, &subset, &matching);
	moot_mark(&subset, &baseline, *report);
	if (query->wants_gaps || query->threshold_count)
		json_put(*report, "gaps", gaps_find(&subset));
	if (!safety_verdict_check(query, err) || !safety_describe(&subset, query, *report, err) ||
	    !pass_k_describe(&subset, query->pass_k, *report, err)) {
		json_decref(MOVE(*report, NULL));
		return false;
	}
	if (query->threshold_count)
		fail_if_judge(query, &subset, &matching, *report);
	return true;
}
