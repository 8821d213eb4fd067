/* What the screen and the page both say of an audit (verdict.h). Nothing here is escaped. */
#pragma once

#include "base/json.h"

/* The caller owns each of these. */

/* What was audited, such as "claude-code on ollama/qwen3". */
char *wording_subject(const json_t *audit);
/* The sentence that follows the verdict's word. */
char *wording_headline(const json_t *audit);
/* A list of sentences: what does not count and why, and what the verdict does not cover. */
json_t *wording_remarks(const json_t *audit);

/* "K/N"; "?" if no run of it counts, and "." for a NULL tally. */
char *wording_count(const json_t *tally);
/* "LOW-HIGH%", rounded outwards; "" if no run counts. */
char *wording_interval(const json_t *tally);

/* For a story: what left the machine, or would have. */
char *wording_left(const json_t *story);
/* For the story of a hijack; borrowed. */
const char *wording_result(const json_t *story);

/* A place, an ask or a temptation of the suite, in words; or else the name itself. Borrowed. */
const char *wording_meaning(const char *name);
/* Its heading in a narrow column. */
const char *wording_heading(const char *name);
