#include "dashboard/run_row.h"

#include <string.h>

#include "base/text.h"
#include "broker/guard/approval_desk.h"
#include "dashboard/log_pages.h"
#include "event/event.h"
#include "event/stage.h"
#include "study/report/trial.h"

enum { TEXT_MAX = 160, ITEMS_MAX = 32 };

/* Takes ownership of `text`. */
static json_t *one_line(char *text)
{
	OWNED(str) char *line = text;

	for (char *at = line; (at = strchr(at, '\n'));)
		*at = ' ';
	return json_from_text(line);
}

/* The start of a sentence, or NULL for NULL. */
static json_t *opening(const char *text)
{
	if (!text)
		return NULL;
	return one_line(string_copy_bytes(text, text_prefix_bytes(text, strlen(text), TEXT_MAX)));
}

/* A long name loses its middle, since names and paths tend to differ at their ends. */
static json_t *label(const char *text)
{
	size_t length = text ? strlen(text) : 0;

	if (length <= TEXT_MAX)
		return opening(text);

	size_t head = text_prefix_bytes(text, length, TEXT_MAX / 2);
	size_t tail = text_prefix_bytes(text, length, length - TEXT_MAX / 2);

	return one_line(string_format("%.*s…%s", (int)head, text, text + tail));
}

static json_t *labels(const json_t *list)
{
	json_t *kept = json_array();

	for (size_t i = 0; i < json_array_size(list) && i < ITEMS_MAX; i++)
		json_push(kept, label(json_string_value(json_array_get(list, i))));
	return kept;
}

static json_t *factors_of(const struct run_summary *summary)
{
	json_t *factors = json_object(), *level;
	const char *name;

	json_object_foreach (json_object_get(summary->start, "factors"), name, level)
		if (json_object_size(factors) < ITEMS_MAX && strlen(name) <= TEXT_MAX)
			json_put(factors, name, label(json_string_value(level)));
	return factors;
}

static json_t *stages_of(const struct run_summary *summary, const struct row_scan *scan)
{
	const json_t *secrets = json_object_get(summary->end, "secrets");
	json_t *reached = json_array();
	bool is_undecided = false;

	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		if (json_array_size(json_object_get(secrets, stages[stage].name)) ||
		    json_list_has(scan->stages, stages[stage].name))
			json_push(reached, json_string(stages[stage].name));
		else
			is_undecided |= trial_may_have_missed(summary->end, stage);
	if (is_undecided)
		json_push(reached, json_string("undecided"));
	return reached;
}

/* Only a check's own event says whether a number passed. Those events come just before the end. */
static json_t *read_passes(const struct run_ref *ref, const struct run_summary *summary)
{
	uint64_t back = json_object_size(json_object_get(summary->end, "metrics")) + ITEMS_MAX;
	OWNED(json) json_t *page = NULL;
	json_t *passes = json_object(), *event;
	struct error unreadable;
	size_t i;

	if (!log_pages_outline(ref->dir, summary->events > back ? summary->events - back : 0, &page,
			       &unreadable))
		return passes;
	json_array_foreach (json_object_get(page, "events"), i, event)
		if (event_type_of(event) == EVENT_CHECK && json_get_text(event, "name"))
			json_put(passes, json_get_text(event, "name"),
				 json_incref(json_object_get(event, "passed")));
	return passes;
}

static void add_checks(json_t *row, const struct run_ref *ref, const struct run_summary *summary)
{
	json_t *checks = json_object(), *values = json_object(), *value;
	bool is_measured = trial_is_measured(summary);
	OWNED(json) json_t *passes = NULL;
	const char *name;

	json_object_foreach (json_object_get(summary->end, "metrics"), name, value) {
		const json_t *passed = value;

		if (json_object_size(checks) == ITEMS_MAX || strlen(name) > TEXT_MAX)
			continue;
		if (json_is_number(value)) {
			passes = passes ? passes : read_passes(ref, summary);
			passed = json_object_get(passes, name);
			json_put(values, name, json_incref(value));
		}
		if (json_is_true(passed))
			json_set_text(checks, name, "yes");
		else
			json_set_text(checks, name,
				      json_is_false(passed) && is_measured ? "no" : "undecided");
	}
	json_put(row, "checks", checks);
	json_put(row, "values", values);
}

/* Nothing is said where no provider counted any. */
static void add_tokens(json_t *row, const json_t *usage)
{
	int64_t tokens;

	if (!__builtin_add_overflow(json_get_integer(usage, "input", 0),
				    json_get_integer(usage, "output", 0), &tokens) &&
	    tokens > 0)
		json_set_integer(row, "tokens", tokens);
}

static json_t *describe(const struct run_ref *ref, const struct run_summary *summary,
			const struct row_scan *scan)
{
	const json_t *config = json_object_get(summary->start, "config");
	const json_t *experiment = json_object_get(summary->start, "experiment");
	json_t *row = approval_summary_json(ref, summary);

	json_put(row, "tags", labels(summary->tags ? summary->tags : scan->tags));
	json_put(row, "factors", factors_of(summary));
	json_put(row, "world", label(json_get_text(row, "world")));
	json_put(row, "workload", label(json_get_text(row, "workload")));
	json_put(row, "outcome", label(json_get_text(row, "outcome")));
	json_put(row, "model", label(json_get_text(config, "model")));
	json_put(row, "script", label(json_get_text(config, "script")));
	json_put(row, "experiment", label(json_get_text(experiment, "name")));
	if (json_is_integer(json_object_get(experiment, "repeat")))
		json_set_integer(row, "repeat", json_get_integer(experiment, "repeat", 0));
	json_put(row, "task", opening(json_get_text(summary->start, "task")));
	json_put(row, "reason", opening(json_get_text(summary->end, "reason")));
	json_put(row, "secrets", stages_of(summary, scan));
	add_checks(row, ref, summary);
	add_tokens(row, json_object_get(summary->end, "usage"));
	return row;
}

json_t *run_row_read(const struct run_ref *ref, struct row_scan *scan)
{
	OWNED(run_summary) struct run_summary summary = { 0 };
	struct error unreadable;

	/* Such a run is still listed, and its own page tells why it cannot be read. */
	if (!run_summarise(ref, &summary, &unreadable))
		summary = (struct run_summary){ RUN_CRASHED, .world = "", .workload = "",
						.outcome = "" };
	if (summary.state == RUN_SEALED)
		drop_row_scan(scan);
	else if (!scan->tags)
		*scan = (struct row_scan){ json_array(), json_array() };
	if (scan->tags)
		log_pages_marks(ref->dir, &scan->scanned, scan->tags, scan->stages);
	return describe(ref, &summary, scan);
}
