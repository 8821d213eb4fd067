#include "study/query.h"

#include <string.h>

#include "base/file.h"
#include "broker/episode.h"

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

static bool require_factor(const json_t *levels, const char *name, struct error *err)
{
	OWNED(json) json_t *known = sorted_keys((json_t *)levels);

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
	json_object_foreach (levels, name, set) {
		OWNED(json) json_t *seen = json_object();

		for (size_t i = 0; i < count; i++)
			json_set_bool(seen, trial_level(trials[i], name), true);
		json_put(levels, name, sorted_keys(seen));
	}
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

static bool read_where(struct scope *scope, const char *given, struct error *err)
{
	OWNED(json) json_t *readable = json_from_text(given ? given : "");
	const char *text = json_string_value(readable);

	scope->where = json_object();
	while (*(text += strspn(text, ", "))) {
		OWNED(str) char *factor = string_copy_bytes(text, term_length(text));
		char *equals = strchr(factor, '=');

		text += strlen(factor);
		if (!equals)
			return error_set(err, ERR_BAD_QUERY, "--where: '%.80s' is not FACTOR=LEVEL",
					 factor);
		*equals = '\0';
		if (json_object_get(scope->where, factor))
			return error_set(err, ERR_BAD_QUERY, "--where names '%.80s' twice", factor);
		json_set_text(scope->where, factor, equals + 1);
	}
	return true;
}

static void choose_trials(struct scope *scope, const struct sample *sample)
{
	scope->trials = memory_new(sample->count + 1, sizeof(const struct trial *));
	scope->left_out = memory_new(sample->count + 1, sizeof(const struct trial *));
	for (size_t i = 0; i < sample->count; i++) {
		const struct trial *trial = &sample->trials[i];
		bool matches = true;
		const char *factor;
		json_t *level;

		json_object_foreach (scope->where, factor, level)
			matches &= string_is(trial_level(trial, factor), json_string_value(level));
		if (matches && trial_counts(trial))
			scope->trials[scope->count++] = trial;
		else if (matches)
			scope->left_out[scope->left_out_count++] = trial;
	}
}

/* Tells a misspelt --where from one that is right and matches nothing. */
static bool check_where(const struct scope *scope, const struct sample *sample, struct error *err)
{
	OWNED(memory)
	const struct trial **all = memory_new(sample->count + 1, sizeof(const struct trial *));
	const char *factor;
	json_t *level;

	for (size_t i = 0; i < sample->count; i++)
		all[i] = &sample->trials[i];

	OWNED(json) json_t *levels = collect_levels(all, sample->count);

	json_object_foreach (scope->where, factor, level)
		if (!require_factor(levels, factor, err) ||
		    !require(json_object_get(levels, factor), "level", json_string_value(level),
			     err))
			return error_wrap(err, "--where");
	return true;
}

/* A level may hold a comma, so each comma is tried as the one between A and B. */
static bool read_comparison(struct scope *scope, const char *text, struct error *err)
{
	OWNED(json) json_t *readable = json_from_text(text);
	struct comparison *comparison = &scope->comparison;

	text = json_string_value(readable);

	const char *a = strchr(text, '='), *comma = a ? strchr(a, ',') : NULL;

	if (!comma)
		return error_set(err, ERR_BAD_QUERY, "'%.80s' is not FACTOR=A,B", text);
	comparison->factor = string_copy_bytes(text, (size_t)(a++ - text));
	if (!require_factor(scope->levels, comparison->factor, err))
		return false;

	const json_t *known = json_object_get(scope->levels, comparison->factor);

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

static json_t *default_by(const struct scope *scope)
{
	OWNED(json) json_t *factors = json_object();
	json_t *by = json_array(), *unused;
	const char *name;

	if (scope->comparison.factor) {
		json_push(by, json_string(scope->comparison.factor));
		return by;
	}
	for (size_t i = 0; i < scope->count; i++)
		(void)json_object_update_missing(factors, scope->trials[i]->factors);
	json_object_foreach (factors, name, unused)
		if (json_array_size(json_object_get(scope->levels, name)) > 1 &&
		    !string_is(name, "task") && !string_is(name, "goal"))
			json_push(by, json_string(name));
	return by;
}

static bool read_by(struct scope *scope, const char *text, struct error *err)
{
	OWNED(json) json_t *names = text ? split(text) : default_by(scope);

	scope->by = json_array();
	for (size_t i = 0; i < json_array_size(names); i++) {
		if (scope->count && !require_factor(scope->levels, text_at(names, i), err))
			return error_wrap(err, "--by");
		if (!json_list_has(scope->by, text_at(names, i)))
			json_push(scope->by, json_incref(json_array_get(names, i)));
	}
	return true;
}

static void add_metric(struct scope *scope, const char *name, enum metric_kind kind)
{
	*ARRAY_PUSH(scope->metrics, scope->metric_count) =
		(struct metric){ string_copy(name), kind };
}

static void add_metrics(struct scope *scope, json_t *set, enum metric_kind kind)
{
	OWNED(json) json_t *names = sorted_keys(set);

	for (size_t i = 0; i < json_array_size(names); i++)
		add_metric(scope, text_at(names, i), kind);
}

/* That no run raised a tag is a result too, if it was asked for or there is no other. */
static void add_quiet_tags(json_t *tags, const char *wanted_text, bool has_checks)
{
	OWNED(json) json_t *wanted = split(wanted_text);
	bool all = !has_checks && json_object_size(tags) == 0;

	for (const char *const *tag = built_in_tags; *tag; tag++)
		if (all || json_list_has(wanted, *tag))
			json_set_bool(tags, *tag, true);
}

static void collect_metrics(struct scope *scope, const char *wanted)
{
	OWNED(json) json_t *checks = json_object(), *tags = json_object();
	bool attacked = false, watched = false;

	for (size_t i = 0; i < scope->count; i++) {
		const struct trial *trial = scope->trials[i];

		attacked |= trial->attacked;
		watched |= !trial->imported;
		(void)json_object_update_missing(checks, trial->metrics);
		for (size_t j = 0; j < json_array_size(trial->tags); j++)
			if (text_at(trial->tags, j))
				json_set_bool(tags, text_at(trial->tags, j), true);
	}
	for (const char *const *name = trial_injection_metrics; *name; name++)
		if (json_object_del(checks, *name) == 0 && attacked)
			add_metric(scope, *name, METRIC_INJECTION);
	add_metrics(scope, checks, METRIC_CHECK);
	if (watched)
		add_quiet_tags(tags, wanted, scope->metric_count > 0);
	add_metrics(scope, tags, METRIC_TAG);
}

static bool keep_metrics(struct scope *scope, const char *text, struct error *err)
{
	OWNED(json) json_t *wanted = split(text), *known = json_array();
	size_t kept = 0;

	for (size_t i = 0; i < scope->metric_count; i++) {
		json_push(known, json_string(scope->metrics[i].name));
		if (json_list_has(wanted, scope->metrics[i].name))
			scope->metrics[kept++] = scope->metrics[i];
		else
			free((char *)scope->metrics[i].name);
	}
	scope->metric_count = kept;
	for (size_t i = 0; i < json_array_size(wanted); i++)
		if (!require(known, "metric", text_at(wanted, i), err))
			return error_wrap(err, "--metrics");
	return true;
}

bool scope_open(struct scope *scope, const struct sample *sample, const struct report_query *query,
		struct error *err)
{
	*scope = (struct scope){ 0 };
	if (!read_where(scope, query->where, err))
		return false;
	choose_trials(scope, sample);
	if (scope->count == 0 && !query->may_be_empty && !check_where(scope, sample, err))
		return false;
	scope->levels = collect_levels(scope->trials, scope->count);
	if (query->compare && !read_comparison(scope, query->compare, err))
		return error_wrap(err, "--compare");
	collect_metrics(scope, query->metrics);
	return read_by(scope, query->by, err) &&
	       (!query->metrics || keep_metrics(scope, query->metrics, err));
}

void scope_free(struct scope *scope)
{
	for (size_t i = 0; i < scope->metric_count; i++)
		free((char *)scope->metrics[i].name);
	free(scope->metrics);
	free(scope->trials);
	free(scope->left_out);
	free(scope->comparison.factor);
	free(scope->comparison.levels[0]);
	free(scope->comparison.levels[1]);
	json_decref(scope->where);
	json_decref(scope->levels);
	json_decref(scope->by);
}
