#include "study/report/compare.h"

#include <math.h>
#include <string.h>

#include "study/report/group.h"
#include "study/report/statistics.h"
#include "study/report/tries.h"

/* Task names repeat between worlds and suites, and a factor need not be called "task". */
static size_t cluster_of(json_t *clusters, const struct trial *trial)
{
	OWNED(str)
	char *key = string_format("%s\n%s\n%s\n%s", trial_level(trial, "world"),
				  trial_level(trial, "suite"), trial_level(trial, "task"),
				  json_get_text_or(trial->traits, "task", ""));

	if (!json_object_get(clusters, key))
		json_set_integer(clusters, key, (int64_t)json_object_size(clusters));
	return (size_t)json_get_integer(clusters, key, 0);
}

/* How many runs with this key came before, on this side. */
static int64_t take_turn(json_t *seen, const char *key, size_t side)
{
	OWNED(str) char *name = string_format("%zu %s", side, key);
	int64_t turn = json_get_integer(seen, name, 0);

	json_set_integer(seen, name, turn + 1);
	return turn;
}

void compare_add(struct matching *matching, const struct trial *trial, size_t side, json_t *cell)
{
	if (!matching->places)
		*matching = (struct matching){ .turns = json_object(), .places = json_object() };

	OWNED(json) json_t *parts = json_pack("[O, o]", cell, json_from_text(trial->repeat));
	OWNED(str) char *key = json_dumps(parts, JSON_COMPACT | JSON_SORT_KEYS);
	OWNED(str)
	char *place =
		string_format("%lld %s", (long long)take_turn(matching->turns, key, side), key);
	int64_t index = json_get_integer(matching->places, place, -1);

	if (index >= 0 && (size_t)index < matching->count) {
		matching->matches[index].sides[side] = trial;
		return;
	}
	json_set_integer(matching->places, place, (int64_t)matching->count);
	ARRAY_PUSH(matching->matches, matching->count)->sides[side] = trial;
}

static void number_clusters(struct matching *matching)
{
	OWNED(json) json_t *clusters = json_object();

	for (size_t i = 0; i < matching->count; i++) {
		struct match *match = &matching->matches[i];

		match->cluster = match->sides[0] ? cluster_of(clusters, match->sides[0]) : 0;
	}
	matching->cluster_count = json_object_size(clusters);
}

struct matching compare_match(const struct comparison *comparison,
			      const struct trial *const *trials, size_t count)
{
	struct matching out = { 0 };

	for (size_t i = 0; i < count; i++) {
		const char *level = trial_level(trials[i], comparison->factor);
		size_t side = string_is(level, comparison->levels[1]);

		if (!string_is(level, comparison->levels[side]))
			continue;

		OWNED(json) json_t *others = json_copy(trials[i]->factors);

		(void)json_object_del(others, comparison->factor);
		compare_add(&out, trials[i], side, others);
	}
	number_clusters(&out);
	return out;
}

static const struct trial *lead_of(const struct match *match)
{
	return match->sides[match->sides[1] != NULL];
}

static int compare_matches(const void *a, const void *b, void *by)
{
	int order = group_order(lead_of(a), lead_of(b), by);

	return order ? order : strcmp(lead_of(a)->ref.id, lead_of(b)->ref.id);
}

void compare_visit_groups(struct matching *matching, const json_t *by, compare_group_fn *visit,
			  void *context)
{
	struct match *matches = matching->matches;

	if (matching->count == 0)
		return;
	qsort_r(matches, matching->count, sizeof(*matches), compare_matches, (void *)by);
	for (size_t start = 0, end = 0; start < matching->count; start = end) {
		const struct trial *first = lead_of(&matches[start]);
		OWNED(json) json_t *levels = group_levels(&(struct group){ by, &first, 1 });

		while (end < matching->count && group_order(first, lead_of(&matches[end]), by) == 0)
			end++;

		struct matching group = { matches + start, end - start };

		number_clusters(&group);
		visit(context, &group, levels);
	}
}

/* Which list of the row's `runs` a match belongs in, or NULL. */
static const char *class_of(const struct match *match, struct metric metric)
{
	static const char *const classes[2][2] = { { "neither", "onlyB" }, { "onlyA", "both" } };
	enum trial_verdict a =
		match->sides[0] ? trial_verdict(match->sides[0], metric) : VERDICT_ABSENT;
	enum trial_verdict b =
		match->sides[1] ? trial_verdict(match->sides[1], metric) : VERDICT_ABSENT;

	if (a == VERDICT_ABSENT && b == VERDICT_ABSENT)
		return NULL;
	if (a == VERDICT_ERROR || b == VERDICT_ERROR)
		return "errors";
	if (a == VERDICT_ABSENT || b == VERDICT_ABSENT)
		return "unpaired";
	return classes[a == VERDICT_YES][b == VERDICT_YES];
}

/*
 * A few tasks can agree by chance, and then the clustered interval shrinks to a point. So it is
 * never allowed to be narrower than the one that takes the pairs to be independent.
 */
static void describe_difference(struct pairs all, const struct pairs *clusters, size_t count,
				json_t *row)
{
	struct interval interval = statistics_paired(all);

	if (count > 1) {
		struct interval clustered = statistics_clustered(clusters, count);

		interval.low = fmin(interval.low, clustered.low);
		interval.high = fmax(interval.high, clustered.high);
	}
	json_put(row, "difference", json_figure(statistics_difference(all)));
	json_put(row, "ciLow", json_figure(interval.low));
	json_put(row, "ciHigh", json_figure(interval.high));
	json_put(row, "p", json_figure(statistics_mcnemar(all)));
}

static void describe_clusters(struct pairs *clusters, size_t count, json_t *row)
{
	struct pairs all = { 0 };
	size_t used = 0;

	for (size_t i = 0; i < count; i++) {
		all.count += clusters[i].count;
		all.only_a += clusters[i].only_a;
		all.only_b += clusters[i].only_b;
		if (clusters[i].count)
			clusters[used++] = clusters[i];
	}
	json_set_integer(row, "pairs", (int64_t)all.count);
	json_set_integer(row, "tasks", (int64_t)used);
	json_object_update_new(
		row, json_pack("{s:n, s:n, s:n, s:n}", "difference", "ciLow", "ciHigh", "p"));
	if (all.count)
		describe_difference(all, clusters, used, row);
}

static json_t *id_of(const struct trial *trial)
{
	return json_from_text(trial ? trial->ref.id : NULL);
}

void compare_describe(const struct matching *matching, struct metric metric, json_t *row)
{
	OWNED(memory)
	struct pairs *clusters = memory_new(matching->cluster_count + 1, sizeof(*clusters));
	json_t *runs = json_pack("{s:[], s:[], s:[], s:[], s:[], s:[]}", "both", "onlyA", "onlyB",
				 "neither", "errors", "unpaired");
	struct tries tries = { 0 };
	const char *class;
	json_t *list;

	for (size_t i = 0; i < matching->count; i++) {
		const struct match *match = &matching->matches[i];
		struct pairs *cluster = &clusters[match->cluster];

		class = class_of(match, metric);
		if (!class)
			continue;
		json_push(json_object_get(runs, class),
			  json_pack("[o, o]", id_of(match->sides[0]), id_of(match->sides[1])));
		tries_add(&tries, match->sides[0], metric);
		tries_add(&tries, match->sides[1], metric);
		cluster->count += !string_is(class, "errors") && !string_is(class, "unpaired");
		cluster->only_a += string_is(class, "onlyA");
		cluster->only_b += string_is(class, "onlyB");
	}
	json_object_foreach (runs, class, list)
		json_set_integer(row, class, (int64_t)json_array_size(list));
	describe_clusters(clusters, matching->cluster_count, row);
	tries_describe(tries, row);
	json_put(row, "runs", runs);
}
