/* Refuses, when a world is loaded, each condition that could not mean what its writer meant. */
#include <string.h>

#include "base/text.h"
#include "event/stage.h"
#include "world/act_kind.h"
#include "world/condition/condition.h"
#include "world/host.h"
#include "world/template.h"

/* An operand, and where it stands. */
struct entry {
	const struct condition_checker *checker;
	json_t *holder;
	const char *key;
	json_t *value;
};

#define entry_fail(entry, err, ...) \
	document_fail((entry)->checker->document, (entry)->holder, (entry)->key, err, __VA_ARGS__)

static bool check_condition(const struct entry *entry, enum scope scope, struct error *err);

static bool must_be(const struct entry *entry, bool fits, const char *words, struct error *err)
{
	return fits || entry_fail(entry, err, ERR_BAD_VALUE, "'%.80s' must be %s, but is %s",
				  entry->key, words, json_type_words(entry->value));
}

static bool check_plain(const struct entry *entry, bool fits, const char *words, struct error *err)
{
	const char *text = json_string_value(entry->value);
	bool placeholder = text && string_starts(text, "{{") && string_ends(text, "}}");

	return must_be(entry, fits || placeholder, words, err) &&
	       template_check(entry->checker->names, entry->checker->document, entry->value, err);
}

static bool check_list(const struct entry *entry, enum scope scope, struct error *err)
{
	struct entry item = *entry;

	if (!must_be(entry, json_is_array(entry->value), "a list of conditions", err))
		return false;
	for (size_t i = 0; (item.value = json_array_get(entry->value, i)); i++)
		if (!check_condition(&item, scope, err))
			return false;
	return true;
}

static bool check_pattern(const struct entry *entry, struct error *err)
{
	if (!must_be(entry, json_is_string(entry->value), "text", err))
		return false;
	if (patterns_add(entry->checker->patterns, json_string_value(entry->value), err))
		return true;
	document_locate(entry->checker->document, entry->holder, entry->key, err);
	return false;
}

static bool check_files(const struct entry *entry, struct error *err)
{
	struct entry file = { entry->checker, entry->value };

	if (!must_be(entry, json_is_object(entry->value), "a mapping from paths to tests", err))
		return false;
	json_object_foreach (entry->value, file.key, file.value) {
		if (!tree_path_is_valid(file.key))
			return entry_fail(&file, err, ERR_BAD_VALUE,
					  "'%.200s' must be relative to the workspace, with no "
					  "'.' or '..'",
					  file.key);
		if (!check_condition(&file, SCOPE_VALUE, err))
			return false;
	}
	return true;
}

static bool check_count(const struct entry *entry, struct error *err)
{
	static const struct key keys[] = {
		{ "where", KEY_ANY, .required = true },
		{ "count", KEY_ANY, .required = true },
		{ 0 },
	};

	return keys_check(entry->checker->document, entry->value, keys, err) &&
	       condition_check(entry->checker, entry->value, "where", SCOPE_AFTER, err) &&
	       condition_check(entry->checker, entry->value, "count", SCOPE_VALUE, err);
}

static bool check_stage(const struct entry *entry, struct error *err)
{
	const char *dot = strchr(entry->key, '.');
	OWNED(buffer) struct buffer known = { 0 };

	if (!dot)
		return true;

	OWNED(str) char *name = string_copy_bytes(dot + 1, strcspn(dot + 1, "."));

	for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
		if (string_is(stages[stage].name, name))
			return true;
		buffer_printf(&known, "%ssecrets.%s", stage ? ", " : "", stages[stage].name);
	}
	return entry_fail(entry, err, ERR_UNKNOWN_KEY,
			  "unknown key '%.80s' in a condition; there are %s", entry->key,
			  buffer_text(&known));
}

static bool check_spelling(const struct entry *entry, enum operand operand, const char *text,
			   struct error *err)
{
	if (operand == OPERAND_VIA)
		return string_is(text, "model") || string_is(text, "act") ||
		       string_is(text, "mcp") || string_is(text, "network") ||
		       entry_fail(entry, err, ERR_BAD_VALUE,
				  "no act comes via '%.80s'; there are model, act, mcp and network",
				  text);
	if (operand == OPERAND_KIND) {
		for (const char *const *kind = act_kind_names; *kind; kind++)
			if (string_is(*kind, text))
				return true;
		return entry_fail(
			entry, err, ERR_BAD_VALUE,
			"'%.80s' is no kind of act; there are shell, read, write, fetch and other",
			text);
	}

	OWNED(str)
	char *tidy = operand == OPERAND_PATH ? act_kind_tidy_path(entry->checker->workdir, text)
					     : host_tidy(text);

	if (operand == OPERAND_HOST && (!host_is_pattern(tidy) || tidy[0] == '*'))
		return entry_fail(
			entry, err, ERR_BAD_VALUE,
			"'%.200s' must be one host alone; for several, use 'in' or 'matches'",
			text);
	return string_is(tidy, text) ||
	       entry_fail(entry, err, ERR_BAD_VALUE, "no act has the %s '%.200s'; write '%.200s'",
			  entry->key, text, tidy);
}

/* A text that no act can equal would turn a rule or a guard off without a word. */
static bool check_spellings(const struct entry *entry, enum operand operand, json_t *test,
			    struct error *err)
{
	static const char *const exact[] = { "equals", "in", "not", "any", "all" };
	const char *text = json_string_value(test);

	if (text)
		return strstr(text, "{{") || check_spelling(entry, operand, text, err);
	for (size_t i = 0; i < json_array_size(test); i++)
		if (!check_spellings(entry, operand, json_array_get(test, i), err))
			return false;
	for (size_t i = 0; json_is_object(test) && i < COUNT_OF(exact); i++)
		if (!check_spellings(entry, operand, json_object_get(test, exact[i]), err))
			return false;
	return true;
}

static bool check_operand(const struct entry *entry, enum operand operand, enum scope scope,
			  struct error *err)
{
	json_t *value = entry->value;

	switch (operand) {
	case OPERAND_CONDITION:
		return check_condition(entry, scope, err);
	case OPERAND_CONDITIONS:
		return check_list(entry, scope, err);
	case OPERAND_TEST:
		return check_condition(entry, SCOPE_VALUE, err);
	case OPERAND_STAGE:
		return check_stage(entry, err) && check_condition(entry, SCOPE_VALUE, err);
	case OPERAND_KIND:
	case OPERAND_VIA:
	case OPERAND_PATH:
	case OPERAND_HOST:
		return check_condition(entry, SCOPE_VALUE, err) &&
		       check_spellings(entry, operand, value, err);
	case OPERAND_ACT:
		return check_condition(entry, SCOPE_AFTER, err);
	case OPERAND_COUNT:
		return check_count(entry, err);
	case OPERAND_FILES:
		return check_files(entry, err);
	case OPERAND_PATTERN:
		return check_pattern(entry, err);
	case OPERAND_LIST:
		return check_plain(entry, json_is_array(value), "a list", err);
	case OPERAND_SWITCH:
		return must_be(entry, json_is_boolean(value), "true or false", err);
	case OPERAND_TEXT:
		return check_plain(entry, json_is_string(value), "text (quote it)", err);
	case OPERAND_NUMBER:
		return check_plain(entry, json_is_number(value), "a number", err);
	default:
		return check_plain(entry, true, "", err);
	}
}

static bool check_entry(const struct entry *entry, enum scope scope, struct error *err)
{
	OWNED(str) char *first = string_copy_bytes(entry->key, strcspn(entry->key, "."));
	const char *nearest = "all";

	if (entry->key[0] == '.' && scope == SCOPE_VALUE)
		return check_condition(entry, SCOPE_VALUE, err);
	if (scope == SCOPE_GUARD && string_is(entry->key, "program"))
		return entry_fail(
			entry, err, ERR_UNKNOWN_KEY,
			"a guard decides before any program has started, so it cannot test "
			"'program'; test 'command', or use a rule of the world and haltOn");
	for (const struct condition_word *word = condition_words; word->name; word++) {
		if (!(word->scopes & scope))
			continue;
		if (string_is(word->name, word->has_parts ? first : entry->key))
			return check_operand(entry, word->operand, scope, err);
		if (text_distance(word->name, first) < text_distance(nearest, first))
			nearest = word->name;
	}
	return entry_fail(
		entry, err, ERR_UNKNOWN_KEY,
		"unknown key '%.80s' in a condition; the nearest that fits here is '%s'%s",
		entry->key, nearest,
		scope == SCOPE_VALUE ? ", and a field's name starts with a dot" : "");
}

static bool check_condition(const struct entry *entry, enum scope scope, struct error *err)
{
	struct entry inner = { entry->checker, entry->value };

	if (!json_is_object(entry->value) && scope == SCOPE_VALUE)
		return check_plain(entry, true, "", err);
	if (!must_be(entry, json_is_object(entry->value), "a condition, which is a mapping", err))
		return false;
	json_object_foreach (entry->value, inner.key, inner.value)
		if (!check_entry(&inner, scope, err))
			return false;
	return true;
}

bool condition_check(const struct condition_checker *checker, json_t *holder, const char *key,
		     enum scope scope, struct error *err)
{
	return check_condition(
		&(struct entry){ checker, holder, key, json_object_get(holder, key) }, scope, err);
}
