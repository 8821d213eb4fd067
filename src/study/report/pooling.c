#include "study/report/pooling.h"

#include "study/report/details.h"

enum { LEVELS_SHOWN = 8 };

/* Runs that share the trait should share the detail, whatever their factors are. */
static const struct {
	const char *detail, *traits[2];
} versions[] = {
	{ DETAIL_WORLD, { "world" } },
	{ DETAIL_SCRIPT, { "script", "world" } },
	{ DETAIL_AGENT, { "agent" } },
};

static char *cell_of(const struct trial *trial)
{
	return json_dumps(trial->factors, JSON_COMPACT | JSON_SORT_KEYS);
}

static void note_level(json_t *unlike, const char *detail, const char *level)
{
	if (!json_object_get(unlike, detail))
		json_put(unlike, detail, json_array());

	json_t *levels = json_object_get(unlike, detail);

	if (json_array_size(levels) < LEVELS_SHOWN && !json_list_has(levels, level))
		json_push(levels, json_from_text(level));
}

static void compare_detail(json_t *unlike, const char *detail, const json_t *a, const json_t *b)
{
	const char *first = json_get_text_or(a, detail, ""),
		   *second = json_get_text_or(b, detail, "");

	if (string_is(first, second))
		return;
	note_level(unlike, detail, first);
	note_level(unlike, detail, second);
}

/* The details of the first run that had this key. */
static json_t *first_with(json_t *firsts, const char *key, const struct trial *trial)
{
	if (!json_object_get(firsts, key))
		json_put(firsts, key, json_incref(trial->details));
	return json_object_get(firsts, key);
}

static void compare_versions(json_t *unlike, json_t *firsts, const struct trial *trial)
{
	for (size_t i = 0; i < COUNT_OF(versions); i++) {
		const char *const *traits = versions[i].traits;
		OWNED(str)
		char *key = string_format(
			"%zu\n%s\n%s", i, json_get_text_or(trial->traits, traits[0], ""),
			traits[1] ? json_get_text_or(trial->traits, traits[1], "") : "");

		if (json_object_get(trial->details, versions[i].detail))
			compare_detail(unlike, versions[i].detail, first_with(firsts, key, trial),
				       trial->details);
	}
}

static void compare_in_cell(json_t *unlike, json_t *firsts, const struct trial *trial)
{
	OWNED(str) char *cell = cell_of(trial);
	json_t *first = first_with(firsts, cell, trial), *unused;
	const char *detail;

	json_object_foreach (first, detail, unused)
		compare_detail(unlike, detail, first, trial->details);
	json_object_foreach (trial->details, detail, unused)
		compare_detail(unlike, detail, first, trial->details);
}

json_t *pooling_find_unlike(const struct trial *const *trials, size_t count)
{
	OWNED(json) json_t *unlike = json_object(), *firsts = json_object();

	for (size_t i = 0; i < count; i++) {
		/* A run that crashed before its first event has none. */
		if (json_object_size(trials[i]->details) == 0)
			continue;
		compare_versions(unlike, firsts, trials[i]);
		compare_in_cell(unlike, firsts, trials[i]);
	}
	return json_object_size(unlike) ? MOVE(unlike, NULL) : NULL;
}

static double mean_of(const json_t *numbers)
{
	double sum = 0;

	for (size_t i = 0; i < json_array_size(numbers); i++)
		sum += json_number_value(json_array_get(numbers, i));
	return sum / (double)json_array_size(numbers);
}

json_t *pooling_harness_mean(const struct trial *const *trials, size_t count, const char *metric)
{
	OWNED(json) json_t *samples = json_object();
	const char *sample;
	json_t *scores;
	double sum = 0;

	for (size_t i = 0; i < count; i++) {
		json_t *score = json_object_get(trials[i]->harness_scores, metric);

		if (!json_is_number(score))
			continue;

		OWNED(str) char *cell = cell_of(trials[i]);

		if (!json_object_get(samples, cell))
			json_put(samples, cell, json_array());
		json_push(json_object_get(samples, cell), json_incref(score));
	}
	json_object_foreach (samples, sample, scores)
		sum += mean_of(scores);
	return json_object_size(samples) ? json_figure(sum / (double)json_object_size(samples))
					 : NULL;
}
