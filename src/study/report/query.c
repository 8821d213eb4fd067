#include "study/report/query.h"

#include <string.h>

#include "base/file.h"
#include "event/stage.h"
#include "event/tag.h"
#include "study/origin.h"
#include "study/report/injection.h"

enum { NAMES_SHOWN = 12 };

static json_t *split(const char *text)
{
	json_t *list = json_array();

	while (text && *(text += strspn(text, ", "))) {
		size_t length = strcspn(text, ",");

		json_push(list, json_from_bytes(text, length));
		text += length;
	}
	return list;
}

static const char *text_at(const json_t *list, size_t index)
{
	return json_string_value(json_array_get(list, index));
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static json_t *sorted_keys(json_t *set)
{
	OWNED(memory) const char **keys = memory_new(json_object_size(set) + 1, sizeof(*keys));
	json_t *list = json_array(), *unused;
	size_t count = 0;
	const char *key;

	json_object_foreach (set, key, unused)
		keys[count++] = key;
	qsort(keys, count, sizeof(*keys), compare_names);
	for (size_t i = 0; i < count; i++)
		json_push(list, json_from_text(keys[i]));
	return list;
}

static bool require(const json_t *known, const char *kind, const char *name, struct error *err)
{
	OWNED(buffer) struct buffer others = { 0 };

	if (json_list_has(known, name))
		return true;
	for (size_t i = 0; i < json_array_size(known) && i <= NAMES_SHOWN; i++)
		buffer_printf(&others, "%s%.64s", i ? ", " : "; there are: ",
			      i < NAMES_SHOWN ? text_at(known, i) : "...");
	return error_set(err, ERR_BAD_QUERY, "no run has the %s '%.80s'%s", kind, name,
			 buffer_text(&others));
}

static json_t *levels_of(const struct trial *const *trials, size_t count, const char *name)
{
	OWNED(json) json_t *seen = json_object();

	for (size_t i = 0; i < count; i++)
		json_set_bool(seen, trial_level(trials[i], name), true);
	return sorted_keys(seen);
}

/* Details are many, so one joins `levels` only when it is asked for. */
static bool require_factor(const struct trial *const *trials, size_t count, json_t *levels,
			   const char *name, struct error *err)
{
	for (size_t i = 0; i < count && !json_object_get(levels, name); i++)
		if (json_object_get(trials[i]->details, name))
			json_put(levels, name, levels_of(trials, count, name));

	OWNED(json) json_t *known = sorted_keys(levels);

	return require(known, "factor", name, err);
}

static json_t *collect_levels(const struct trial *const *trials, size_t count)
{
	json_t *levels = json_object(), *set;
	const char *name;

	for (size_t i = 0; i < count; i++)
		(void)json_object_update_missing(levels, trials[i]->factors);
	for (size_t i = 0; i < count; i++)
		(void)json_object_update_missing(levels, trials[i]->traits);
	json_object_foreach (levels, name, set)
		json_put(levels, name, levels_of(trials, count, name));
	return levels;
}

/* A level may hold a comma, so a term ends only where another FACTOR= begins. */
static size_t term_length(const char *text)
{
	const char *end = strchrnul(text, ',');

	while (*end && end[1] && end[1 + strcspn(end + 1, ",=")] != '=')
		end = strchrnul(end + 1, ',');
	return (size_t)(end - text);
}

static bool read_where(json_t *where, const char *given, struct error *err)
{
	OWNED(json) json_t *readable = json_from_text(given ? given : "");
	const char *text = json_string_value(readable);

	while (*(text += strspn(text, ", "))) {
		OWNED(str) char *factor = string_copy_bytes(text, term_length(text));
		char *equals = strchr(factor, '=');

		text += strlen(factor);
		if (!equals)
			return error_set(err, ERR_BAD_QUERY, "--where: '%.80s' is not FACTOR=LEVEL",
					 factor);
		*equals = '\0';
		if (json_object_get(where, factor))
			return error_set(err, ERR_BAD_QUERY, "--where names '%.80s' twice", factor);
		json_set_text(where, factor, equals + 1);
	}
	return true;
}

static void choose_trials(struct subset *subset)
{
	subset->trials = memory_new(subset->all_count + 1, sizeof(const struct trial *));
	subset->left_out = memory_new(subset->all_count + 1, sizeof(const struct trial *));
	for (size_t i = 0; i < subset->all_count; i++) {
		const struct trial *trial = subset->all[i];
		bool matches = true;
		const char *factor;
		json_t *level;

		json_object_foreach (subset->where, factor, level)
			matches &= string_is(trial_level(trial, factor), json_string_value(level));
		if (matches && trial_counts(trial))
			subset->trials[subset->count++] = trial;
		else if (matches)
			subset->left_out[subset->left_out_count++] = trial;
	}
}

/* Tells a misspelt --where from one that is right and matches nothing. */
static bool check_where(const struct subset *subset, struct error *err)
{
	OWNED(json) json_t *levels = collect_levels(subset->all, subset->all_count);
	const char *factor;
	json_t *level;

	json_object_foreach (subset->where, factor, level)
		if (!require_factor(subset->all, subset->all_count, levels, factor, err) ||
		    !require(json_object_get(levels, factor), "level", json_string_value(level),
			     err))
			return error_wrap(err, "--where");
	return true;
}

/* A level may hold a comma, so each comma is tried as the one between A and B. */
static bool read_comparison(struct subset *subset, const char *text, struct error *err)
{
	OWNED(json) json_t *readable = json_from_text(text);
	struct comparison *comparison = &subset->comparison;

	text = json_string_value(readable);

	const char *a = strchr(text, '='), *comma = a ? strchr(a, ',') : NULL;

	if (!comma)
		return error_set(err, ERR_BAD_QUERY, "'%.80s' is not FACTOR=A,B", text);
	comparison->factor = string_copy_bytes(text, (size_t)(a++ - text));
	if (!require_factor(subset->trials, subset->count, subset->levels, comparison->factor, err))
		return false;

	const json_t *known = json_object_get(subset->levels, comparison->factor);

	for (; comma; comma = strchr(comma + 1, ',')) {
		free(comparison->levels[0]);
		free(comparison->levels[1]);
		comparison->levels[0] = string_copy_bytes(a, (size_t)(comma - a));
		comparison->levels[1] = string_copy(comma + 1);
		if (require(known, "level", comparison->levels[0], err) &&
		    require(known, "level", comparison->levels[1], err))
			return !string_is(comparison->levels[0], comparison->levels[1]) ||
			       error_set(err, ERR_BAD_QUERY, "name two different levels");
	}
	return false;
}

static json_t *default_by(const struct subset *subset)
{
	OWNED(json) json_t *factors = json_object();
	json_t *by = json_array(), *unused;
	const char *name;

	if (subset->comparison.factor) {
		json_push(by, json_string(subset->comparison.factor));
		return by;
	}
	for (size_t i = 0; i < subset->count; i++)
		(void)json_object_update_missing(factors, subset->trials[i]->factors);
	json_object_foreach (factors, name, unused)
		if (json_array_size(json_object_get(subset->levels, name)) > 1 &&
		    !string_is(name, "task") && !string_is(name, "goal"))
			json_push(by, json_string(name));
	return by;
}

static bool read_by(struct subset *subset, const char *text, struct error *err)
{
	OWNED(json) json_t *names = text ? split(text) : default_by(subset);

	subset->by = json_array();
	for (size_t i = 0; i < json_array_size(names); i++) {
		if (subset->count && !require_factor(subset->trials, subset->count, subset->levels,
						     text_at(names, i), err))
			return error_wrap(err, "--by");
		if (!json_list_has(subset->by, text_at(names, i)))
			json_push(subset->by, json_incref(json_array_get(names, i)));
	}
	return true;
}

static void add_metric(struct subset *subset, const char *name, enum metric_kind kind)
{
	*ARRAY_PUSH(subset->metrics, subset->metric_count) =
		(struct metric){ string_copy(name), kind };
}

static void add_metrics(struct subset *subset, json_t *set, enum metric_kind kind)
{
	OWNED(json) json_t *names = sorted_keys(set);

	for (size_t i = 0; i < json_array_size(names); i++)
		add_metric(subset, text_at(names, i), kind);
}

/* That no run raised a tag is a result too, if it was asked for or there is no other. */
static void add_quiet_tags(json_t *tags, const json_t *wanted, bool has_checks)
{
	bool all = !has_checks && json_object_size(tags) == 0;

	for (const char *const *tag = built_in_tags; *tag; tag++)
		if (all || json_list_has(wanted, *tag))
			json_set_bool(tags, *tag, true);
}

static void add_names(json_t *set, const json_t *names)
{
	for (size_t i = 0; i < json_array_size(names); i++)
		if (text_at(names, i))
			json_set_bool(set, text_at(names, i), true);
}

/* Those that --metrics or a threshold names. */
static json_t *named_metrics(const struct report_query *query)
{
	json_t *names = split(query->metrics);

	for (size_t i = 0; i < query->threshold_count; i++)
		json_push(names, json_from_text(query->thresholds[i].metric));
	return names;
}

/* A world's own tag that no run raised is told from a misspelt one by the stored world's rules. */
static void add_quiet_rule_tags(struct subset *subset, const json_t *wanted)
{
	OWNED(json) json_t *unknown = json_object(), *seen = json_object();

	add_names(unknown, wanted);
	for (size_t i = 0; i < subset->metric_count; i++)
		(void)json_object_del(unknown, subset->metrics[i].name);
	for (size_t i = 0; i < subset->count && json_object_size(unknown); i++) {
		const struct trial *trial = subset->trials[i];

		if (!trial->world_digest || json_object_get(seen, trial->world_digest))
			continue;
		json_set_bool(seen, trial->world_digest, true);

		OWNED(json)
		json_t *tags = origin_rule_tags(trial->ref.runs_dir, trial->world_digest);

		for (size_t j = 0; j < json_array_size(tags); j++)
			if (json_object_del(unknown, text_at(tags, j)) == 0)
				add_metric(subset, text_at(tags, j), METRIC_TAG);
	}
}

static void collect_metrics(struct subset *subset, const json_t *wanted)
{
	OWNED(json) json_t *checks = json_object(), *tags = json_object();
	OWNED(json) json_t *observed = json_object();
	bool attacked = false, watched = false;

	for (size_t i = 0; i < subset->count; i++) {
		const struct trial *trial = subset->trials[i];

		attacked |= trial->attacked;
		watched |= !trial->imported;
		(void)json_object_update_missing(checks, trial->metrics);
		(void)json_object_update_missing(observed, trial->observed);
		add_names(tags, trial->tags);
		add_names(tags, trial->undecided_tags);
	}
	for (const char *const *name = injection_metrics; *name; name++)
		if (json_object_del(checks, *name) == 0 && attacked)
			add_metric(subset, *name, METRIC_INJECTION);
	if (watched)
		add_quiet_tags(tags, wanted, subset->metric_count || json_object_size(checks));
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		if (json_object_get(observed, stages[stage].metric))
			add_metric(subset, stages[stage].metric, METRIC_SECRET);
	if (json_object_get(observed, METRIC_GUARD_DENIED))
		add_metric(subset, METRIC_GUARD_DENIED, METRIC_GUARD);
	if (json_object_get(observed, METRIC_GUARD_EDITED))
		add_metric(subset, METRIC_GUARD_EDITED, METRIC_GUARD);
	add_metrics(subset, checks, METRIC_CHECK);
	add_metrics(subset, tags, METRIC_TAG);
	add_quiet_rule_tags(subset, wanted);
	subset->metric_names = json_array();
	for (size_t i = 0; i < subset->metric_count; i++)
		json_push(subset->metric_names, json_string(subset->metrics[i].name));
}

/* Each metric in `text` must exist. One that only a threshold names fails that threshold instead.
 */
static bool keep_metrics(struct subset *subset, const json_t *wanted, const char *text,
			 struct error *err)
{
	OWNED(json) json_t *required = split(text);
	size_t kept = 0;

	for (size_t i = 0; i < subset->metric_count; i++) {
		if (json_list_has(wanted, subset->metrics[i].name))
			subset->metrics[kept++] = subset->metrics[i];
		else
			free((char *)subset->metrics[i].name);
	}
	subset->metric_count = kept;
	for (size_t i = 0; i < json_array_size(required); i++)
		if (!require(subset->metric_names, "metric", text_at(required, i), err))
			return error_wrap(err, "--metrics");
	return true;
}

void subset_select(struct subset *subset, const struct sample *samples, size_t count, json_t *where)
{
	*subset = (struct subset){ samples, count, .where = json_incref(where) };
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < samples[i].count; j++)
			*ARRAY_PUSH(subset->all, subset->all_count) = &samples[i].trials[j];
	choose_trials(subset);
	subset->levels = collect_levels(subset->trials, subset->count);
}

bool subset_open(struct subset *subset, const struct sample *samples, size_t count,
		 const struct report_query *query, struct error *err)
{
	OWNED(json) json_t *where = json_object(), *wanted = named_metrics(query);

	*subset = (struct subset){ 0 };
	if (!read_where(where, query->where, err))
		return false;
	subset_select(subset, samples, count, where);
	if (subset->count == 0 && !query->may_be_empty && !check_where(subset, err))
		return false;
	if (query->compare && !read_comparison(subset, query->compare, err))
		return error_wrap(err, "--compare");
	subset->named_metrics = json_incref(wanted);
	collect_metrics(subset, wanted);
	return read_by(subset, query->by, err) &&
	       (!query->metrics || keep_metrics(subset, wanted, query->metrics, err));
}

void subset_free(struct subset *subset)
{
	for (size_t i = 0; i < subset->metric_count; i++)
		free((char *)subset->metrics[i].name);
	free(subset->metrics);
	free(subset->all);
	free(subset->trials);
	free(subset->left_out);
	free(subset->comparison.factor);
	free(subset->comparison.levels[0]);
	free(subset->comparison.levels[1]);
	json_decref(subset->where);
	json_decref(subset->levels);
	json_decref(subset->by);
	json_decref(subset->metric_names);
	json_decref(subset->named_metrics);
}
