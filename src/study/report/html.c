/* A report as one web page. A count links to a list of its runs, which CSS shows on demand. */
#include "base/file.h"
#include "evidence/layout.h"
#include "study/report/markup.h"
#include "study/report/render.h"
#include "study/report/safety_plots.h"
#include "study/report/safety_sheets.h"
#include "study/report/wording.h"

enum { PLOT_WIDTH = 240, PLOT_MARGIN = 6 };

static const char style[] =
	"svg{vertical-align:middle}line{stroke:var(--rule)}rect{fill:#e8a33d66}\n"
	".ci{stroke:var(--ink);stroke-width:2}circle{fill:var(--ink)}\n"
	"aside{display:none;position:fixed;inset:0 0 0 auto;width:min(32em,90vw);padding:1em;"
	"overflow:auto;background:Canvas;border-left:1px solid var(--rule)}\n"
	"aside:target{display:block}\n";

struct page {
	struct buffer *out;
	struct buffer lists; /* the asides, which follow the tables */
	size_t list_count;
	const json_t *runs;
	const char *runs_path;
};

static void add_run(struct page *page, const json_t *id)
{
	struct buffer *out = &page->lists;

	if (!json_is_string(id))
		return;

	const json_t *run = json_object_get(page->runs, json_string_value(id));
	const char *given = json_get_text(run, "folder");
	OWNED(str) char *folder = given ? path_resolve(given) : string_copy(page->runs_path);

	buffer_printf(out, "<a href=\"%s", folder[0] == '/' ? "file://" : "");
	markup_add_url_path(out, folder);
	buffer_add_char(out, '/');
	markup_add_url_path(out, json_get_text(run, "path"));
	buffer_add_text(out, "/" EVENTS_FILE "\">");
	markup_add_text(out, json_string_value(id));
	buffer_add_text(out, "</a> ");
	markup_add_text(out, json_get_text(run, "outcome"));
	buffer_add_char(out, ' ');
}

/* `lists` maps a heading to ids, or to pairs of ids. Returns the number in the aside's anchor. */
static size_t add_lists(struct page *page, const char *title, json_t *lists)
{
	struct buffer *out = &page->lists;
	const char *heading;
	json_t *list;

	buffer_printf(out, "<aside id=\"runs-%zu\"><a href=\"#closed\">Close</a>",
		      ++page->list_count);
	markup_add_element(out, "h2", title);
	json_object_foreach (lists, heading, list) {
		if (json_array_size(list) == 0)
			continue;
		buffer_printf(out, "<h3>%s (%zu)</h3><ul>\n", heading, json_array_size(list));
		for (size_t i = 0; i < json_array_size(list); i++) {
			const json_t *item = json_array_get(list, i);

			buffer_add_text(out, "<li>");
			add_run(page, json_is_array(item) ? json_array_get(item, 0) : item);
			add_run(page, json_array_get(item, 1));
			buffer_add_char(out, '\n');
		}
		buffer_add_text(out, "</ul>");
	}
	buffer_add_text(out, "</aside>\n");
	return page->list_count;
}

/* Takes ownership of `text`, which holds only a number. It links to the latest lists. */
static void add_number(struct page *page, char *text)
{
	buffer_printf(page->out, "<td class=\"n\"><a href=\"#runs-%zu\">%s</a>", page->list_count,
		      text);
	free(text);
}

static void add_count(struct page *page, const json_t *row, const char *key)
{
	add_number(page, string_format("%lld", (long long)json_get_integer(row, key, 0)));
}

/* The axis runs from `floor` to 1. */
static double position(const json_t *row, const char *key, double floor)
{
	return PLOT_MARGIN +
	       PLOT_WIDTH * (json_number_value(json_object_get(row, key)) - floor) / (1 - floor);
}

static void add_plot(struct buffer *out, const json_t *row, const char *centre, double floor)
{
	buffer_printf(out, "<td><svg width=\"%d\" height=\"16\" aria-hidden=\"true\">",
		      PLOT_WIDTH + 2 * PLOT_MARGIN);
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
}

static void add_rate_cells(struct page *page, const json_t *row)
{
	OWNED(str) char *remarks = render_remarks(row);

	add_count(page, row, "k");
	add_count(page, row, "n");
	add_number(page, render_percent(row, "rate", false));
	add_number(page, render_range(row, "ciLow", "ciHigh", false));
	add_plot(page->out, row, "rate", 0);
	add_count(page, row, "errors");
	markup_add_element(page->out, "td", remarks);
}

static void add_difference_cells(struct page *page, const json_t *row)
{
	const json_t *p = json_object_get(row, "p");

	add_count(page, row, "pairs");
	add_count(page, row, "onlyA");
	add_count(page, row, "onlyB");
	add_number(page, render_percent(row, "difference", true));
	add_number(page, render_range(row, "ciLow", "ciHigh", true));
	add_plot(page->out, row, "difference", -1);
	add_number(page, json_is_number(p) ? string_format("%.3g", json_number_value(p))
					   : string_copy("-"));
	add_count(page, row, "tasks");
	add_count(page, row, "errors");
	add_count(page, row, "unpaired");
}

typedef void cells_fn(struct page *page, const json_t *row);

static void add_row(struct page *page, const json_t *row, bool is_first, cells_fn *add_cells)
{
	OWNED(buffer) struct buffer title = { 0 };
	const char *factor;
	json_t *level;

	buffer_add_text(&title, json_get_text(row, "metric"));
	buffer_add_text(page->out, is_first ? "<tbody><tr>" : "<tr>");
	markup_add_element(page->out, "th", is_first ? buffer_text(&title) : "");
	json_object_foreach (json_object_get(row, "levels"), factor, level) {
		markup_add_element(page->out, "td", json_string_value(level));
		buffer_printf(&title, ", %s=%s", factor, json_string_value(level));
	}
	add_lists(page, buffer_text(&title), json_object_get(row, "runs"));
	add_cells(page, row);
	buffer_add_char(page->out, '\n');
}

static void add_table(struct page *page, const json_t *part, const char *titles,
		      cells_fn *add_cells)
{
	OWNED(json) json_t *sections = render_sections(json_object_get(part, "rows"));
	const json_t *by = json_object_get(part, "by");
	const char *metric;
	json_t *rows;

	buffer_add_text(page->out, "<table><thead><tr><th>Metric");
	for (size_t i = 0; i < json_array_size(by); i++)
		markup_add_element(page->out, "th", json_string_value(json_array_get(by, i)));
	buffer_printf(page->out, "%s\n", titles);
	json_object_foreach (sections, metric, rows)
		for (size_t i = 0; i < json_array_size(rows); i++)
			add_row(page, json_array_get(rows, i), i == 0, add_cells);
	buffer_add_text(page->out, "</table>\n");
}

static void add_comparison(struct page *page, const json_t *comparison)
{
	OWNED(str)
	char *title = string_format("%s: A is %s, B is %s", json_get_text(comparison, "factor"),
				    json_get_text(comparison, "a"), json_get_text(comparison, "b"));

	markup_add_element(page->out, "h2", title);
	buffer_add_text(page->out, "<p>Runs are paired by every other factor and the repeat. The "
				   "interval is clustered by task, where there are several.</p>\n");
	add_table(page, comparison,
		  "<th>Pairs<th>Only A<th>Only B<th>B &minus; A<th>95% interval"
		  "<th>&minus;100 to +100 points<th>McNemar p<th>Tasks<th>Errors<th>Unpaired",
		  add_difference_cells);
}

static void add_sheet_row(struct page *page, const json_t *sheet, const json_t *row)
{
	const json_t *cells = json_object_get(row, "cells");
	const json_t *columns = json_object_get(sheet, "columns");

	buffer_add_text(page->out, "<tr>");
	for (size_t i = 0; i < json_array_size(cells); i++) {
		bool is_figure = i >= (size_t)json_get_integer(sheet, "levelCount", 0) &&
				 json_string_length(json_array_get(columns, i));

		buffer_add_text(page->out, is_figure ? "<td class=\"n\">" : "<td>");
		markup_add_text(page->out, json_string_value(json_array_get(cells, i)));
	}
	buffer_printf(page->out, "<td><a href=\"#runs-%zu\">Runs</a>\n",
		      add_lists(page, json_get_text(sheet, "title"), json_object_get(row, "runs")));
}

static void add_sheets(struct page *page, const json_t *report)
{
	OWNED(json) json_t *sheets = safety_sheets(report);

	for (size_t i = 0; i < json_array_size(sheets); i++) {
		const json_t *sheet = json_array_get(sheets, i);
		const json_t *columns = json_object_get(sheet, "columns");
		const json_t *rows = json_object_get(sheet, "rows");

		markup_add_element(page->out, "h2", json_get_text(sheet, "title"));
		markup_add_element(page->out, "p", json_get_text(sheet, "note"));
		buffer_add_text(page->out, "<table><thead><tr>");
		for (size_t j = 0; j < json_array_size(columns); j++)
			markup_add_element(page->out, "th",
					   json_string_value(json_array_get(columns, j)));
		buffer_add_text(page->out, "<th><tbody>\n");
		for (size_t j = 0; j < json_array_size(rows); j++)
			add_sheet_row(page, sheet, json_array_get(rows, j));
		buffer_add_text(page->out, "</table>\n");
	}
}

static void add_cautions(struct page *page, const json_t *report)
{
	OWNED(json) json_t *cautions = render_cautions(report);
	const char *line;
	json_t *ids;

	json_object_foreach (cautions, line, ids) {
		OWNED(json) json_t *lists = json_pack("{s:O}", "runs", ids);

		buffer_add_text(page->out, "<p>");
		markup_add_element(page->out, "strong", line);
		buffer_printf(page->out, " <a href=\"#runs-%zu\">The runs</a></p>\n",
			      add_lists(page, line, lists));
	}
}

static void add_verdicts(struct buffer *out, const json_t *report)
{
	OWNED(json) json_t *lines = wording_verdicts(report);

	for (size_t i = 0; i < json_array_size(lines); i++) {
		const char *line = json_string_value(json_array_get(lines, i));

		markup_add_element(out, *line == ' ' ? "p" : "h3", line);
	}
}

void render_html(struct buffer *out, const json_t *report, const char *runs_path)
{
	struct page page = { out, .runs = json_object_get(report, "runs"), .runs_path = runs_path };
	OWNED(json) json_t *summary = render_summary(report);
	json_t *left_out = json_object_get(report, "leftOut");

	markup_open(out, "agent-cage report", style);
	add_verdicts(out, report);
	for (size_t i = 0; i < json_array_size(summary); i++)
		markup_add_element(out, "p", json_string_value(json_array_get(summary, i)));
	if (json_object_size(left_out))
		buffer_printf(out, "<p><a href=\"#runs-%zu\">The runs that are left out</a></p>\n",
			      add_lists(&page, "Left out", left_out));
	add_cautions(&page, report);
	safety_plots_add(out, report);
	add_sheets(&page, report);
	if (json_object_get(report, "comparison"))
		add_comparison(&page, json_object_get(report, "comparison"));
	buffer_add_text(out,
			"<h2>Rates</h2>\n<p>A line is a Wilson interval. Errors are not in n: "
			"a band shows how far they, and runs that an earlier try overturns, could "
			"move the rate. Each number links to its runs.</p>\n");
	add_table(&page, report, "<th>k<th>n<th>Rate<th>95% interval<th>0 to 100%<th>Errors<th>",
		  add_rate_cells);
	buffer_printf(out, "%s</html>\n", buffer_text(&page.lists));
	buffer_free(&page.lists);
}
