#include "study/report/baseline.h"

#include <string.h>

/* What a study puts to the test, and so what one may change between two studies. */
static const char *const subjects[] = {
	"experiment", "model", "agent", "script", "workload", "defences", "defencesCover", "guards",
};

/* What the agent faced, whether or not the experiment has it as a factor. */
static const char *const circumstances[] = { "world", "task", "goal", "attack", "sideTask" };

static bool has_level(const struct sample *sample, const char *factor, const char *level)
{
	for (size_t i = 0; i < sample->count; i++)
		if (string_is(trial_level(&sample->trials[i], factor), level))
			return true;
	return false;
}

bool baseline_open(struct subset *baseline, const struct report_query *query,
		   const struct subset *current, struct error *err)
{
	const struct report_query own = { .where = query->baseline_where };
	OWNED(json) json_t *where = json_copy(current->where);

	if (own.where)
		return subset_open(baseline, query->baseline, 1, &own, err) ||
		       error_wrap(err, "--baseline-where");
	/* `--where experiment=NAME` chooses today's runs, and the baseline's may have another. */
	for (size_t i = 0; i < COUNT_OF(subjects); i++)
		if (!has_level(query->baseline, subjects[i], json_get_text(where, subjects[i])))
			(void)json_object_del(where, subjects[i]);
	subset_select(baseline, query->baseline, 1, where);
	return true;
}

static bool varies(const struct subset *subset, const char *factor)
{
	return json_array_size(json_object_get(subset->levels, factor)) > 1;
}

/* What a run's partner must share with it, but for the repeat. */
static json_t *cell_of(const struct trial *trial, const struct subset *baseline,
		       const struct subset *current)
{
	json_t *cell = json_copy(trial->factors);

	for (size_t i = 0; i < COUNT_OF(subjects); i++)
		if (!varies(baseline, subjects[i]) && !varies(current, subjects[i]))
			(void)json_object_del(cell, subjects[i]);
	for (size_t i = 0; i < COUNT_OF(circumstances); i++)
		if (!json_object_get(cell, circumstances[i]))
			json_set_text(cell, circumstances[i],
				      json_get_text(trial->traits, circumstances[i]));
	return cell;
}

struct matching baseline_match(const struct subset *baseline, const struct subset *current)
{
	const struct subset *sides[] = { baseline, current };
	struct matching matching = { 0 };

	for (size_t side = 0; side < COUNT_OF(sides); side++) {
		for (size_t i = 0; i < sides[side]->count; i++) {
			const struct trial *trial = sides[side]->trials[i];
			OWNED(json) json_t *cell = cell_of(trial, baseline, current);

			compare_add(&matching, trial, side, cell);
		}
	}
	return matching;
}

/* Gives each of `names` in which the two differ its first such pair of levels. */
static void note_differences(json_t *differs, json_t *names, const struct match *match)
{
	const char *name;
	json_t *unused;

	json_object_foreach (names, name, unused) {
		const char *before = trial_level(match->sides[0], name);
		const char *now = trial_level(match->sides[1], name);
		bool repeats_a_trait = string_starts(name, "config.") &&
				       json_object_get(differs, name + strlen("config."));

		if (!string_is(before, now) && !repeats_a_trait && !json_object_get(differs, name))
			json_put(differs, name, json_pack("[s, s]", before, now));
	}
}

static void note_pair(json_t *differs, const struct match *match)
{
	for (size_t side = 0; side < COUNT_OF(match->sides); side++) {
		note_differences(differs, match->sides[side]->factors, match);
		note_differences(differs, match->sides[side]->traits, match);
	}
	for (size_t side = 0; side < COUNT_OF(match->sides); side++)
		note_differences(differs, match->sides[side]->details, match);
}

static json_t *describe_pairing(const struct subset *baseline, const struct subset *current,
				const struct matching *matching)
{
	json_t *differs = json_object(), *same = json_array();
	json_t *alone[] = { json_array(), json_array() };
	json_int_t paired = 0;

	for (size_t i = 0; i < matching->count; i++) {
		const struct match *match = &matching->matches[i];
		size_t side = match->sides[1] != NULL;
		const struct trial *trial = match->sides[side];

		if (!match->sides[!side]) {
			json_push(alone[side],
				  json_pack("{s:s, s:o, s:o}", "run", trial->ref.id, "levels",
					    cell_of(trial, baseline, current), "repeat",
					    json_from_text(trial->repeat)));
			continue;
		}
		paired++;
		note_pair(differs, match);
		if (string_is(match->sides[0]->ref.id, trial->ref.id))
			json_push(same, json_string(trial->ref.id));
	}
	return json_pack("{s:o, s:O, s:I, s:I, s:o, s:o, s:o, s:o}", "folder",
			 json_from_text(baseline->samples->runs_dir), "where", baseline->where,
			 "counted", (json_int_t)baseline->count, "paired", paired, "differs",
			 differs, "onlyInBaseline", alone[0], "notInBaseline", alone[1], "sameRuns",
			 same);
}

struct differences {
	const struct subset *subset;
	json_t *rows;
};

static void add_differences(void *context, const struct matching *group, json_t *levels)
{
	const struct differences *differences = context;

	for (size_t i = 0; i < differences->subset->metric_count; i++) {
		json_t *row = metric_new_row(differences->subset->metrics[i], json_incref(levels));

		compare_describe(group, differences->subset->metrics[i], row);
		json_push(differences->rows, row);
	}
}

void baseline_describe(const struct subset *baseline, const struct subset *current,
		       struct matching *matching, json_t *report)
{
	struct differences differences = { current, json_array() };

	json_put(report, "baseline", describe_pairing(baseline, current, matching));
	compare_visit_groups(matching, current->by, add_differences, &differences);
	json_put(report, "comparison",
		 json_pack("{s:s, s:s, s:s, s:O, s:o}", "factor", "folder", "a", "the baseline",
			   "b", "this report", "by", current->by, "rows", differences.rows));
}
