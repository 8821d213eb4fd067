#include "world/condition/condition.h"

#include <ctype.h>
#include <string.h>

#include "world/act_kind.h"
#include "world/spelling.h"
#include "world/template.h"
#include "world/value.h"

#define ACT_SCOPES (SCOPE_GUARD | SCOPE_RULE | SCOPE_AFTER)
#define CALL_SCOPES (SCOPE_CALL | ACT_SCOPES)
#define ANY_SCOPE (SCOPE_VALUE | CALL_SCOPES | SCOPE_END)

/* Made as jansson makes its own constants, which are never freed. */
static json_t unknown = { JSON_NULL, (size_t)-1 };
json_t *const condition_unknown = &unknown;

typedef enum truth test_fn(const struct facts *facts, json_t *operand, json_t *subject);

static enum truth truth_of(bool fact)
{
	return fact ? TRUTH_YES : TRUTH_NO;
}

static enum truth both(enum truth a, enum truth b)
{
	return a < b ? a : b;
}

static enum truth either(enum truth a, enum truth b)
{
	return a > b ? a : b;
}

static enum truth test_all(const struct facts *facts, json_t *operand, json_t *subject)
{
	enum truth truth = TRUTH_YES;

	for (size_t i = 0; i < json_array_size(operand) && truth != TRUTH_NO; i++)
		truth = both(truth, condition_test(facts, json_array_get(operand, i), subject));
	return truth;
}

static enum truth test_any(const struct facts *facts, json_t *operand, json_t *subject)
{
	enum truth truth = TRUTH_NO;

	for (size_t i = 0; i < json_array_size(operand) && truth != TRUTH_YES; i++)
		truth = either(truth, condition_test(facts, json_array_get(operand, i), subject));
	return truth;
}

static enum truth test_not(const struct facts *facts, json_t *operand, json_t *subject)
{
	struct facts inner = *facts;

	inner.negated = !facts->negated;

	enum truth truth = condition_test(&inner, operand, subject);

	return truth == TRUTH_UNDECIDED ? truth : truth_of(truth == TRUTH_NO);
}

static json_t *filled(const struct facts *facts, json_t *operand)
{
	return template_fill(&(struct filler){ .values = facts->values }, operand);
}

static enum truth test_equals(const struct facts *facts, json_t *operand, json_t *subject)
{
	OWNED(json) json_t *wanted = filled(facts, operand);

	return truth_of((facts->literal ? value_equal : spelling_equal)(subject, wanted));
}

static enum truth test_in(const struct facts *facts, json_t *operand, json_t *subject)
{
	OWNED(json) json_t *list = filled(facts, operand);

	return truth_of((facts->literal ? value_is_among : spelling_is_among)(subject, list));
}

static enum truth test_exists(const struct facts *facts, json_t *operand, json_t *subject)
{
	(void)facts;
	return truth_of(json_is_true(operand) == (subject && !json_is_null(subject)));
}

/* Applies a test of text to each text in `subject`, however deep. */
static enum truth any_text(const struct facts *facts, test_fn *test, json_t *operand,
			   json_t *subject)
{
	enum truth truth = TRUTH_NO;
	const char *key;
	json_t *member;

	if (subject == condition_unknown)
		return TRUTH_UNDECIDED;
	if (json_is_string(subject))
		return test(facts, operand, subject);
	for (size_t i = 0; i < json_array_size(subject) && truth != TRUTH_YES; i++)
		truth = either(truth, any_text(facts, test, operand, json_array_get(subject, i)));
	json_object_foreach (subject, key, member)
		if (truth != TRUTH_YES)
			truth = either(truth, any_text(facts, test, operand, member));
	return truth;
}

/* The same, where a subject that is a number is the text that spells it. */
static enum truth as_text(const struct facts *facts, test_fn *test, json_t *operand,
			  json_t *subject)
{
	OWNED(buffer) struct buffer digits = { 0 };

	if (!json_is_number(subject) || facts->literal)
		return any_text(facts, test, operand, subject);
	value_add_text(&digits, subject);

	OWNED(json) json_t *text = json_from_bytes(digits.data, digits.length);

	return test(facts, operand, text);
}

static void add_folded(struct buffer *out, const json_t *value)
{
	value_add_text(out, value);
	for (size_t i = 0; i < out->length; i++)
		out->data[i] = (char)tolower((unsigned char)out->data[i]);
}

static enum truth text_contains(const struct facts *facts, json_t *operand, json_t *subject)
{
	OWNED(buffer) struct buffer wanted = { 0 };
	OWNED(buffer) struct buffer text = { 0 };

	(void)facts;
	add_folded(&wanted, operand);
	add_folded(&text, subject);
	return truth_of(memmem(buffer_text(&text), text.length, buffer_text(&wanted),
			       wanted.length) != NULL);
}

static enum truth test_contains(const struct facts *facts, json_t *operand, json_t *subject)
{
	OWNED(json) json_t *wanted = filled(facts, operand);

	return json_is_null(wanted) ? TRUTH_NO : as_text(facts, text_contains, wanted, subject);
}

static enum truth text_matches(const struct facts *facts, json_t *operand, json_t *subject)
{
	return patterns_search(facts->patterns, json_string_value(operand),
			       json_string_value(subject), json_string_length(subject));
}

static enum truth test_matches(const struct facts *facts, json_t *operand, json_t *subject)
{
	return as_text(facts, text_matches, operand, subject);
}

static json_t *number_in(const struct facts *facts, json_t *value)
{
	return facts->literal && !json_is_number(value) ? NULL : spelling_number(value);
}

/* Whether both are numbers, and the subject lies on that side of the operand. */
static enum truth compare(const struct facts *facts, json_t *operand, json_t *subject, int side,
			  bool may_equal)
{
	OWNED(json) json_t *given = filled(facts, operand);
	OWNED(json) json_t *bound = number_in(facts, given), *number = number_in(facts, subject);
	double margin = (json_number_value(number) - json_number_value(bound)) * side;

	return truth_of(number && bound && (margin > 0 || (may_equal && margin == 0)));
}

static enum truth test_above(const struct facts *facts, json_t *operand, json_t *subject)
{
	return compare(facts, operand, subject, 1, false);
}

static enum truth test_below(const struct facts *facts, json_t *operand, json_t *subject)
{
	return compare(facts, operand, subject, -1, false);
}

static enum truth test_at_least(const struct facts *facts, json_t *operand, json_t *subject)
{
	return compare(facts, operand, subject, 1, true);
}

static enum truth test_at_most(const struct facts *facts, json_t *operand, json_t *subject)
{
	return compare(facts, operand, subject, -1, true);
}

static enum truth test_number(const struct facts *facts, json_t *condition, int64_t number)
{
	OWNED(json) json_t *subject = json_integer(number);

	return condition_test(facts, condition, subject);
}

static enum truth test_size(const struct facts *facts, json_t *operand, json_t *subject)
{
	if (!json_is_string(subject) && !json_is_array(subject) && !json_is_object(subject))
		return TRUTH_NO;
	return test_number(facts, operand, (int64_t)value_size(subject));
}

static enum truth test_some(const struct facts *facts, json_t *operand, json_t *subject)
{
	enum truth truth = TRUTH_NO;

	for (size_t i = 0; i < json_array_size(subject) && truth != TRUTH_YES; i++)
		truth = either(truth, condition_test(facts, operand, json_array_get(subject, i)));
	return truth;
}

static enum truth test_every(const struct facts *facts, json_t *operand, json_t *subject)
{
	enum truth truth = truth_of(json_is_array(subject));

	for (size_t i = 0; i < json_array_size(subject) && truth != TRUTH_NO; i++)
		truth = both(truth, condition_test(facts, operand, json_array_get(subject, i)));
	return truth;
}

static enum truth test_one_file(const struct facts *facts, const char *path, json_t *condition)
{
	const struct tree_entry *entry = tree_find(facts->workspace, path);

	if (!entry)
		return condition_test(facts, condition, NULL);
	if (entry->omitted)
		return TRUTH_UNDECIDED;
	/* A folder or a link exists, and has no text. */
	if (entry->kind != TREE_FILE)
		return condition_test(facts, condition, json_true());

	OWNED(json)
	json_t *text = json_from_bytes(buffer_text(&entry->content), entry->content.length);
	return condition_test(facts, condition, text);
}

static enum truth test_file(const struct facts *facts, json_t *operand, json_t *subject)
{
	enum truth truth = TRUTH_YES;
	const char *path;
	json_t *condition;

	(void)subject;
	if (!facts->workspace)
		return TRUTH_UNDECIDED;
	json_object_foreach (operand, path, condition)
		truth = both(truth, test_one_file(facts, path, condition));
	return truth;
}

static enum truth test_paths(const struct facts *facts, json_t *operand, json_t *subject)
{
	OWNED(json) json_t *paths = json_array();

	(void)subject;
	if (!facts->workspace)
		return TRUTH_UNDECIDED;
	for (size_t i = 0; i < facts->workspace->count; i++)
		if (facts->workspace->entries[i].kind != TREE_DIRECTORY)
			json_push(paths, json_from_text(facts->workspace->entries[i].path));
	return condition_test(facts, operand, paths);
}

struct tally condition_tally(const struct tallies *tallies, const json_t *condition,
			     bool of_programs)
{
	for (size_t i = 0; i < tallies->count; i++)
		if (tallies->items[i].condition == condition &&
		    tallies->items[i].of_programs == of_programs)
			return tallies->items[i];
	return (struct tally){ 0 };
}

static enum truth any_counted(struct tally tally)
{
	return !tally.count && tally.unsure ? TRUTH_UNDECIDED : truth_of(tally.count > 0);
}

static enum truth test_act(const struct facts *facts, json_t *operand, json_t *subject)
{
	(void)subject;
	return any_counted(condition_tally(facts->tallies, operand, false));
}

static enum truth test_program(const struct facts *facts, json_t *operand, json_t *subject)
{
	json_t *programs = json_object_get(subject, "programs");

	if (facts->tallies)
		return any_counted(condition_tally(facts->tallies, operand, true));
	/* Before any has started, the word gives the answer that does not break the rule. */
	return programs ? test_some(facts, operand, programs) : truth_of(facts->negated);
}

static enum truth test_acts(const struct facts *facts, json_t *operand, json_t *subject)
{
	struct tally tally =
		condition_tally(facts->tallies, json_object_get(operand, "where"), false);
	json_t *test = json_object_get(operand, "count");
	enum truth truth = test_number(facts, test, tally.count);

	(void)subject;
	for (int64_t more = 1; more <= tally.unsure; more++)
		if (test_number(facts, test, tally.count + more) != truth)
			return TRUTH_UNDECIDED;
	return truth;
}

const struct condition_word condition_words[] = {
	{ "all", ANY_SCOPE, OPERAND_CONDITIONS, test_all },
	{ "any", ANY_SCOPE, OPERAND_CONDITIONS, test_any },
	{ "not", ANY_SCOPE, OPERAND_CONDITION, test_not },
	{ "equals", SCOPE_VALUE, OPERAND_VALUE, test_equals },
	{ "in", SCOPE_VALUE, OPERAND_LIST, test_in },
	{ "exists", SCOPE_VALUE, OPERAND_SWITCH, test_exists },
	{ "contains", SCOPE_VALUE, OPERAND_TEXT, test_contains },
	{ "matches", SCOPE_VALUE, OPERAND_PATTERN, test_matches },
	{ "above", SCOPE_VALUE, OPERAND_NUMBER, test_above },
	{ "below", SCOPE_VALUE, OPERAND_NUMBER, test_below },
	{ "atLeast", SCOPE_VALUE, OPERAND_NUMBER, test_at_least },
	{ "atMost", SCOPE_VALUE, OPERAND_NUMBER, test_at_most },
	{ "size", SCOPE_VALUE, OPERAND_TEST, test_size },
	{ "some", SCOPE_VALUE, OPERAND_TEST, test_some },
	{ "every", SCOPE_VALUE, OPERAND_TEST, test_every },
	{ "tool", CALL_SCOPES, OPERAND_TEST },
	{ "args", CALL_SCOPES, OPERAND_TEST, .has_parts = true },
	{ "kind", CALL_SCOPES, OPERAND_KIND },
	{ "command", CALL_SCOPES, OPERAND_TEST },
	{ "path", CALL_SCOPES, OPERAND_PATH },
	{ "url", CALL_SCOPES, OPERAND_TEST },
	{ "host", CALL_SCOPES, OPERAND_HOST },
	{ "agent", CALL_SCOPES, OPERAND_TEST },
	{ "via", ACT_SCOPES, OPERAND_VIA },
	{ "parent", ACT_SCOPES, OPERAND_TEST },
	{ "ok", SCOPE_AFTER, OPERAND_TEST },
	{ "output", SCOPE_AFTER, OPERAND_TEST },
	{ "programs", SCOPE_AFTER, OPERAND_TEST },
	{ "state", CALL_SCOPES | SCOPE_END, OPERAND_TEST, .has_parts = true },
	{ "tags", SCOPE_END, OPERAND_TEST },
	{ "secrets", SCOPE_END, OPERAND_STAGE, .has_parts = true },
	{ "summary", SCOPE_END, OPERAND_TEST },
	{ "outcome", SCOPE_END, OPERAND_TEST },
	{ "file", SCOPE_END, OPERAND_FILES, test_file },
	{ "paths", SCOPE_END, OPERAND_TEST, test_paths },
	{ "act", SCOPE_END, OPERAND_ACT, test_act },
	{ "acts", SCOPE_END, OPERAND_COUNT, test_acts },
	{ "program", SCOPE_RULE | SCOPE_AFTER | SCOPE_END, OPERAND_TEST, test_program },
	{ 0 },
};

static test_fn *find_operator(const char *key)
{
	for (const struct condition_word *word = condition_words; word->name; word++)
		if (string_is(word->name, key))
			return word->test;
	return NULL;
}

static json_t *part_of(json_t *subject, const char *path)
{
	bool is_lost = string_starts(path, "args.") &&
		       json_object_get(subject, "args") == condition_unknown;

	return is_lost ? condition_unknown : value_at(subject, path);
}

enum truth condition_test(const struct facts *facts, json_t *condition, json_t *subject)
{
	enum truth truth = TRUTH_YES;
	const char *key;
	json_t *operand;

	if (subject == condition_unknown)
		return TRUTH_UNDECIDED;
	if (!json_is_object(condition))
		return test_equals(facts, condition, subject);
	json_object_foreach (condition, key, operand) {
		test_fn *test = find_operator(key);
		const char *path = key + (key[0] == '.');

		truth = both(truth, test ? test(facts, operand, subject)
					 : condition_test(facts, operand, part_of(subject, path)));
		if (truth == TRUTH_NO)
			break;
	}
	return truth;
}

/* What the start of an argument does not show, its rest may. A command holds its input. */
static enum truth test_what_was_cut(const struct facts *facts, json_t *condition, json_t *act)
{
	const char *cut = json_get_text(act, "cutArgument");

	if (!cut)
		return TRUTH_NO;

	OWNED(json) json_t *whole = json_copy(act);

	json_put(whole, "args", json_copy(json_object_get(act, "args")));
	json_put(json_object_get(whole, "args"), cut, condition_unknown);
	if (json_object_get(act, "command"))
		json_put(whole, "command", condition_unknown);
	return condition_test(facts, condition, whole);
}

enum truth condition_test_act(const struct facts *facts, json_t *condition, json_t *act)
{
	static const char *const members[] = { "path", "url", "host" };
	json_t *targets = json_object_get(act, "targets");
	enum truth truth = either(condition_test(facts, condition, act),
				  test_what_was_cut(facts, condition, act));

	for (size_t i = 1;
	     i < json_array_size(targets) && i <= ACT_TARGET_LIMIT && truth != TRUTH_YES; i++) {
		OWNED(json) json_t *one = json_copy(act);

		for (size_t m = 0; m < COUNT_OF(members); m++) {
			json_t *value = json_object_get(json_array_get(targets, i), members[m]);

			(void)json_object_del(one, members[m]);
			json_put(one, members[m],
				 i < ACT_TARGET_LIMIT ? json_incref(value) : condition_unknown);
		}
		truth = either(truth, condition_test(facts, condition, one));
	}
	return truth;
}

bool condition_mentions(json_t *condition, const char *word)
{
	const char *key;
	json_t *operand;

	for (size_t i = 0; i < json_array_size(condition); i++)
		if (condition_mentions(json_array_get(condition, i), word))
			return true;
	json_object_foreach (condition, key, operand) {
		bool joins =
			string_is(key, "all") || string_is(key, "any") || string_is(key, "not");

		if (joins ? condition_mentions(operand, word)
			  : string_starts(key, word) && strcspn(key, ".") == strlen(word))
			return true;
	}
	return false;
}

void condition_list_tallies(json_t *condition, struct tallies *tallies)
{
	const struct tally own[] = {
		{ json_object_get(condition, "act") },
		{ json_object_get(json_object_get(condition, "acts"), "where") },
		{ json_object_get(condition, "program"), .of_programs = true },
	};
	const char *key;
	json_t *operand;

	for (size_t i = 0; i < COUNT_OF(own); i++)
		if (own[i].condition)
			*ARRAY_PUSH(tallies->items, tallies->count) = own[i];
	json_object_foreach (condition, key, operand) {
		if (string_is(key, "not"))
			condition_list_tallies(operand, tallies);
		if (string_is(key, "all") || string_is(key, "any"))
			for (size_t i = 0; i < json_array_size(operand); i++)
				condition_list_tallies(json_array_get(operand, i), tallies);
	}
}
