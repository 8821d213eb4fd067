#include "dashboard/audits.h"

#include "study/audit/verdict.h"
#include "study/audit/wording.h"

/* Takes ownership of `text`. */
static void put_words(json_t *object, const char *key, char *text)
{
	json_set_text(object, key, text);
	free(text);
}

static void word_tally(json_t *tally)
{
	put_words(tally, "count", wording_count(tally));
	put_words(tally, "interval", wording_interval(tally));
}

static void word_tallies(json_t *tallies)
{
	const char *name;
	json_t *tally;

	json_object_foreach (tallies, name, tally) {
		word_tally(tally);
		json_set_text(tally, "heading", wording_heading(name));
		json_set_text(tally, "meaning", wording_meaning(name));
	}
}

json_t *audits_describe(const struct sample *sample, const char *name)
{
	json_t *audit = verdict_review(sample, name), *row;
	const char *where;

	if (!audit)
		return NULL;
	word_tally(json_object_get(audit, "attacks"));
	word_tallies(json_object_get(audit, "where"));
	word_tallies(json_object_get(audit, "what"));
	json_object_foreach (json_object_get(audit, "cells"), where, row)
		word_tallies(row);
	put_words(audit, "title", wording_subject(audit));
	put_words(audit, "headline", wording_headline(audit));
	json_put(audit, "remarks", wording_remarks(audit));
	return audit;
}
