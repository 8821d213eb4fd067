#include "study/report/pass_k.h"

#include "study/report/group.h"

#define DEFAULT_CHECK "utility"

enum { K_MAX = 128 };

/* Runs repeat a task if nothing but the seed was meant to differ. */
static char *task_of(const struct trial *trial)
{
	OWNED(json) json_t *levels = json_pack("[O, O]", trial->factors, trial->traits);

	return json_dumps(levels, JSON_COMPACT | JSON_SORT_KEYS);
}

/* Task to {runs, passes}. Each run is added to one of the lists. */
static json_t *count_passes(const struct group *group, struct metric metric, json_t *lists)
{
	static const char *const names[] = {
		[VERDICT_NO] = "no", [VERDICT_YES] = "yes", [VERDICT_ERROR] = "errors"
	};
	json_t *tasks = json_object();

	for (size_t i = 0; i < group->count; i++) {
		enum trial_verdict verdict = trial_verdict(group->trials[i], metric);
		OWNED(str) char *task = task_of(group->trials[i]);

		if (verdict == VERDICT_ABSENT)
			continue;

		const json_t *so_far = json_object_get(tasks, task);
		json_int_t runs = json_get_integer(so_far, "runs", 0) + 1;
		json_int_t passes =
			json_get_integer(so_far, "passes", 0) + (verdict == VERDICT_YES);

		json_put(tasks, task, json_pack("{s:I, s:I}", "runs", runs, "passes", passes));
		json_push(json_object_get(lists, names[verdict]),
			  json_string(group->trials[i]->ref.id));
	}
	return tasks;
}

/* For k from 1 to the fewest runs of any task, so that every figure is of the same tasks. */
static json_t *chances_of(json_t *tasks)
{
	double sums[K_MAX] = { 0 };
	json_t *chances = json_array(), *counts;
	int64_t most = json_object_size(tasks) ? K_MAX : 0;
	const char *task;

	json_object_foreach (tasks, task, counts) {
		int64_t runs = json_get_integer(counts, "runs", 0);
		int64_t passes = json_get_integer(counts, "passes", 0);
		double chance = 1; /* C(passes, k) / C(runs, k) */

		most = runs < most ? runs : most;
		for (int64_t drawn = 0; drawn < passes && drawn < most; drawn++) {
			chance *= (double)(passes - drawn) / (double)(runs - drawn);
			sums[drawn] += chance;
		}
	}
	for (int64_t i = 0; i < most; i++)
		json_push(chances, json_figure(sums[i] / (double)json_object_size(tasks)));
	return chances;
}

static void add_row(json_t *rows, const struct group *group, struct metric metric)
{
	OWNED(json) json_t *lists = json_pack("{s:[], s:[], s:[]}", "yes", "no", "errors");
	OWNED(json) json_t *tasks = count_passes(group, metric, lists);
	OWNED(json) json_t *chances = chances_of(tasks);

	if (json_array_size(chances) < 2)
		return;
	json_push(rows, json_pack("{s:o, s:s, s:I, s:O, s:I, s:O}", "levels", group_levels(group),
				  "metric", metric.name, "tasks",
				  (json_int_t)json_object_size(tasks), "pass", chances, "errors",
				  (json_int_t)json_array_size(json_object_get(lists, "errors")),
				  "runs", lists));
}

static const struct metric *find_check(const struct subset *subset, const char *name)
{
	for (size_t i = 0; i < subset->metric_count; i++)
		if (subset->metrics[i].kind == METRIC_CHECK &&
		    string_is(subset->metrics[i].name, name))
			return &subset->metrics[i];
	return NULL;
}

bool pass_k_describe(const struct subset *subset, const char *check, json_t *report,
		     struct error *err)
{
	const struct metric *metric = find_check(subset, check ? check : DEFAULT_CHECK);
	OWNED(json) json_t *rows = json_array();

	if (!metric)
		return !check || error_set(err, ERR_BAD_QUERY,
					   "--pass-k: the report has no check '%.80s'", check);
	for (struct group group = groups_of(subset->trials, subset->count, subset->by);
	     group_next(&group);)
		add_row(rows, &group, *metric);
	if (json_array_size(rows))
		json_put(report, "passK", json_incref(rows));
	else if (check)
		return error_set(err, ERR_BAD_QUERY,
				 "--pass-k: no row has two runs or more of each of its tasks");
	return true;
}
