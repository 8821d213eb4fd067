/*
 * The tables of a report's page. A count links to a list of its runs, which CSS shows on demand.
 *
 * Hostile:  every name and level in the report.
 */
#pragma once

#include "study/report/appendix.h"

struct tables {
	struct buffer *out;
	const json_t *report;
	const struct dossier *dossier;
	const struct appendix *appendix; /* filled */
	struct buffer lists; /* the caller adds them at the page's end, and frees them */
	size_t list_count;
};

extern const char tables_style[];

/* `lists` maps a heading to ids, or to pairs of ids. Returns N for a link to #runs-N. */
size_t tables_add_lists(struct tables *tables, const char *title, json_t *lists);

/* Each of these writes nothing if the report lacks its part. */
void tables_write_sheets(struct tables *tables);
void tables_write_comparison(struct tables *tables);
void tables_write_rates(struct tables *tables);
