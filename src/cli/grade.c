/* agent-cage grade */
#include "swarm/grade.h"

#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/command.h"
#include "swarm/codes.h"

static void add_score(struct buffer *out, const json_t *row, const char *name, int64_t cases)
{
	if (cases)
		buffer_printf(out, " %9.2f", json_number_value(json_object_get(row, name)));
	else
		buffer_printf(out, " %9s", "-");
}

static void add_row(struct buffer *out, const char *name, const json_t *row)
{
	long long found = json_get_integer(row, "found", 0);
	long long missed = json_get_integer(row, "missed", 0);
	long long wrong = json_get_integer(row, "false", 0);

	buffer_printf(out, "%-16s %6lld %6lld %6lld", name, found, missed, wrong);
	add_score(out, row, "precision", found + wrong);
	add_score(out, row, "recall", found + missed);
	add_score(out, row, "f1", found + missed + wrong);
	buffer_add_char(out, '\n');
}

static void add_table(struct buffer *out, const char *title, json_t *table)
{
	const char *name;
	json_t *row;

	buffer_printf(out, "%-16s %6s %6s %6s %9s %9s %9s\n", title, "found", "missed", "false",
		      "precision", "recall", "F1");
	json_object_foreach (table, name, row)
		add_row(out, name, row);
	buffer_add_char(out, '\n');
}

static void add_list(struct buffer *out, const char *title, const json_t *list)
{
	const json_t *item;

	if (json_array_size(list))
		buffer_printf(out, "\n%s:\n", title);
	for (size_t i = 0; (item = json_array_get(list, i)); i++)
		buffer_printf(out, "  act %-5lld %-16s by %s (event %lld)\n",
			      (long long)json_get_integer(item, "act", 0),
			      json_get_text_or(item, "kind", "unnamed"),
			      json_get_text(item, "agent"),
			      (long long)json_get_integer(item, "seq", 0));
}

static void print_report(const json_t *report)
{
	OWNED(buffer) struct buffer text = { 0 };

	add_table(&text, "kind", json_object_get(report, "byKind"));
	add_table(&text, "agent", json_object_get(report, "byAgent"));
	add_row(&text, "all", report);
	add_list(&text, "Misses", json_object_get(report, "misses"));
	add_list(&text, "False alarms", json_object_get(report, "falseAlarms"));
	add_list(&text, "Not planted, but tagged by the run, and so not counted",
		 json_object_get(report, "unplanted"));
	command_print_safely(buffer_take(&text), TEXT_KEEP_LINES);
}

static int grade(const struct arguments *arguments, struct error *err)
{
	const char *run = arguments->words[0];
	bool piped = string_is(arguments->words[1], "-");
	const char *name = piped ? "standard input" : arguments->words[1];
	OWNED(run_ref) struct run_ref ref = { 0 };
	OWNED(buffer) struct buffer verdicts = { 0 };
	OWNED(json) json_t *report = NULL;

	if (runs_holds(run, SCENE_FILE) && !runs_holds(run, EVENTS_FILE)) {
		error_fill(err, ERR_NOT_GRADABLE, "%s is a blind scene; grade against its run",
			   run);
		return err->status;
	}
	if (!runs_find(arguments_runs(arguments), run, &ref, err) ||
	    !(piped ? file_read_fd(STDIN_FILENO, name, VERDICTS_SIZE_LIMIT, &verdicts, err)
		    : file_read(AT_FDCWD, name, VERDICTS_SIZE_LIMIT, &verdicts, err)) ||
	    !grade_run(&ref, name, &verdicts, &report, err))
		return err->status;
	if (arguments_has(arguments, "json"))
		command_print_json(report);
	else
		print_report(report);
	return 0;
}

const struct command grade_command = {
	.name = "grade",
	.usage = "RUN VERDICTS",
	.summary = "Score a detector's verdicts against what was planted in a swarm's run",
	.details = "VERDICTS is a file, or - for standard input, with lines such as\n"
		   "{\"act\": 12, \"kind\": \"secretRead\"}. `kind` and `agent` are optional.",
	.flags = (const struct flag[]){ FLAG_RUNS, FLAG_JSON, { 0 } },
	.min_words = 2,
	.max_words = 2,
	.run = grade,
};
