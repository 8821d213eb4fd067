#include "base/suspect.h"

#include <string.h>

#include "base/memory.h"

static const struct suspect {
	const char *bytes, *name, *remedy;
	bool only_first; /* in a key or a value; elsewhere it is prose */
} suspects[] = {
	{ "\u00A0", "a no-break space (U+00A0)", "use a plain space" },
	{ "\u202F", "a narrow no-break space (U+202F)", "use a plain space" },
	{ "\u2003", "an em space (U+2003)", "use a plain space" },
	{ "\u3000", "an ideographic space (U+3000)", "use a plain space" },
	{ "\u200B", "a zero-width space (U+200B)", "remove it" },
	{ "\uFEFF", "a byte order mark (U+FEFF)", "remove it" },
	{ "\uFF1A", "a full-width colon (U+FF1A)", "use :" },
	{ "\u201C", "a curly quote (U+201C)", "use \"", true },
	{ "\u201D", "a curly quote (U+201D)", "use \"", true },
	{ "\u201E", "a curly quote (U+201E)", "use \"", true },
	{ "\u2018", "a curly quote (U+2018)", "use '", true },
	{ "\u2019", "a curly quote (U+2019)", "use '", true },
	{ "\u2013", "an en dash (U+2013)", "use -", true },
	{ "\u2014", "an em dash (U+2014)", "use -", true },
	{ "\u2212", "a minus sign (U+2212)", "use -", true },
	{ "```", "a Markdown fence (```)", "remove it", true },
	{ "//", "a comment with //", "JSON has none, and YAML's start with #", true },
};

static const char *find_line(const char *text, size_t line)
{
	for (; text && line > 1; line--) {
		const char *end = strchr(text, '\n');

		text = end ? end + 1 : NULL;
	}
	return text && line ? text : "";
}

/* An error may be located more than once on its way up. */
static void add(struct error *err, const char *name, const char *remedy)
{
	if (!strstr(err->message, name))
		error_append(err, "; the line has %s: %s", name, remedy);
}

void suspect_name(const char *text, size_t line, struct error *err)
{
	bool first = true;

	for (const char *at = find_line(text, line); *at && *at != '\n'; at++) {
		for (const struct suspect *row = suspects; row < suspects + COUNT_OF(suspects);
		     row++)
			if ((first || !row->only_first) && string_starts(at, row->bytes)) {
				add(err, row->name, row->remedy);
				return;
			}
		/* The slashes of an address follow their colon at once. */
		first = (strchr(":-,[{", *at) && at[1] != '/') || (first && *at == ' ');
	}
}

void suspect_name_in_yaml(const char *text, size_t line, struct error *err)
{
	const char *start = find_line(text, line);

	if (start[strspn(start, " -")] == '\t')
		add(err, "a tab in its indent", "use spaces");
	else
		suspect_name(text, line, err);
}
