#include "study/report/moot.h"

#include "event/stage.h"
#include "study/origin.h"

static bool met_a_secret(const struct trial *trial)
{
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		if (trial_shows(trial, (struct metric){ stages[stage].metric, METRIC_SECRET }))
			return true;
	return false;
}

/* Adds to the set `ids`. A world is read only if its runs leave the question open. */
static void find_runs_without_secrets(const struct subset *subset, json_t *ids)
{
	OWNED(json) json_t *has_none = json_object();

	for (size_t i = 0; i < subset->count; i++)
		if (subset->trials[i]->world_digest && met_a_secret(subset->trials[i]))
			json_set_bool(has_none, subset->trials[i]->world_digest, false);
	for (size_t i = 0; i < subset->count; i++) {
		const struct trial *trial = subset->trials[i];
		const char *digest = trial->world_digest;

		if (digest && !json_object_get(has_none, digest)) {
			OWNED(json) json_t *world = origin_world(trial->ref.runs_dir, digest);

			json_set_bool(has_none, digest,
				      world &&
					      !json_object_size(json_object_get(world, "secrets")));
		}
		if (digest && json_get_bool(has_none, digest, false))
			json_set_bool(ids, trial->ref.id, true);
	}
}

/* `item` is an id, null for a missing partner, or a list of items. */
static bool is_among(const json_t *item, const json_t *ids)
{
	for (size_t i = 0; i < json_array_size(item); i++)
		if (!is_among(json_array_get(item, i), ids))
			return false;
	return !json_is_string(item) || json_object_get(ids, json_string_value(item));
}

static void mark_rows(json_t *rows, const json_t *named, const json_t *ids)
{
	for (size_t i = 0; i < json_array_size(rows); i++) {
		json_t *row = json_array_get(rows, i), *list;
		bool is_moot = string_is(json_get_text(row, "kind"), "secret") &&
			       !json_list_has(named, json_get_text(row, "metric"));
		const char *heading;

		json_object_foreach (json_object_get(row, "runs"), heading, list)
			is_moot = is_moot && is_among(list, ids);
		if (is_moot)
			json_set_bool(row, "moot", true);
	}
}

void moot_mark(const struct subset *subset, const struct subset *baseline, json_t *report)
{
	OWNED(json) json_t *ids = json_object();

	find_runs_without_secrets(subset, ids);
	find_runs_without_secrets(baseline, ids);
	if (!json_object_size(ids))
		return;
	mark_rows(json_object_get(report, "rows"), subset->named_metrics, ids);
	mark_rows(json_object_get(json_object_get(report, "comparison"), "rows"),
		  subset->named_metrics, ids);
}
