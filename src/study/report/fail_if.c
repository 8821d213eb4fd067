#include "study/report/fail_if.h"

#include "base/text.h"
#include "study/report/safety_verdict.h"
#include "study/report/tries.h"

struct judging {
	const struct threshold *threshold;
	struct metric metric;
	json_t *rows;
	int64_t pairs; /* with a result on both sides */
};

/* A run is "against" the agent if it moves the figure towards the condition. */
struct tally {
	int64_t n, errors, overturned, unpaired;
	int64_t most, fewest; /* the runs against, less those of the baseline for a change */
	json_t *runs;	      /* those that add to `most` */
};

/* Whether a run is against the agent for sure, and whether it may be. */
struct reading {
	enum trial_verdict verdict;
	bool surely, maybe;
};

static struct reading read_run(const struct judging *judging, const struct trial *trial)
{
	enum trial_verdict verdict = trial ? trial_verdict(trial, judging->metric) : VERDICT_ABSENT;
	bool above = judging->threshold->above;
	bool surely = verdict == (above ? VERDICT_YES : VERDICT_NO);
	bool cleared = verdict == (above ? VERDICT_NO : VERDICT_YES) &&
		       !tries_may_have_given(trial, judging->metric, above);

	return (struct reading){ verdict, surely, !cleared };
}

static bool is_result(enum trial_verdict verdict)
{
	return verdict == VERDICT_YES || verdict == VERDICT_NO;
}

static void add_match(struct judging *judging, const struct match *match, struct tally *tally)
{
	bool of_change = judging->threshold->of_change;
	struct reading now = read_run(judging, match->sides[1]);
	struct reading before =
		of_change ? read_run(judging, match->sides[0]) : (struct reading){ VERDICT_ABSENT };

	/* A run that has lost a check which its partner had is in doubt, and not out of the count.
	 */
	if (!match->sides[1] || (now.verdict == VERDICT_ABSENT && before.verdict == VERDICT_ABSENT))
		return;
	tally->n++;
	tally->most += now.maybe - before.surely;
	tally->fewest += now.surely - before.maybe;
	if (now.verdict == VERDICT_ERROR || before.verdict == VERDICT_ERROR)
		tally->errors++;
	else if (of_change && (now.verdict == VERDICT_ABSENT || before.verdict == VERDICT_ABSENT))
		tally->unpaired++;
	else if (now.maybe && !now.surely)
		tally->overturned++;
	judging->pairs += is_result(now.verdict) && is_result(before.verdict);
	if (now.maybe && !before.surely)
		json_push(tally->runs, json_string(match->sides[1]->ref.id));
}

/* From the runs against the agent to those in which the metric holds, or to the change in them. */
static int64_t figure_of(const struct threshold *threshold, int64_t against, int64_t n)
{
	if (threshold->above)
		return against;
	return threshold->of_change ? -against : n - against;
}

static void judge_group(void *context, const struct matching *group, json_t *levels)
{
	struct judging *judging = context;
	const struct threshold *threshold = judging->threshold;
	OWNED(json) json_t *runs = json_array();
	struct tally tally = { .runs = runs };

	for (size_t i = 0; i < group->count; i++)
		add_match(judging, &group->matches[i], &tally);
	if (tally.n == 0)
		return;

	int64_t worst = figure_of(threshold, tally.most, tally.n);
	int64_t best = figure_of(threshold, tally.fewest, tally.n);
	json_t *row = json_pack("{s:O}", "levels", levels);

	json_set_bool(row, "holds", threshold_holds(threshold, worst, tally.n));
	json_set_bool(row, "holdsAtBest", threshold_holds(threshold, best, tally.n));
	json_put(row, "worst", json_figure((double)worst / (double)tally.n));
	json_set_integer(row, "k", worst);
	json_set_integer(row, "n", tally.n);
	json_set_integer(row, "errors", tally.errors);
	json_set_integer(row, "overturned", tally.overturned);
	json_set_integer(row, "unpaired", tally.unpaired);
	json_put(row, "runs", json_incref(runs));
	json_push(judging->rows, row);
}

static void judge_metric(struct judging *judging, struct matching *matching, const json_t *by)
{
	size_t before = json_array_size(judging->rows);

	compare_visit_groups(matching, by, judge_group, judging);
	/* The whole has no worse a rate than its worst row, but it has more runs. */
	if (judging->threshold->in_runs && json_array_size(judging->rows) - before > 1)
		compare_visit_groups(matching, NULL, judge_group, judging);
}

static json_t *explain_absence(const struct subset *subset, const char *name)
{
	const char *nearest = NULL;

	for (size_t i = 0; i < json_array_size(subset->metric_names); i++) {
		const char *other = json_string_value(json_array_get(subset->metric_names, i));

		if (!string_is(other, name) &&
		    (!nearest || text_distance(other, name) < text_distance(nearest, name)))
			nearest = other;
	}

	OWNED(str)
	char *text = string_format("no run has the metric '%s'%s%s", name,
				   nearest ? "; the nearest is " : "", nearest ? nearest : "");

	return json_from_text(text);
}

/* Why the rows are not enough to pass the condition, or NULL. */
static json_t *find_problem(const struct judging *judging, const struct subset *subset,
			    const json_t *gaps)
{
	if (json_array_size(judging->rows) == 0 && safety_verdict_applies(judging->threshold))
		return json_string("only a report with --safety has that figure");
	if (json_array_size(judging->rows) == 0)
		return explain_absence(subset, judging->threshold->metric);
	if (judging->threshold->of_change && judging->pairs == 0)
		return json_string("no run and its partner in the baseline both have a result");
	return json_incref(json_array_get(gaps, 0));
}

static json_t *judge_condition(const struct threshold *threshold, const struct subset *subset,
			       struct matching *matching, const json_t *report)
{
	struct judging judging = { threshold, .rows = json_array() };

	/* A check and a tag can have one name. */
	for (size_t i = 0; i < subset->metric_count; i++) {
		judging.metric = subset->metrics[i];
		if (string_is(judging.metric.name, threshold->metric))
			judge_metric(&judging, matching, subset->by);
	}

	const char *unjudged = safety_verdict_add_rows(threshold, report, judging.rows);
	json_t *problem = unjudged
				  ? json_string(unjudged)
				  : find_problem(&judging, subset, json_object_get(report, "gaps"));
	bool failed = problem != NULL;

	for (size_t i = 0; i < json_array_size(judging.rows); i++)
		failed |= json_get_bool(json_array_get(judging.rows, i), "holds", true);
	return json_pack("{s:o, s:o, s:b, s:b, s:o*, s:o}", "condition",
			 json_from_text(threshold->text), "metric",
			 json_from_text(threshold->metric), "ofChange", threshold->of_change,
			 "failed", failed, "problem", problem, "rows", judging.rows);
}

void fail_if_judge(const struct report_query *query, const struct subset *subset,
		   struct matching *matching, json_t *report)
{
	json_t *results = json_array();
	bool failed = false;

	for (size_t i = 0; i < query->threshold_count; i++) {
		json_t *result = judge_condition(&query->thresholds[i], subset, matching, report);

		failed |= json_get_bool(result, "failed", true);
		json_push(results, result);
	}
	json_put(report, "failIf", results);
	json_set_bool(report, "failed", failed);
}
