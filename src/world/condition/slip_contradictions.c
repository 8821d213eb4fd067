#include "world/condition/slip_contradictions.h"

#include <math.h>
#include <string.h>

#include "world/condition/condition.h"
#include "world/spelling.h"

/* A longer list under `in` is not tried, since each item is held against every other test. */
#define CANDIDATE_LIMIT 256

/* Tests of one value that must all hold. Each is a mapping with one entry. */
struct conjunction {
	const char *name; /* of the value; "" for a whole condition */
	bool is_count;	  /* it is a whole number, and not below 0 */
	json_t *tests;
};

static const char *key_of(json_t *test)
{
	return json_object_iter_key(json_object_iter(test));
}

static json_t *operand_of(json_t *test)
{
	return json_object_iter_value(json_object_iter(test));
}

static char *text_of(const json_t *test)
{
	return json_dumps(test, JSON_COMPACT | JSON_SORT_KEYS);
}

static void add_tests(json_t *tests, json_t *condition)
{
	const char *key;
	json_t *operand;

	if (condition && !json_is_object(condition))
		json_push(tests, json_pack("{s:O}", "equals", condition));
	json_object_foreach (condition, key, operand) {
		if (!string_is(key, "all"))
			json_push(tests, json_pack("{s:O}", key, operand));
		else
			for (size_t i = 0; i < json_array_size(operand); i++)
				add_tests(tests, json_array_get(operand, i));
	}
}

/* Whether the tests under some `not` all stand beside it too. */
static bool denies_itself(json_t *tests)
{
	OWNED(json) json_t *present = json_object();
	json_t *test;

	for (size_t i = 0; (test = json_array_get(tests, i)); i++) {
		OWNED(str) char *text = text_of(test);

		json_set_bool(present, text, true);
	}
	for (size_t i = 0; (test = json_array_get(tests, i)); i++) {
		OWNED(json) json_t *denied = json_array();
		size_t found = 0;

		add_tests(denied, json_object_get(test, "not"));
		for (size_t j = 0; j < json_array_size(denied); j++) {
			OWNED(str) char *text = text_of(json_array_get(denied, j));

			found += json_object_get(present, text) != NULL;
		}
		if (found && found == json_array_size(denied))
			return true;
	}
	return false;
}

static const struct bound {
	const char *test;
	int side; /* on which the value must lie */
	bool may_equal;
} bounds[] = { { "above", 1 }, { "atLeast", 1, true }, { "below", -1 }, { "atMost", -1, true } };

static bool bounds_cross(const struct conjunction *all)
{
	double least = all->is_count ? 0 : -INFINITY, most = INFINITY;

	for (size_t i = 0; i < json_array_size(all->tests); i++) {
		for (const struct bound *bound = bounds; bound < bounds + COUNT_OF(bounds);
		     bound++) {
			const json_t *given =
				json_object_get(json_array_get(all->tests, i), bound->test);
			double limit = json_number_value(given);

			if (!json_is_number(given))
				continue;
			if (!bound->may_equal)
				limit = nextafter(limit, copysign(INFINITY, bound->side));
			if (bound->side > 0)
				least = fmax(least, limit);
			else
				most = fmin(most, limit);
		}
	}
	return (all->is_count ? ceil(least) : least) > most;
}

/* Whether a number or a boolean passes it if any text that spells the same does. */
static bool goes_by_meaning(json_t *test)
{
	for (size_t i = 0; i < COUNT_OF(bounds); i++)
		if (json_object_get(test, bounds[i].test))
			return true;
	return json_object_get(test, "equals") || json_object_get(test, "in") ||
	       json_object_get(test, "exists");
}

/* Whether something that equals `value` may pass them all. NULL is a value that is absent. */
static bool may_pass(const struct slip_search *search, json_t *tests, json_t *value)
{
	json_t *meaning = spelling_number(value), *test;

	if (json_is_array(value) || json_is_object(value))
		return true;
	if (json_is_boolean(value) || spelling_is(value, "true") || spelling_is(value, "false"))
		meaning = json_boolean(json_is_true(value) || spelling_is(value, "true"));

	OWNED(json) json_t *tried = meaning ? meaning : json_incref(value);

	for (size_t i = 0; (test = json_array_get(tests, i)); i++)
		if ((!meaning || goes_by_meaning(test)) && !slip_may_hold(search, test, tried))
			return false;
	return true;
}

/* Where one test lists all that the value can be, each of those is tried. */
static bool none_passes(const struct slip_search *search, json_t *tests)
{
	json_t *test;

	for (size_t i = 0; (test = json_array_get(tests, i)); i++) {
		json_t *one = json_object_get(test, "equals"), *list = json_object_get(test, "in");
		size_t count = json_array_size(list), failed = 0;

		if (json_is_false(json_object_get(test, "exists")))
			return !may_pass(search, tests, NULL) &&
			       !may_pass(search, tests, json_null());
		if (one && !slip_has_placeholder(one))
			return !may_pass(search, tests, one);
		if (!count || count > CANDIDATE_LIMIT || slip_has_placeholder(list))
			continue;
		while (failed < count && !may_pass(search, tests, json_array_get(list, failed)))
			failed++;
		return failed == count;
	}
	return false;
}

/* Whether the key stands for one value, so that two tests of it are about the same thing. */
static bool names_part(const char *key)
{
	const struct condition_word *word = condition_words;

	while (word->name && !string_is(word->name, key))
		word++;
	return !word->test || string_is(key, "size") || string_is(key, "paths");
}

/* Adds the test to those of the part that it is about, if it is about just one. */
static bool sort_into(json_t *parts, json_t *test)
{
	json_t *denied = json_object_get(test, "not");
	json_t *about = json_object_size(denied) == 1 ? denied : test;
	const char *part = key_of(about);
	OWNED(json) json_t *negated = json_pack("{s:O}", "not", operand_of(about));

	if (!names_part(part))
		return false;
	if (!json_object_get(parts, part))
		json_put(parts, part, json_array());
	add_tests(json_object_get(parts, part), about == test ? operand_of(test) : negated);
	return true;
}

static void search(const struct slip_site *site, const struct conjunction *all);

static void search_one(const struct slip_site *site, const char *name, bool is_count,
		       json_t *condition)
{
	OWNED(json) json_t *tests = json_array();

	add_tests(tests, condition);
	search(site, &(struct conjunction){ name, is_count, tests });
}

/* Looks at the conditions that stand by themselves under a test. */
static void search_under(struct slip_site site, const struct conjunction *all, json_t *test)
{
	const char *key = key_of(test), *path;
	json_t *operand = operand_of(test), *inner;

	if (string_is(key, "not")) {
		site.doubts = slip_negate(site.doubts);
		search_one(&site, all->name, all->is_count, operand);
	} else if (string_is(key, "any")) {
		for (size_t i = 0; i < json_array_size(operand); i++)
			search_one(&site, all->name, all->is_count, json_array_get(operand, i));
	} else if (string_is(key, "some") || string_is(key, "every") || string_is(key, "act")) {
		search_one(&site, all->name, false, operand);
	} else if (string_is(key, "program")) {
		search_one(&site, key, false, operand);
	} else if (string_is(key, "acts")) {
		search_one(&site, "count", true, json_object_get(operand, "count"));
		site.doubts = DOUBTS_BOTH;
		search_one(&site, "", false, json_object_get(operand, "where"));
	} else if (string_is(key, "file")) {
		json_object_foreach (operand, path, inner)
			search_one(&site, path, false, inner);
	}
}

static void search(const struct slip_site *site, const struct conjunction *all)
{
	OWNED(json) json_t *parts = json_object();
	const char *part;
	json_t *test, *tests;

	for (size_t i = 0; (test = json_array_get(all->tests, i)); i++)
		if (!sort_into(parts, test))
			search_under(*site, all, test);

	size_t before = json_array_size(site->search->slips);

	json_object_foreach (parts, part, tests) {
		OWNED(str)
		char *name = string_format("%.200s%s%s", all->name,
					   *all->name && *part != '.' ? "." : "", part);

		search(site, &(struct conjunction){ name, string_is(part, "size"), tests });
	}
	if (bounds_cross(all) || none_passes(site->search, all->tests))
		(void)slip_report(site, "nothing that '%.200s' can be passes all its tests",
				  all->name);
	else if (json_array_size(site->search->slips) == before && denies_itself(all->tests))
		(void)slip_report(site, "what must hold stands under 'not' as well");
}

void slip_search_contradictions(const struct slip_site *site, const char *name, json_t *condition)
{
	struct slip_site located = *site;

	if (json_is_object(condition)) {
		located.holder = condition;
		located.key = key_of(condition);
	}
	search_one(&located, name, false, condition);
}
