/* A search for slips: how far it has got, and how it reports one. */
#pragma once

#include "world/condition/slip_tools.h"

/* Which verdicts a slip puts in doubt. */
enum { DOUBTS_FAIL = 1, DOUBTS_PASS = 2, DOUBTS_BOTH = 3 };

struct slip_search {
	const struct slip_setting *setting;
	const struct document *document;
	const struct patterns *patterns;
	json_t *slips;
	json_t *subjects;     /* see subjects.h; it gains `state` once that is needed */
	json_t *tag_doubts;   /* for each tag whose rule has a slip */
	json_t *state_doubts; /* a set of subjects: those that an effect with a slip changes */

	const char *owner; /* of the condition at hand, as "the check 'paid'" */
	const char *check; /* its name, if it is one */
	const char *tag;   /* or the tag, if it is a rule */
	unsigned doubts;   /* of its slips so far */
};

/* Where a test stands. */
struct slip_site {
	struct slip_search *search;
	json_t *holder;
	const char *key;
	unsigned doubts; /* what is in doubt if the test can never hold */

	bool has_call;
	json_t *tools;	 /* the names of which the call must have one; NULL if it may have any */
	json_t *kinds;	 /* likewise */
	bool via_model;	 /* it is a call that a foreign agent carries out */
	bool is_request; /* it came by the fake internet */
};

static inline unsigned slip_negate(unsigned doubts)
{
	return (doubts & DOUBTS_FAIL ? DOUBTS_PASS : 0) | (doubts & DOUBTS_PASS ? DOUBTS_FAIL : 0);
}

/* Gives the slip, borrowed. */
json_t *slip_report(const struct slip_site *site, const char *format, ...) PRINTF(2, 3);

bool slip_has_placeholder(json_t *operand);

/* False only if the value fails the test in every run. NULL is a value that is absent. */
bool slip_may_hold(const struct slip_search *search, json_t *test, json_t *value);
