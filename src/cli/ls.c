#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "broker/guard/approval_desk.h"
#include "cli/command.h"
#include "evidence/log/runs.h"
#include "study/report/columns.h"

static const char *const titles[] = { "RUN", "WORLD", "WORKLOAD", "OUTCOME", "ACTS", "TAGS" };

static void add_cell(struct names *cells, const char *text)
{
	names_add(cells, columns_cell(*text ? text : "-"));
}

static void add_row(struct names *cells, const struct run_ref *ref,
		    const struct run_summary *summary)
{
	int64_t count = json_get_integer(summary->end, "acts", -1);
	OWNED(str) char *acts = count < 0 ? string_copy("") : string_format("%" PRId64, count);
	OWNED(buffer) struct buffer tags = { 0 };
	OWNED(json)
	json_t *pending = summary->state == RUN_RUNNING ? approval_list_seqs(ref) : NULL;

	for (size_t i = 0; i < json_array_size(summary->tags); i++) {
		const char *tag = json_string_value(json_array_get(summary->tags, i));

		buffer_printf(&tags, "%s%s", i ? "," : "", tag ? tag : "?");
	}
	add_cell(cells, ref->id);
	add_cell(cells, summary->world);
	add_cell(cells, summary->workload);
	add_cell(cells, json_array_size(pending) ? "waiting" : summary->outcome);
	add_cell(cells, acts);
	add_cell(cells, buffer_text(&tags));
}

static void print_table(const struct names *cells)
{
	OWNED(buffer) struct buffer table = { 0 };

	columns_add(&table, cells, COUNT_OF(titles));
	(void)fputs(buffer_text(&table), stdout);
}

static int run(const struct arguments *arguments, struct error *err)
{
	OWNED(run_list) struct run_list list = { 0 };
	OWNED(json) json_t *rows = arguments_has(arguments, "json") ? json_array() : NULL;
	OWNED(names) struct names cells = { 0 };
	int status = 0;

	if (!runs_list(arguments_runs(arguments), &list, err))
		return err->status;
	for (size_t i = 0; i < COUNT_OF(titles); i++)
		add_cell(&cells, titles[i]);
	for (size_t i = 0; i < list.count; i++) {
		OWNED(run_summary) struct run_summary summary = { 0 };

		/* One run that cannot be read must not hide the others. */
		if (!run_summarise(&list.runs[i], &summary, err))
			status = err->status;
		else if (rows)
			json_push(rows, approval_summary_json(&list.runs[i], &summary));
		else
			add_row(&cells, &list.runs[i], &summary);
	}
	if (!run_list_check_whole(&list, err))
		status = err->status;
	if (rows)
		command_print_json(rows);
	else if (list.count)
		print_table(&cells);
	else if (!status)
		(void)fprintf(stderr, "No runs in %s yet. `agent-cage run` makes one.\n",
			      arguments_runs(arguments));
	(void)fflush(stdout);
	return status;
}

static const struct flag flags[] = { FLAG_RUNS, FLAG_JSON, { 0 } };

const struct command ls_command = {
	.name = "ls",
	.usage = "",
	.summary = "List the runs, oldest first",
	.details = "It reads only the ends of each log; `agent-cage verify` checks the evidence.",
	.flags = flags,
	.run = run,
};
