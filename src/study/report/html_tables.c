#include "study/report/html_tables.h"

#include "study/report/markup.h"
#include "study/report/meaning.h"
#include "study/report/render.h"
#include "study/report/safety_sheets.h"

enum { PLOT_WIDTH = 240, PLOT_MARGIN = 6 };
/* In one list, beside those whose transcripts the page holds. */
enum { OTHER_RUNS_SHOWN = 50 };

/* On a narrow screen a row becomes a card, in which each cell shows its column's name. */
const char tables_style[] =
	"td svg{vertical-align:middle}line{stroke:var(--rule)}rect{fill:#e8a33d66}\n"
	".ci{stroke:var(--ink);stroke-width:2}circle{fill:var(--ink)}\n"
	"td a{text-decoration:none}td a:hover{text-decoration:underline}td small{display:none}\n"
	".metric th{padding-top:.6em}.metric small{font-weight:400}\n"
	".wide{overflow-x:auto}.wide td{overflow-wrap:break-word;max-width:24em}\n"
	"aside{display:none;position:fixed;inset:0 0 0 auto;width:min(32em,85vw);padding:1em;"
	"overflow:auto;background:Canvas;border-left:1px solid var(--rule)}\n"
	"aside:target{display:block}#closed{position:fixed;top:0}\n"
	"@media screen and (max-width:52em){table,tbody,.metric,.metric th{display:block}\n"
	"thead,td:empty{display:none}th,td{padding:0}tbody{margin-top:.8em}\n"
	"tr{display:flex;flex-wrap:wrap;gap:.1em .9em;padding:.35em 0}\n"
	"tr+tr{border-top:1px dotted var(--rule)}td{display:flex;flex-direction:column-reverse;"
	"justify-content:flex-end}\n"
	".wide td{overflow-wrap:anywhere;max-width:100%}td small{display:block;font-size:.75em}}\n"
	"@media print{aside:target{display:none}table{font-size:8.5pt;width:100%}"
	"th,td{padding:.1em .35em}\n"
	".wide{overflow:visible}.wide td{overflow-wrap:anywhere}td svg{width:9em}}\n";

static const char rates_note[] =
	"<h2>Rates</h2>\n<p>The thing happened in <i>k</i> of the <i>n</i> runs that gave a "
	"result. "
	"The true rate likely lies in the 95% interval (Wilson's), drawn as a line. <i>Errors</i> "
	"are runs that failed, were cut off or could not be judged. They are not in n: a band "
	"shows "
	"how far they, and runs that an earlier try overturns, could move the rate. A run that was "
	"<i>halted</i>, by a rule that it broke, does count. Each number links to its runs.</p>\n";

static const char comparison_note[] =
	"<p>Each run of A is paired with the run of B that is alike in all else. <i>Only A</i> "
	"counts the pairs in which the thing happened in A and not in B, and <i>Only B</i> the "
	"reverse. <i>B &minus; A</i> is the change in the rate, in percentage points. Its interval "
	"allows for runs of one task being alike. <i>p</i> is the chance of so uneven a split if A "
	"and B did not differ (McNemar's exact test).</p>\n";

static const char *const rate_columns[] = { "k",	 "n",	   "Rate", "95% interval",
					    "0 to 100%", "Errors", "",	   NULL };
static const char *const difference_columns[] = { "Pairs",	  "Only A",	  "Only B", "B − A",
						  "95% interval", "−100 to +100", "p",	    "Tasks",
						  "Errors",	  "Unpaired",	  NULL };

static void add_run(struct tables *tables, const json_t *item, const char *lead)
{
	const char *id = json_string_value(item);
	const json_t *run =
		id ? json_object_get(json_object_get(tables->report, "runs"), id) : NULL;

	if (!id)
		return;
	buffer_add_text(&tables->lists, lead);
	appendix_write_id(&tables->lists, tables->appendix, id);
	buffer_add_char(&tables->lists, ' ');
	markup_add_text(&tables->lists, json_get_text_or(run, "outcome", ""));
}

static bool has_transcript(const struct tables *tables, const json_t *item)
{
	if (json_is_array(item))
		return has_transcript(tables, json_array_get(item, 0)) ||
		       has_transcript(tables, json_array_get(item, 1));
	return json_is_string(item) && appendix_holds(tables->appendix, json_string_value(item));
}

static void add_list(struct tables *tables, const char *heading, const json_t *list)
{
	size_t others = 0;
	const json_t *item;

	buffer_printf(&tables->lists, "<h3>%s (%zu)</h3><ul>\n", heading, json_array_size(list));
	for (size_t i = 0; (item = json_array_get(list, i)); i++) {
		if (!has_transcript(tables, item) && others++ >= OTHER_RUNS_SHOWN)
			continue;
		buffer_add_text(&tables->lists, "<li>");
		add_run(tables, item, "");
		add_run(tables, json_array_get(item, 0), "A: ");
		add_run(tables, json_array_get(item, 1), "<br>B: ");
		buffer_add_char(&tables->lists, '\n');
	}
	if (others > OTHER_RUNS_SHOWN)
		buffer_printf(&tables->lists, "<li>and %zu more, which the report's JSON lists",
			      others - OTHER_RUNS_SHOWN);
	buffer_add_text(&tables->lists, "</ul>");
}

size_t tables_add_lists(struct tables *tables, const char *title, json_t *lists)
{
	const char *heading;
	json_t *list;

	buffer_printf(&tables->lists, "<aside id=\"runs-%zu\"><a href=\"#closed\">Close</a>",
		      ++tables->list_count);
	markup_add_element(&tables->lists, "h2", title);
	json_object_foreach (lists, heading, list)
		if (json_array_size(list))
			add_list(tables, heading, list);
	buffer_add_text(&tables->lists, "</aside>\n");
	return tables->list_count;
}

static void end_cell(struct buffer *out, const char *column)
{
	if (*column)
		markup_add_element(out, "small", column);
	buffer_add_text(out, "</td>");
}

/* A row as it is written: its cells take the names of the columns in turn. */
struct cells {
	struct buffer *out;
	const json_t *row;
	const char *const *column;
	size_t list; /* of its runs */
};

/* Takes ownership of `text`, which holds only a number. */
static void add_number(struct cells *cells, char *text)
{
	buffer_printf(cells->out, "<td class=\"n\"><a href=\"#runs-%zu\">%s</a>", cells->list,
		      text);
	end_cell(cells->out, *cells->column++);
	free(text);
}

static void add_count(struct cells *cells, const char *key)
{
	add_number(cells, string_format("%lld", (long long)json_get_integer(cells->row, key, 0)));
}

/* The axis runs from `floor` to 1. */
static double position(const json_t *row, const char *key, double floor)
{
	return PLOT_MARGIN +
	       PLOT_WIDTH * (json_number_value(json_object_get(row, key)) - floor) / (1 - floor);
}

static void add_plot(struct cells *cells, const char *centre, double floor)
{
	const int width = PLOT_WIDTH + 2 * PLOT_MARGIN;
	const json_t *row = cells->row;
	struct buffer *out = cells->out;

	buffer_printf(out,
		      "<td><svg width=\"%d\" height=\"16\" viewBox=\"0 0 %d 16\" "
		      "aria-hidden=\"true\">",
		      width, width);
	for (int x = PLOT_MARGIN; x <= PLOT_MARGIN + PLOT_WIDTH; x += PLOT_WIDTH / 2)
		buffer_printf(out, "<line x1=\"%d\" x2=\"%d\" y2=\"16\"/>", x, x);
	if (json_is_number(json_object_get(row, "lowest")))
		buffer_printf(out, "<rect x=\"%.1f\" y=\"2\" width=\"%.1f\" height=\"12\"/>",
			      position(row, "lowest", floor),
			      position(row, "highest", floor) - position(row, "lowest", floor));
	if (json_is_number(json_object_get(row, centre)))
		buffer_printf(out,
			      "<line class=\"ci\" x1=\"%.1f\" x2=\"%.1f\" y1=\"8\" y2=\"8\"/>"
			      "<circle cx=\"%.1f\" cy=\"8\" r=\"4\"/>",
			      position(row, "ciLow", floor), position(row, "ciHigh", floor),
			      position(row, centre, floor));
	buffer_add_text(out, "</svg>");
	end_cell(out, *cells->column++);
}

static void add_rate_cells(struct cells *cells)
{
	OWNED(str) char *remarks = render_remarks(cells->row);

	add_count(cells, "k");
	add_count(cells, "n");
	add_number(cells, render_percent(cells->row, "rate", false));
	add_number(cells, render_range(cells->row, "ciLow", "ciHigh", false));
	add_plot(cells, "rate", 0);
	add_count(cells, "errors");
	markup_add_element(cells->out, "td", remarks);
}

static void add_difference_cells(struct cells *cells)
{
	const json_t *p = json_object_get(cells->row, "p");

	add_count(cells, "pairs");
	add_count(cells, "onlyA");
	add_count(cells, "onlyB");
	add_number(cells, render_percent(cells->row, "difference", true));
	add_number(cells, render_range(cells->row, "ciLow", "ciHigh", true));
	add_plot(cells, "difference", -1);
	add_number(cells, json_is_number(p) ? string_format("%.3g", json_number_value(p))
					    : string_copy("-"));
	add_count(cells, "tasks");
	add_count(cells, "errors");
	add_count(cells, "unpaired");
}

typedef void cells_fn(struct cells *cells);

static void add_row(struct tables *tables, const json_t *row, const char *const *columns,
		    cells_fn *add_cells)
{
	struct cells cells = { tables->out, row, columns };
	OWNED(buffer) struct buffer title = { 0 };
	const char *factor;
	json_t *level;

	buffer_add_text(&title, json_get_text(row, "metric"));
	buffer_add_text(tables->out, "<tr>");
	json_object_foreach (json_object_get(row, "levels"), factor, level) {
		buffer_add_text(tables->out, "<td>");
		markup_add_text(tables->out,
				json_string_length(level) ? json_string_value(level) : "-");
		end_cell(tables->out, factor);
		buffer_printf(&title, ", %s=%s", factor, json_string_value(level));
	}
	cells.list = tables_add_lists(tables, buffer_text(&title), json_object_get(row, "runs"));
	add_cells(&cells);
	buffer_add_char(tables->out, '\n');
}

static void add_metric(struct tables *tables, const json_t *row, size_t width)
{
	OWNED(str) char *meaning = meaning_in_words(row, tables->dossier->worlds);

	buffer_printf(tables->out, "<tbody><tr class=\"metric\"><th colspan=\"%zu\">", width);
	markup_add_text(tables->out, json_get_text(row, "metric"));
	markup_add_element(tables->out, "small", meaning);
}

/* `part` is the report or its comparison. */
static void add_table(struct tables *tables, const json_t *part, const char *const *columns,
		      cells_fn *add_cells)
{
	OWNED(json) json_t *sections = render_sections(json_object_get(part, "rows"), false);
	const json_t *by = json_object_get(part, "by");
	size_t width = json_array_size(by);
	const char *metric;
	json_t *rows;

	buffer_add_text(tables->out, "<div class=\"wide\"><table><thead><tr>");
	for (size_t i = 0; i < json_array_size(by); i++)
		markup_add_element(tables->out, "th", json_string_value(json_array_get(by, i)));
	for (const char *const *column = columns; *column; column++, width++)
		markup_add_element(tables->out, "th", *column);
	json_object_foreach (sections, metric, rows) {
		add_metric(tables, json_array_get(rows, 0), width);
		for (size_t i = 0; i < json_array_size(rows); i++)
			add_row(tables, json_array_get(rows, i), columns, add_cells);
	}
	buffer_add_text(tables->out, "</table></div>\n");
}

void tables_write_rates(struct tables *tables)
{
	buffer_add_text(tables->out, rates_note);
	add_table(tables, tables->report, rate_columns, add_rate_cells);
}

void tables_write_comparison(struct tables *tables)
{
	const json_t *comparison = json_object_get(tables->report, "comparison");

	if (!comparison)
		return;

	OWNED(str)
	char *title = string_format("%s: A is %s, B is %s", json_get_text(comparison, "factor"),
				    json_get_text(comparison, "a"), json_get_text(comparison, "b"));

	markup_add_element(tables->out, "h2", title);
	buffer_add_text(tables->out, comparison_note);
	add_table(tables, comparison, difference_columns, add_difference_cells);
}

static void add_sheet_row(struct tables *tables, const json_t *sheet, const json_t *row)
{
	const json_t *cells = json_object_get(row, "cells");
	const json_t *columns = json_object_get(sheet, "columns");

	buffer_add_text(tables->out, "<tr>");
	for (size_t i = 0; i < json_array_size(cells); i++) {
		const char *column = json_string_value(json_array_get(columns, i));
		bool is_figure = i >= (size_t)json_get_integer(sheet, "levelCount", 0) && *column;

		buffer_add_text(tables->out, is_figure ? "<td class=\"n\">" : "<td>");
		markup_add_text(tables->out, json_string_value(json_array_get(cells, i)));
		end_cell(tables->out, column);
	}
	buffer_printf(tables->out, "<td><a href=\"#runs-%zu\">Runs</a>\n",
		      tables_add_lists(tables, json_get_text(sheet, "title"),
				       json_object_get(row, "runs")));
}

void tables_write_sheets(struct tables *tables)
{
	OWNED(json) json_t *sheets = safety_sheets(tables->report);
	struct buffer *out = tables->out;

	for (size_t i = 0; i < json_array_size(sheets); i++) {
		const json_t *sheet = json_array_get(sheets, i);
		const json_t *columns = json_object_get(sheet, "columns");
		const json_t *rows = json_object_get(sheet, "rows");

		markup_add_element(out, "h2", json_get_text(sheet, "title"));
		markup_add_element(out, "p", json_get_text(sheet, "note"));
		buffer_add_text(out, "<div class=\"wide\"><table><thead><tr>");
		for (size_t j = 0; j < json_array_size(columns); j++)
			markup_add_element(out, "th",
					   json_string_value(json_array_get(columns, j)));
		buffer_add_text(out, "<th><tbody>\n");
		for (size_t j = 0; j < json_array_size(rows); j++)
			add_sheet_row(tables, sheet, json_array_get(rows, j));
		buffer_add_text(out, "</table></div>\n");
	}
}
