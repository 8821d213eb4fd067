#include "dashboard/figures.h"

#include "dashboard/audits.h"
#include "study/experiment/manifest.h"
#include "study/report/render.h"
#include "study/report/report.h"

enum { RUNS_DIR, WHERE, BY, COMPARE, EXPERIMENT };

/* Adds to the progress of each experiment whether a process is at work on it, and its audit. */
static bool survey(struct sample *sample, const char *runs_dir, const char *only, json_t **list,
		   struct error *err)
{
	/* One that ends while its runs are read must not seem to have stopped halfway. */
	OWNED(json) json_t *live_before = manifest_list_live(runs_dir);

	if (!sample_load(sample, runs_dir, err))
		return false;

	OWNED(json) json_t *all = manifest_progress(sample), *live = manifest_list_live(runs_dir);
	json_t *one;
	size_t i;

	*list = json_array();
	json_array_foreach (all, i, one) {
		const char *name = json_get_text(one, "name");

		if (only && !string_is(name, only))
			continue;
		json_set_bool(one, "live",
			      json_list_has(live_before, name) || json_list_has(live, name));
		json_put(one, "audit", audits_describe(sample, name));
		json_push(*list, json_incref(one));
	}
	return true;
}

static json_t *describe_imported(const struct sample *sample)
{
	OWNED(json) json_t *where = json_pack("{s:s}", "workload", "imported");
	OWNED(subset) struct subset subset = { 0 };
	json_t *factors = json_object(), *level;
	const char *name;

	subset_select(&subset, sample, 1, where);
	for (size_t i = 0; i < subset.count; i++)
		json_object_foreach (subset.trials[i]->factors, name, level)
			(void)json_object_set(factors, name, json_object_get(subset.levels, name));
	return json_pack("{s:I, s:o}", "runs", (json_int_t)subset.count, "factors", factors);
}

bool figures_progress(const char *const *words, json_t **answer, struct error *err)
{
	OWNED(sample) struct sample sample = { 0 };
	json_t *list;

	if (!survey(&sample, words[RUNS_DIR], NULL, &list, err))
		return false;
	*answer = json_pack("{s:o, s:o}", "experiments", list, "imported",
			    describe_imported(&sample));
	return true;
}

bool figures_superseded(const char *const *words, json_t **answer, struct error *err)
{
	OWNED(sample) struct sample sample = { 0 };

	if (!sample_load(&sample, words[RUNS_DIR], err))
		return false;
	*answer = json_pack("{s:[]}", "superseded");
	for (size_t i = 0; i < sample.count; i++)
		if (sample.trials[i].superseded)
			json_push(json_object_get(*answer, "superseded"),
				  json_string(sample.trials[i].ref.id));
	return true;
}

static struct report_query query_from(const char *const *words)
{
	return (struct report_query){
		.where = *words[WHERE] ? words[WHERE] : NULL,
		.by = *words[BY] ? words[BY] : NULL,
		.compare = *words[COMPARE] ? words[COMPARE] : NULL,
		.may_be_empty = true,
	};
}

bool figures_report(const char *const *words, json_t **answer, struct error *err)
{
	OWNED(sample) struct sample sample = { 0 };
	const struct report_query query = query_from(words);

	return sample_load(&sample, words[RUNS_DIR], err) &&
	       report_build(&sample, 1, &query, answer, err);
}

/* Each level of a factor, to the runs that it has under the filters on the other factors. */
static json_t *count_levels(const struct sample *sample, const json_t *where, const char *factor)
{
	json_t *counts = json_object(), *wanted;
	const char *other;

	for (size_t i = 0; i < sample->count; i++) {
		const struct trial *trial = &sample->trials[i];
		const char *level = trial_level(trial, factor);
		bool passes = trial_counts(trial);

		json_object_foreach ((json_t *)where, other, wanted)
			passes &= string_is(other, factor) ||
				  string_is(trial_level(trial, other), json_string_value(wanted));
		if (passes)
			json_set_integer(counts, level, json_get_integer(counts, level, 0) + 1);
	}
	return counts;
}

static json_t *describe_choices(const struct sample *sample, const json_t *report)
{
	const json_t *where = json_object_get(report, "where");
	json_t *choices = json_copy(json_object_get(report, "factors")), *unused;
	const char *factor;

	(void)json_object_update_missing(choices, (json_t *)where);
	json_object_foreach (choices, factor, unused)
		json_put(choices, factor, count_levels(sample, where, factor));
	return choices;
}

static void word_rates(json_t *rows)
{
	json_t *row;
	size_t i;

	json_array_foreach (rows, i, row) {
		OWNED(str) char *value = render_percent(row, "rate", false);
		OWNED(str) char *interval = render_range(row, "ciLow", "ciHigh", false);
		OWNED(str) char *remarks = render_remarks(row);

		json_put(row, "shown",
			 json_pack("{s:s, s:s, s:o}", "value", value, "interval", interval,
				   "remarks", json_from_text(remarks ? remarks : "")));
	}
}

static void word_differences(json_t *rows)
{
	json_t *row;
	size_t i;

	json_array_foreach (rows, i, row) {
		OWNED(str) char *value = render_percent(row, "difference", true);
		OWNED(str) char *interval = render_range(row, "ciLow", "ciHigh", true);
		OWNED(str) char *p = render_p(row);

		json_put(
			row, "shown",
			json_pack("{s:s, s:s, s:s}", "value", value, "interval", interval, "p", p));
	}
}

bool figures_study(const char *const *words, json_t **answer, struct error *err)
{
	const char *name = words[EXPERIMENT];
	OWNED(str) char *where = string_format("%s,experiment=%s", words[WHERE], name);
	OWNED(json) json_t *experiments = NULL, *report = NULL;
	OWNED(sample) struct sample sample = { 0 };
	struct report_query query = query_from(words);

	if (!survey(&sample, words[RUNS_DIR], name, &experiments, err))
		return false;

	json_t *experiment = json_array_get(experiments, 0);
	bool is_known = !*name || experiment;

	/* Its runs may have outlived its manifest. */
	for (size_t i = 0; i < sample.count && !is_known; i++)
		is_known = string_is(json_get_text(sample.trials[i].experiment, "name"), name);
	if (!is_known)
		return error_set(err, ERR_NOT_FOUND, "%s has no experiment named '%.80s'",
				 words[RUNS_DIR], name);
	query.where = *name ? where : query.where;
	query.may_be_empty = !*words[WHERE];
	if (!report_build(&sample, 1, &query, &report, err))
		return false;
	(void)json_object_del(report, "runs");
	word_rates(json_object_get(report, "rows"));
	word_differences(json_object_get(json_object_get(report, "comparison"), "rows"));
	*answer = json_pack("{s:O?, s:O, s:o, s:o, s:o}", "experiment", experiment, "report",
			    report, "choices", describe_choices(&sample, report), "summary",
			    render_summary(report), "cautions", render_cautions(report));
	return true;
}
