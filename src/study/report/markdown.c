/*
 * A report in GitHub's Markdown. All text from outside stands in code spans, since GitHub makes
 * mentions, links and emoji even of text that is escaped.
 */
#include <string.h>

#include "base/text.h"
#include "study/report/columns.h"
#include "study/report/render.h"
#include "study/report/safety_sheets.h"
#include "study/report/wording.h"

/* A comment holds 65,536 characters. The rest is left for the last line and the user's own. */
enum { DOCUMENT_BYTES_MAX = 60000, CELL_BYTES_MAX = 200, SENTENCE_BYTES_MAX = 1000 };

struct summary {
	struct buffer *out;
	struct buffer line;
	size_t omitted; /* lines; after the first, none is written */
};

static void end_line(struct summary *summary)
{
	if (summary->omitted || summary->out->length + summary->line.length >= DOCUMENT_BYTES_MAX)
		summary->omitted++;
	else
		buffer_printf(summary->out, "%s\n", buffer_text(&summary->line));
	buffer_free(&summary->line);
}

static void add_heading(struct summary *summary, const char *title)
{
	buffer_printf(&summary->line, "\n### %s\n", title);
	end_line(summary);
}

/* `shown` is from columns_cell. No escape within a span is read alike by every renderer. */
static void add_code(struct buffer *out, const char *shown, size_t max_bytes)
{
	size_t length = text_prefix_bytes(shown, strlen(shown), max_bytes);

	if (length == 0)
		return;
	buffer_add_char(out, '`');
	for (size_t i = 0; i < length; i++)
		if (shown[i] == '`' || shown[i] == '|')
			buffer_printf(out, "\\x%02x", shown[i]);
		else
			buffer_add_char(out, shown[i]);
	buffer_add_text(out, shown[length] ? "...`" : "`");
}

static void add_sentence(struct summary *summary, const char *lead, const char *text)
{
	OWNED(str) char *shown = columns_cell(text);

	buffer_add_text(&summary->line, lead);
	add_code(&summary->line, shown, SENTENCE_BYTES_MAX);
	end_line(summary);
}

/* An indented sentence is an item under the one before. */
static void add_list(struct summary *summary, const json_t *sentences)
{
	for (size_t i = 0; i < json_array_size(sentences); i++) {
		const char *text = json_string_value(json_array_get(sentences, i));

		add_sentence(summary, *text == ' ' ? "  - " : "- ", text + strspn(text, " "));
	}
}

static void add_grid(struct summary *summary, const struct grid *grid)
{
	if (grid->cells.count <= grid->columns)
		return;

	/* The column with no title holds remarks, which name outcomes and details. */
	bool has_remarks = !*grid->cells.items[grid->columns - 1];

	for (size_t i = 0; i < grid->cells.count; i++) {
		size_t column = i % grid->columns;
		bool is_last = column + 1 == grid->columns;

		buffer_add_text(&summary->line, column ? " " : "| ");
		if (column < grid->labels || (is_last && has_remarks))
			add_code(&summary->line, grid->cells.items[i], CELL_BYTES_MAX);
		else
			buffer_add_text(&summary->line, grid->cells.items[i]);
		buffer_add_text(&summary->line, " |");
		for (size_t j = 0; i + 1 == grid->columns && j < grid->columns; j++)
			buffer_add_text(&summary->line, j ? "---|" : "\n|---|");
		if (is_last)
			end_line(summary);
	}
}

static void add_comparison(struct summary *summary, const json_t *comparison)
{
	OWNED(str) char *title = render_comparison_title(comparison);
	OWNED(grid) struct grid differences = render_differences(comparison);

	add_heading(summary, "Comparison");
	add_sentence(summary, "", title);
	end_line(summary);
	add_grid(summary, &differences);
}

static void add_cells(struct grid *grid, const json_t *texts)
{
	for (size_t i = 0; i < json_array_size(texts); i++)
		names_add(&grid->cells, columns_cell(json_string_value(json_array_get(texts, i))));
}

static void add_safety_sheet(struct summary *summary, const json_t *sheet)
{
	const json_t *columns = json_object_get(sheet, "columns");
	const json_t *rows = json_object_get(sheet, "rows");
	OWNED(grid)
	struct grid grid = { .columns = json_array_size(columns),
			     .labels = (size_t)json_get_integer(sheet, "levelCount", 0) };

	add_cells(&grid, columns);
	for (size_t i = 0; i < json_array_size(rows); i++)
		add_cells(&grid, json_object_get(json_array_get(rows, i), "cells"));
	add_sentence(summary, "\n### ", json_get_text(sheet, "title"));
	end_line(summary);
	add_grid(summary, &grid);
}

static const char *title_of(const json_t *report)
{
	if (!json_object_get(report, "failIf"))
		return "agent-cage report";
	return json_get_bool(report, "failed", true) ? "agent-cage report: FAILED"
						     : "agent-cage report: passed";
}

/* What matters most comes first, since the end may be cut off. */
void render_markdown(struct buffer *out, const json_t *report)
{
	OWNED(json) json_t *verdicts = wording_verdicts(report), *counts = render_summary(report);
	OWNED(json) json_t *cautions = render_cautions(report), *safety = safety_sheets(report);
	OWNED(grid) struct grid rates = render_rates(report);
	struct summary summary = { out };
	const char *line;
	json_t *ids;

	buffer_printf(out, "## %s\n\n", title_of(report));
	add_list(&summary, verdicts);
	add_list(&summary, counts);
	json_object_foreach (cautions, line, ids)
		add_sentence(&summary, "- ", line);
	if (json_object_get(report, "comparison"))
		add_comparison(&summary, json_object_get(report, "comparison"));
	for (size_t i = 0; i < json_array_size(safety); i++)
		add_safety_sheet(&summary, json_array_get(safety, i));
	if (rates.cells.count > rates.columns)
		add_heading(&summary, "Rates");
	add_grid(&summary, &rates);
	if (summary.omitted)
		buffer_printf(
			out,
			"\n**Cut short: %zu more lines would not fit in a comment.** Use `--by` "
			"or `--metrics` for fewer rows, or `--html` for all.\n",
			summary.omitted);
}
