#include "study/report/group.h"

#include <string.h>

int group_order(const struct trial *a, const struct trial *b, const json_t *by)
{
	int order = 0;

	for (size_t i = 0; i < json_array_size(by) && order == 0; i++) {
		const char *factor = json_string_value(json_array_get(by, i));

		order = strverscmp(trial_level(a, factor), trial_level(b, factor));
	}
	return order;
}

static int compare_trials(const void *left, const void *right, void *by)
{
	const struct trial *a = *(const struct trial *const *)left;
	const struct trial *b = *(const struct trial *const *)right;
	int order = group_order(a, b, by);

	return order ? order : strcmp(a->ref.id, b->ref.id);
}

struct group groups_of(const struct trial **trials, size_t count, json_t *by)
{
	qsort_r(trials, count, sizeof(const struct trial *), compare_trials, by);
	return (struct group){ by, trials, .later = count };
}

bool group_next(struct group *group)
{
	group->trials += group->count;
	group->count = 0;
	while (group->count < group->later &&
	       group_order(group->trials[0], group->trials[group->count], group->by) == 0)
		group->count++;
	group->later -= group->count;
	return group->count > 0;
}

json_t *group_levels(const struct group *group)
{
	json_t *levels = json_object();

	for (size_t i = 0; i < json_array_size(group->by); i++) {
		const char *factor = json_string_value(json_array_get(group->by, i));

		json_set_text(levels, factor, trial_level(group->trials[0], factor));
	}
	return levels;
}
