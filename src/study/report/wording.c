#include "study/report/wording.h"

enum { ROWS_SHOWN = 10, CELLS_SHOWN = 3, DIFFERENCES_SHOWN = 8 };

static long long count_of(const json_t *object, const char *key)
{
	return json_get_integer(object, key, 0);
}

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

char *wording_levels(const json_t *levels)
{
	struct buffer out = { 0 };
	const char *factor;
	json_t *level;

	json_object_foreach ((json_t *)levels, factor, level)
		buffer_printf(&out, "%s%s=%s", out.length ? ", " : "", factor,
			      json_string_value(level));
	return out.length ? buffer_take(&out) : string_copy("all runs");
}

char *wording_worst_case(const json_t *result, const json_t *row)
{
	static const char *const doubts[] = { "errors", "overturned", "unpaired" };
	double percent = 100 * json_number_value(json_object_get(row, "worst"));
	const char *lead = ", with ";
	struct buffer out = { 0 };

	buffer_printf(&out,
		      json_get_bool(result, "ofChange", false)
			      ? "at worst %+lld of %lld (%+.2f points)"
			      : "at worst %lld of %lld (%.2f%%)",
		      count_of(row, "k"), count_of(row, "n"), percent);
	for (size_t i = 0; i < COUNT_OF(doubts); i++) {
		long long count = count_of(row, doubts[i]);

		if (count)
			buffer_printf(&out, "%s%lld %s", MOVE(lead, ", "), count,
				      i == 0 && count == 1 ? "error" : doubts[i]);
	}
	return buffer_take(&out);
}

static void add_verdict(json_t *lines, const json_t *result)
{
	const json_t *rows = json_object_get(result, "rows");
	const char *problem = json_get_text(result, "problem");
	const char *condition = json_get_text(result, "condition");
	size_t held = 0, all = json_array_size(rows);

	if (!json_get_bool(result, "failed", true)) {
		json_push(lines, json_sprintf("Passed: %s does not hold, in %zu row%s.", condition,
					      all, plural(all)));
		return;
	}
	json_push(lines, json_sprintf("FAILED: %s", condition));
	if (problem)
		json_push(lines, json_sprintf("  cannot be judged: %s", problem));
	for (size_t i = 0; i < all; i++) {
		const json_t *row = json_array_get(rows, i);

		if (!json_get_bool(row, "holds", true) || held++ >= ROWS_SHOWN)
			continue;

		OWNED(str) char *levels = wording_levels(json_object_get(row, "levels"));
		OWNED(str) char *figure = wording_worst_case(result, row);

		json_push(lines, json_sprintf("  %s in %s", figure, levels));
	}
	if (held > ROWS_SHOWN)
		json_push(lines, json_sprintf("  and %zu more", held - ROWS_SHOWN));
}

json_t *wording_verdicts(const json_t *report)
{
	const json_t *results = json_object_get(report, "failIf");
	json_t *lines = json_array();

	for (size_t i = 0; i < json_array_size(results); i++)
		add_verdict(lines, json_array_get(results, i));
	return lines;
}

static const char *level_at(const json_t *levels, size_t side)
{
	const char *level = json_string_value(json_array_get(levels, side));

	return *level ? level : "none";
}

void wording_add_baseline(json_t *lines, const json_t *baseline)
{
	OWNED(buffer) struct buffer changes = { 0 };
	size_t count = 0;
	const char *name;
	json_t *levels;

	if (!baseline)
		return;
	json_push(lines,
		  json_sprintf("Baseline: %s. Runs counted there: %lld, of which paired: %lld.",
			       json_get_text(baseline, "folder"), count_of(baseline, "counted"),
			       count_of(baseline, "paired")));
	json_object_foreach (json_object_get(baseline, "differs"), name, levels)
		if (count++ < DIFFERENCES_SHOWN)
			buffer_printf(&changes, "%s%s (%s, now %s)", count > 1 ? ", " : "", name,
				      level_at(levels, 0), level_at(levels, 1));
	if (count)
		json_push(lines, json_sprintf("Changed since the baseline: %s%s.", changes.data,
					      count > DIFFERENCES_SHOWN ? ", and more" : ""));
}

static void add_alone(json_t *cautions, const json_t *alone, const char *words)
{
	size_t count = json_array_size(alone);
	OWNED(buffer) struct buffer line = { 0 };
	OWNED(json) json_t *ids = json_array();

	buffer_printf(&line, "NOT PAIRED, %zu run%s %s: ", count, plural(count), words);
	for (size_t i = 0; i < count; i++) {
		const json_t *one = json_array_get(alone, i);
		const char *repeat = json_get_text(one, "repeat");

		json_push(ids, json_incref(json_object_get(one, "run")));
		if (i >= CELLS_SHOWN)
			continue;

		OWNED(str) char *levels = wording_levels(json_object_get(one, "levels"));

		buffer_printf(&line, "%s%s%s%s", i ? "; " : "", levels, *repeat ? ", repeat " : "",
			      repeat);
	}
	buffer_add_text(&line, count > CELLS_SHOWN ? "; and more." : ".");
	if (count)
		json_put(cautions, line.data, json_incref(ids));
}

void wording_add_unpaired(json_t *cautions, const json_t *baseline)
{
	json_t *same = json_object_get(baseline, "sameRuns");
	size_t count = json_array_size(same);
	OWNED(str)
	char *line =
		string_format("Warning, in %zu run%s: the baseline has the very same run, which "
			      "can show no change.",
			      count, plural(count));

	add_alone(cautions, json_object_get(baseline, "notInBaseline"), "that the baseline lacks");
	add_alone(cautions, json_object_get(baseline, "onlyInBaseline"),
		  "that only the baseline has");
	if (count)
		json_put(cautions, line, json_incref(same));
}
