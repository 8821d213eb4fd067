#include "dashboard/search.h"

#include <string.h>

#include "dashboard/facets.h"
#include "dashboard/log_pages.h"
#include "dashboard/run_row.h"

enum { MATCHES_MAX = 1000 };

static bool passes(struct facets *facets, const struct run_ref *run)
{
	OWNED(row_scan) struct row_scan scan = { 0 };
	OWNED(json) json_t *row = NULL;
	uint64_t before;

	/* One call reads only a stretch of a log that has no end. */
	do {
		before = scan.scanned;
		json_decref(MOVE(row, run_row_read(run, &scan)));
	} while (scan.scanned != before);

	struct labels labels = facets_label(facets, row);
	bool passed = facets_count(facets, &labels, true);

	free(labels.numbers);
	return passed;
}

bool search_logs(const char *const *words, json_t **answer, struct error *err)
{
	OWNED(json) json_t *query = NULL, *found = json_array();
	OWNED(facets) struct facets *facets = facets_open();
	OWNED(run_list) struct run_list list = { 0 };
	size_t left;

	if (!json_parse(words[1], strlen(words[1]), &query, err) ||
	    !runs_list(words[0], &list, err))
		return false;
	facets_begin(facets, query);
	for (left = list.count; left > 0 && json_array_size(found) < MATCHES_MAX; left--) {
		const struct run_ref *run = &list.runs[left - 1];
		OWNED(json) json_t *seqs = json_array();
		struct error unreadable;

		if (log_pages_find(run->dir, json_get_text_or(query, "q", ""), 1, seqs,
				   &unreadable) &&
		    json_array_size(seqs) && passes(facets, run))
			json_push(found, json_pack("{s:s, s:O}", "id", run->id, "seq",
						   json_array_get(seqs, 0)));
	}
	*answer = json_pack("{s:O, s:b}", "matches", found, "more", left > 0);
	facets_describe(facets, *answer);
	return true;
}
