#include "world/condition/slip_values.h"

#include <string.h>

#include "world/act_kind.h"
#include "world/condition/slip_subject.h"
#include "world/spelling.h"
#include "world/value.h"

#define SHAPE_TEXTS (SHAPE_STRING | SHAPE_ARRAY | SHAPE_OBJECT)

/* What a value must be, for each of these tests to have a chance. */
static const struct demand {
	const char *test;
	unsigned types;
	const char *words;
} demands[] = {
	{ "contains", SHAPE_TEXTS | SHAPE_NUMBER, "text" },
	{ "matches", SHAPE_TEXTS | SHAPE_NUMBER, "text" },
	{ "above", SHAPE_NUMBER | SHAPE_STRING, "a number" },
	{ "below", SHAPE_NUMBER | SHAPE_STRING, "a number" },
	{ "atLeast", SHAPE_NUMBER | SHAPE_STRING, "a number" },
	{ "atMost", SHAPE_NUMBER | SHAPE_STRING, "a number" },
	{ "size", SHAPE_TEXTS, "text, a list or a mapping" },
	{ "some", SHAPE_ARRAY, "a list" },
	{ "every", SHAPE_ARRAY, "a list" },
};

static void search(const struct slip_site *site, const struct slip_subject *subject, json_t *test);

/* Looks at the paths in the operand's placeholders, and returns whether it has any. */
static bool search_placeholders(const struct slip_site *site, json_t *operand)
{
	const char *text = json_string_value(operand), *key;
	bool found = false;
	json_t *member;

	for (; text && (text = strstr(text, "{{")); found = true) {
		text += strspn(text, "{ ");

		OWNED(str) char *path = string_copy_bytes(text, strcspn(text, "{} "));

		if (string_starts(path, "args.") && !site->has_call)
			(void)slip_report(site, "there is no call here to fill {{%.200s}}", path);
		else if (string_starts(path, "args.") || string_starts(path, "state."))
			slip_search_test(site, path, NULL);
	}
	for (size_t i = 0; i < json_array_size(operand); i++)
		found |= search_placeholders(site, json_array_get(operand, i));
	json_object_foreach (operand, key, member)
		found |= search_placeholders(site, member);
	return found;
}

void slip_search_choice(const struct slip_site *site, const char *name, json_t *value,
			json_t *choices)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (spelling_is_among(value, choices))
		return;
	value_add_text(&text, value);

	OWNED(str) char *hint = slip_suggest(site, buffer_text(&text), choices);

	(void)slip_report(site, "'%.200s' is never '%.80s'%s", name, buffer_text(&text),
			  json_is_boolean(json_array_get(choices, 0)) ? "; write true or false"
								      : hint);
}

static void search_tool(const struct slip_site *site, json_t *value)
{
	const struct slip_setting *setting = site->search->setting;
	OWNED(buffer) struct buffer name = { 0 };

	value_add_text(&name, value);
	if (slip_tool_exists(setting, buffer_text(&name)) || site->via_model)
		return;

	OWNED(str)
	char *hint = spelling_is(value, ACT_HTTP_TOOL)
			     ? string_copy("; a request is one only with 'internet'")
			     : slip_suggest(site, buffer_text(&name), setting->tools);

	json_set_bool(slip_report(site, "no tool is named '%.80s'%s", buffer_text(&name), hint),
		      "mayBeForeign", true);
}

/* The types of which some value equals this one. */
static unsigned types_like(json_t *value)
{
	OWNED(json) json_t *number = spelling_number(value);

	if (number)
		return shape_type_of(number) | SHAPE_STRING;
	if (json_is_boolean(value) || spelling_is(value, "true") || spelling_is(value, "false"))
		return SHAPE_BOOLEAN | SHAPE_STRING;
	return shape_type_of(value);
}

static void search_part(const struct slip_site *site, const struct slip_subject *subject,
			const char *path, json_t *test)
{
	OWNED(slip_subject)
	struct slip_subject part = { string_copy(subject->word), string_copy(subject->path),
				     json_copy(subject->schemas), subject->is_open };
	struct slip_site absent = *site;

	/* A part that is never there may make its test hold for ever. */
	if (test && !string_is(path, "*") && slip_may_hold(site->search, test, NULL))
		absent.doubts = slip_negate(site->doubts);
	if (slip_subject_enter(&absent, &part, path) && test)
		search(site, &part, test);
}

static void search_equal(const struct slip_site *site, const struct slip_subject *subject,
			 json_t *value)
{
	if (search_placeholders(site, value) || subject->is_open)
		return;

	OWNED(schema_shape) struct schema_shape shape = slip_subject_shape(subject, "");
	OWNED(str) char *name = slip_subject_name(subject);
	OWNED(buffer) struct buffer text = { 0 };

	value_add_text(&text, value);
	if (string_is(name, "tool"))
		search_tool(site, value);
	else if (string_is(name, "via") && spelling_is(value, "network") &&
		 !site->search->setting->internet)
		(void)slip_report(site, "no act comes via 'network' without 'internet'");
	else if (shape.choices)
		slip_search_choice(site, name, value, shape.choices);
	else if (!(shape.types & types_like(value)))
		(void)slip_report(site, "'%.200s' is never %s, as '%.80s' is%s", name,
				  json_type_words(value), buffer_text(&text),
				  shape.types == SHAPE_ARRAY ? "; for an item, write {some: ...}"
							     : "");
	else
		for (size_t i = 0; i < json_array_size(value); i++) {
			OWNED(json)
			json_t *test = json_pack("{s:O}", "equals", json_array_get(value, i));

			search_part(site, subject, "*", test);
		}
}

/* For a test that a value passes or fails by itself, where all the values are known. */
static void search_among(const struct slip_site *site, const struct slip_subject *subject,
			 json_t *operand)
{
	OWNED(json) json_t *test = json_pack("{s:O}", site->key, operand);
	OWNED(schema_shape) struct schema_shape here = slip_subject_shape(subject, "");
	OWNED(schema_shape) struct schema_shape item = slip_subject_shape(subject, "*");
	json_t *choices = here.types == SHAPE_ARRAY ? item.choices : here.choices;

	if (search_placeholders(site, operand) || !choices || subject->is_open)
		return;
	for (size_t i = 0; i < json_array_size(choices); i++)
		if (slip_may_hold(site->search, test, json_array_get(choices, i)))
			return;

	OWNED(str) char *name = slip_subject_name(subject);
	OWNED(buffer) struct buffer text = { 0 };

	value_add_text(&text, operand);

	OWNED(str) char *hint = slip_suggest(site, buffer_text(&text), choices);

	(void)slip_report(site, "nothing that '%.200s' can be passes '%s: %.80s'%s", name,
			  site->key, buffer_text(&text), hint);
}

static void search_demand(const struct slip_site *site, const struct slip_subject *subject,
			  const struct demand *demand, json_t *operand)
{
	OWNED(schema_shape) struct schema_shape shape = slip_subject_shape(subject, "");
	OWNED(str) char *name = slip_subject_name(subject);

	if (!(shape.types & demand->types)) {
		(void)slip_report(site, "'%s' needs %s, which '%.200s' never is", demand->test,
				  demand->words, name);
	} else if (demand->types == SHAPE_ARRAY) {
		struct slip_site inner = *site;
		OWNED(schema_shape) struct schema_shape item = slip_subject_shape(subject, "*");

		/* Every item of an empty list passes. */
		if (!item.declared && string_is(demand->test, "every"))
			inner.doubts = slip_negate(site->doubts);
		search_part(&inner, subject, "*", operand);
	} else if (string_is(demand->test, "size")) {
		slip_search_test(site, "count", operand);
	} else {
		search_among(site, subject, operand);
	}
}

static void search_entry(const struct slip_site *site, const struct slip_subject *subject,
			 json_t *operand)
{
	const char *key = site->key;
	struct slip_site negated = *site;

	negated.doubts = slip_negate(site->doubts);
	if (key[0] == '.')
		search_part(site, subject, key + 1, operand);
	if (string_is(key, "not"))
		search(&negated, subject, operand);
	if (string_is(key, "equals") || (string_is(key, "in") && json_is_string(operand)))
		search_equal(site, subject, operand);
	if ((string_is(key, "in") || string_is(key, "any")) && json_is_array(operand) &&
	    !json_array_size(operand))
		(void)slip_report(site, "'%s' has an empty list", key);
	for (size_t i = 0; i < json_array_size(operand); i++) {
		if (string_is(key, "in"))
			search_equal(site, subject, json_array_get(operand, i));
		if (string_is(key, "all") || string_is(key, "any"))
			search(site, subject, json_array_get(operand, i));
	}
	for (size_t i = 0; i < COUNT_OF(demands); i++)
		if (string_is(key, demands[i].test))
			search_demand(site, subject, &demands[i], operand);
}

static void search(const struct slip_site *site, const struct slip_subject *subject, json_t *test)
{
	struct slip_site inner = *site;
	json_t *operand;

	if (!json_is_object(test))
		search_equal(site, subject, test);
	inner.holder = test;
	json_object_foreach (test, inner.key, operand)
		search_entry(&inner, subject, operand);
}

void slip_search_test(const struct slip_site *site, const char *subject, json_t *test)
{
	size_t length = strcspn(subject, ".");
	OWNED(str) char *word = string_copy_bytes(subject, length);
	OWNED(slip_subject) struct slip_subject whole = slip_subject_named(site, word);

	search_part(site, &whole, subject + length + (subject[length] == '.'), test);
}
