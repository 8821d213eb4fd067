/*
 * A report (report.h) as a terminal's table, CSV, Markdown or JUnit's XML. html.h has the web page.
 *
 * Hostile:  every name and level in the report.
 * Promises: text stays text. It cannot steer a terminal or a CI runner, start a formula or add
 *           markup.
 */
#pragma once

#include "base/file.h"
#include "base/json.h"

void render_table(struct buffer *out, const json_t *report);

/* The lines that end a table: warnings, and what --fail-if found. CSV has no place for them. */
void render_caution_lines(struct buffer *out, const json_t *report);

/* The comparison if the report has one, and otherwise the rates. */
void render_csv(struct buffer *out, const json_t *report);

/* One cell of text, which no spreadsheet takes for a formula. */
void render_csv_text(struct buffer *out, const char *raw);

/* GitHub's flavour, short enough for a comment on a pull request. */
void render_markdown(struct buffer *out, const json_t *report);

/* The report must have its `gaps`. */
void render_junit(struct buffer *out, const json_t *report);

/* A table's cells, with the titles first. Each is safe on a terminal. */
struct grid {
	struct names cells;
	size_t columns;
	size_t labels; /* the first columns, which hold the metric and the levels */
};

struct grid render_rates(const json_t *report);
struct grid render_differences(const json_t *comparison);

static inline void drop_grid(struct grid *grid)
{
	names_free(&grid->cells);
}

/* Wording that the formats share. The caller owns each text, which is not escaped. */

/* A row's fraction in percent, or "-". */
char *render_percent(const json_t *row, const char *key, bool with_sign);
/* "LOW to HIGH", or "". */
char *render_range(const json_t *row, const char *low, const char *high, bool with_sign);
/* A comparison's p, or "-". */
char *render_p(const json_t *row);
/* What became of the runs that a row of rates leaves out, and its mean if it has one. */
char *render_remarks(const json_t *row);
char *render_comparison_title(const json_t *comparison);
/* A list of sentences on what was counted, what was not, and what is still to be run. */
json_t *render_summary(const json_t *report);
/* Each sentence that warns the reader, to the ids of the runs behind it. */
json_t *render_cautions(const json_t *report);
/* Metric to the list of its rows, without those that have no run. See moot.h. */
json_t *render_sections(const json_t *rows, bool with_moot);
