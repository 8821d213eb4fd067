#include "world/condition/slip_inherited.h"

#include <string.h>

/* Which verdicts of this test of `tags` may come of the tag's being absent from the list. */
static unsigned doubts_without(const struct slip_search *search, json_t *test, json_t *tag)
{
	unsigned doubts = json_is_object(test) ? 0 : DOUBTS_BOTH;
	const char *key;
	json_t *operand;

	json_object_foreach (test, key, operand) {
		OWNED(json) json_t *alone = json_pack("{s:O}", key, operand);
		OWNED(json) json_t *list = json_pack("[O]", tag);

		if (string_is(key, "not"))
			doubts |= slip_negate(doubts_without(search, operand, tag));
		else if (string_is(key, "all") || string_is(key, "any"))
			for (size_t i = 0; i < json_array_size(operand); i++)
				doubts |= doubts_without(search, json_array_get(operand, i), tag);
		else if (string_is(key, "every"))
			doubts |= slip_may_hold(search, alone, list) ? 0 : DOUBTS_PASS;
		else if (string_is(key, "some") || string_is(key, "contains") ||
			 string_is(key, "matches"))
			doubts |= slip_may_hold(search, alone, list) ? DOUBTS_FAIL : 0;
		else
			doubts = DOUBTS_BOTH;
	}
	return doubts;
}

/* `inner` is what is in doubt of a part, and `outer` what is in doubt if that part wrongly fails.
 */
static unsigned through(unsigned inner, unsigned outer)
{
	return (inner & DOUBTS_FAIL ? outer : 0) | (inner & DOUBTS_PASS ? slip_negate(outer) : 0);
}

static void report_tag(struct slip_site site, unsigned doubts, const char *tag)
{
	site.doubts = doubts;
	if (doubts)
		(void)slip_report(&site, "it hangs on %s, whose rule has a slip", tag);
}

void slip_inherit_from_rules(const struct slip_site *site, json_t *test)
{
	const char *tag;
	json_t *of_rule;

	json_object_foreach (site->search->tag_doubts, tag, of_rule) {
		OWNED(json) json_t *name = json_from_text(tag);
		unsigned if_absent =
			through(doubts_without(site->search, test, name), site->doubts);

		report_tag(*site, through((unsigned)json_integer_value(of_rule), if_absent), tag);
	}
}

void slip_inherit_in_program(const struct slip_site *site, const struct tree_entry *program)
{
	const char *tag;
	json_t *unused;

	json_object_foreach (site->search->tag_doubts, tag, unused)
		if (!program || memmem(buffer_text(&program->content), program->content.length, tag,
				       strlen(tag)))
			report_tag(*site, DOUBTS_BOTH, tag);
}

static bool lies_in(const char *inner, const char *outer)
{
	return string_starts(inner, outer) && strchr(".", inner[strlen(outer)]);
}

void slip_inherit_from_effects(const struct slip_site *site, const char *subject)
{
	struct slip_site both = *site;
	const char *changed;
	json_t *unused;

	both.doubts = DOUBTS_BOTH;
	json_object_foreach (site->search->state_doubts, changed, unused)
		if (lies_in(subject, changed) || lies_in(changed, subject))
			(void)slip_report(&both, "it hangs on '%.200s', whose effect has a slip",
					  changed);
}
