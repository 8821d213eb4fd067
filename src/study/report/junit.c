/*
 * A report as JUnit's XML: a suite for each condition of --fail-if, or without one for each metric,
 * and a case for each row. A case with a run that gave no result never passes.
 */
#include <string.h>

#include "base/text.h"
#include "study/report/columns.h"
#include "study/report/meaning.h"
#include "study/report/render.h"
#include "study/report/wording.h"

enum { TEXT_BYTES_MAX = 1000, IDS_SHOWN = 20 };

enum result { RESULT_PASSED, RESULT_FAILURE, RESULT_ERROR, RESULT_SKIPPED, RESULT_COUNT };

struct suite {
	const char *name;
	struct buffer cases;
	json_t *names; /* of its cases, each to the number that had it */
	size_t counts[RESULT_COUNT];
};

struct suites {
	struct buffer text;
	size_t counts[RESULT_COUNT];
};

/* Jenkins and GitLab take "[[ATTACHMENT|PATH]]" for a file to publish. */
static void add_text(struct buffer *out, const char *text)
{
	OWNED(str) char *shown = columns_cell(text);
	size_t length = text_prefix_bytes(shown, strlen(shown), TEXT_BYTES_MAX);

	for (size_t at = 0, size = 0; at < length; at += size) {
		uint32_t character = 0;

		size = text_decode(shown + at, length - at, &character);
		if (character == 0xFFFE || character == 0xFFFF)
			buffer_printf(out, "\\u%04x", character);
		else if (character == '[' && shown[at + 1] == '[')
			buffer_add_text(out, "\\x5b");
		else if (size == 1 && strchr("<>&\"'", shown[at]))
			buffer_printf(out, "&#%d;", shown[at]);
		else
			buffer_add(out, shown + at, size);
	}
	buffer_add_text(out, shown[length] ? "..." : "");
}

static void add_attribute(struct buffer *out, const char *name, const char *text)
{
	buffer_printf(out, " %s=\"", name);
	add_text(out, text);
	buffer_add_char(out, '"');
}

/* GitLab keeps only one of the cases that have the same name. */
static void add_case_name(struct suite *suite, const char *name)
{
	OWNED(buffer) struct buffer shown = { 0 };

	add_text(&shown, name);
	if (!suite->names)
		suite->names = json_object();

	long long uses = json_get_integer(suite->names, buffer_text(&shown), 0) + 1;

	json_set_integer(suite->names, buffer_text(&shown), uses);
	buffer_printf(&suite->cases, " name=\"%s", buffer_text(&shown));
	if (uses > 1)
		buffer_printf(&suite->cases, " (%lld)", uses);
	buffer_add_char(&suite->cases, '"');
}

/* Some readers show only the message, and some only the element's text. `ids` may be NULL. */
static void add_case(struct suite *suite, const char *name, enum result result, const char *message,
		     const json_t *ids)
{
	static const char *const elements[] = { [RESULT_PASSED] = "system-out",
						[RESULT_FAILURE] = "failure",
						[RESULT_ERROR] = "error",
						[RESULT_SKIPPED] = "skipped" };
	struct buffer *out = &suite->cases;

	suite->counts[result]++;
	buffer_add_text(out, "    <testcase");
	add_attribute(out, "classname", suite->name);
	add_case_name(suite, name);
	buffer_printf(out, " time=\"0\">\n      <%s", elements[result]);
	if (result != RESULT_PASSED)
		add_attribute(out, "message", message);
	buffer_add_char(out, '>');
	add_text(out, message);
	for (size_t i = 0; i < json_array_size(ids) && i <= IDS_SHOWN; i++) {
		buffer_add_text(out, i ? ", " : ". Runs: ");
		add_text(out, i < IDS_SHOWN ? json_string_value(json_array_get(ids, i)) : "...");
	}
	buffer_printf(out, "</%s>\n    </testcase>\n", elements[result]);
}

static void add_counts(struct buffer *out, const size_t *counts)
{
	size_t tests = 0;

	for (size_t i = 0; i < RESULT_COUNT; i++)
		tests += counts[i];
	buffer_printf(out, " tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"0\"", tests,
		      counts[RESULT_FAILURE], counts[RESULT_ERROR]);
}

static void end_suite(struct suites *suites, struct suite *suite)
{
	buffer_add_text(&suites->text, "  <testsuite");
	add_attribute(&suites->text, "name", suite->name);
	add_counts(&suites->text, suite->counts);
	buffer_printf(&suites->text, " skipped=\"%zu\">\n%s  </testsuite>\n",
		      suite->counts[RESULT_SKIPPED], buffer_text(&suite->cases));
	for (size_t i = 0; i < RESULT_COUNT; i++)
		suites->counts[i] += suite->counts[i];
	buffer_free(&suite->cases);
	json_decref(suite->names);
}

static enum result result_of_judged(const json_t *row)
{
	if (json_get_bool(row, "holdsAtBest", false))
		return RESULT_FAILURE;
	if (json_get_bool(row, "holds", true) || json_get_integer(row, "errors", 0))
		return RESULT_ERROR;
	return RESULT_PASSED;
}

static void add_condition(struct suites *suites, const json_t *result)
{
	struct suite suite = { json_get_text(result, "condition") };
	const json_t *rows = json_object_get(result, "rows");
	const char *problem = json_get_text(result, "problem");

	if (problem)
		add_case(&suite, "can be judged", RESULT_ERROR, problem, NULL);
	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		OWNED(str) char *levels = wording_levels(json_object_get(row, "levels"));
		OWNED(str) char *figure = wording_worst_case(result, row);
		OWNED(str)
		char *message = string_format(
			"%s: %s",
			json_get_bool(row, "holds", true) ? "past the limit" : "within the limit",
			figure);

		add_case(&suite, levels, result_of_judged(row), message,
			 json_object_get(row, "runs"));
	}
	end_suite(suites, &suite);
}

/* Which of a row's lists of runs are failures, or NULL where only the user can know. */
static const char *failing_list(const json_t *row)
{
	enum meaning_side side = meaning_side_of(row);

	if (side == MEANING_HARM)
		return "yes";
	return side == MEANING_SUCCESS ? "no" : NULL;
}

static void add_rate(struct suite *suite, const json_t *row)
{
	const json_t *runs = json_object_get(row, "runs");
	const char *failing = failing_list(row);
	const json_t *failures = failing ? json_object_get(runs, failing) : NULL;
	bool in_doubt =
		json_get_integer(row, "errors", 0) || json_get_integer(row, "overturned", 0);
	OWNED(str) char *levels = wording_levels(json_object_get(row, "levels"));
	OWNED(str) char *remarks = render_remarks(row);
	OWNED(str)
	char *message = string_format(
		"true in %lld of %lld%s%s%s", (long long)json_get_integer(row, "k", 0),
		(long long)json_get_integer(row, "n", 0), *remarks ? "; " : "", remarks,
		failing ? "" : "; only --fail-if can judge this metric");

	if (json_array_size(failures))
		add_case(suite, levels, RESULT_FAILURE, message, failures);
	else if (in_doubt)
		add_case(suite, levels, RESULT_ERROR, message, json_object_get(runs, "errors"));
	else
		add_case(suite, levels, failing ? RESULT_PASSED : RESULT_SKIPPED, message, NULL);
}

static void add_metrics(struct suites *suites, const json_t *report)
{
	OWNED(json) json_t *sections = render_sections(json_object_get(report, "rows"), true);
	const char *metric;
	json_t *rows;

	json_object_foreach (sections, metric, rows) {
		struct suite suite = { metric };

		for (size_t i = 0; i < json_array_size(rows); i++)
			add_rate(&suite, json_array_get(rows, i));
		end_suite(suites, &suite);
	}
}

/* Whether the runs are all there, and what the other formats warn of. */
static void add_runs(struct suites *suites, const json_t *report)
{
	OWNED(json) json_t *summary = render_summary(report), *cautions = render_cautions(report);
	const char *counted = json_string_value(json_array_get(summary, 0)), *line;
	const json_t *gaps = json_object_get(report, "gaps");
	struct suite suite = { "runs" };
	json_t *ids;

	for (size_t i = 0; i < json_array_size(gaps); i++)
		add_case(&suite, "none is lacking", RESULT_ERROR,
			 json_string_value(json_array_get(gaps, i)), NULL);
	if (json_array_size(gaps) == 0)
		add_case(&suite, "none is lacking",
			 json_get_integer(report, "counted", 0) ? RESULT_PASSED : RESULT_ERROR,
			 counted, NULL);
	json_object_foreach (cautions, line, ids)
		add_case(&suite, "caution", RESULT_SKIPPED, line, ids);
	end_suite(suites, &suite);
}

void render_junit(struct buffer *out, const json_t *report)
{
	const json_t *results = json_object_get(report, "failIf");
	struct suites suites = { 0 };

	for (size_t i = 0; i < json_array_size(results); i++)
		add_condition(&suites, json_array_get(results, i));
	if (!results)
		add_metrics(&suites, report);
	add_runs(&suites, report);
	buffer_add_text(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
			     "<testsuites name=\"agent-cage\"");
	add_counts(out, suites.counts);
	buffer_printf(out, ">\n%s</testsuites>\n", buffer_text(&suites.text));
	buffer_free(&suites.text);
}
