#include "world/condition/slip_search.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "world/condition/condition.h"

/* Past so many slips no line is given, since finding one goes through the whole document. */
#define LOCATED_LIMIT 1000

json_t *slip_report(const struct slip_site *site, const char *format, ...)
{
	struct slip_search *search = site->search;
	size_t line = json_array_size(search->slips) < LOCATED_LIMIT
			      ? document_line(search->document, site->holder, site->key)
			      : 0;
	OWNED(buffer) struct buffer text = { 0 };
	json_t *slip = json_object();
	char what[512];
	va_list list;

	va_start(list, format);
	(void)vsnprintf(what, sizeof(what), format, list);
	va_end(list);
	if (line)
		buffer_printf(&text, "%s:%zu: ", search->document->path, line);
	buffer_printf(&text, "in %s, ", search->owner);
	text_add_printable(&text, what, strlen(what), TEXT_ONE_LINE);
	json_set_text(slip, "text", text.data);
	json_set_text(slip, "check", search->check);
	json_set_text(slip, "tag", search->tag);
	json_set_bool(slip, "doubtsFail", site->doubts & DOUBTS_FAIL);
	json_set_bool(slip, "doubtsPass", site->doubts & DOUBTS_PASS);
	json_push(search->slips, slip);
	search->doubts |= site->doubts;
	return slip;
}

bool slip_has_placeholder(json_t *operand)
{
	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, operand);
	return strstr(buffer_text(&text), "{{") != NULL;
}

bool slip_may_hold(const struct slip_search *search, json_t *test, json_t *value)
{
	OWNED(json) json_t *values = json_object();

	/* What a placeholder stands for is not known yet. */
	return (value && slip_has_placeholder(test)) ||
	       condition_test(&(struct facts){ search->patterns, values }, test, value) != TRUTH_NO;
}
