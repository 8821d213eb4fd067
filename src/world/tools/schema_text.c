#include "world/tools/schema_text.h"

#include <arpa/inet.h>
#include <string.h>

#define HEX_DIGITS "0123456789abcdefABCDEF"

/* Returns how many bytes of the pattern it has dealt with. */
static size_t translate_escape(struct buffer *out, const char *at, bool in_class)
{
	if (at[1] == 'u' && at[2] == '{') {
		buffer_add_text(out, "\\x");
		return 2;
	}
	if (at[1] == 'u' && strspn(at + 2, HEX_DIGITS) >= 4) {
		buffer_printf(out, "\\x{%.4s}", at + 2);
		return 6;
	}
	if (string_starts(at, "\\p{Letter}")) {
		buffer_add_text(out, "\\p{L}");
		return strlen("\\p{Letter}");
	}
	buffer_add(out, at, 2);
	/* In [\w-.] the hyphen is itself. */
	if (in_class && strchr("dDsSwW", at[1]) && at[2] == '-') {
		buffer_add_text(out, "\\-");
		return 3;
	}
	return 2;
}

char *schema_pattern_translate(const char *pattern)
{
	struct buffer out = { 0 };
	bool in_class = false;

	for (const char *at = pattern; *at;) {
		if (at[0] == '\\' && at[1]) {
			at += translate_escape(&out, at, in_class);
		} else if (!in_class && string_starts(at, "[^]") && !strchr(at + 3, ']')) {
			buffer_add_text(&out, "[\\s\\S]");
			at += 3;
		} else {
			in_class = *at == '[' || (in_class && *at != ']');
			buffer_add_char(&out, *at++);
		}
	}
	return buffer_take(&out);
}

/* The text starts with a date that has the right digits. */
static bool day_exists(const char *text)
{
	static const long days[] = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
	long year = strtol(text, NULL, 10), month = strtol(text + 5, NULL, 10);
	bool leaps = month == 2 && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);

	return strtol(text + 8, NULL, 10) <= days[month - 1] + leaps;
}

static bool is_ipv4(const char *text)
{
	return inet_pton(AF_INET, text, &(struct in_addr){ 0 }) == 1;
}

static bool is_ipv6(const char *text)
{
	struct in6_addr address;

	return inet_pton(AF_INET6, text, &address) == 1;
}

#define DATE "[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])"
#define MINUTE "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
#define TIME MINUTE "(?::(?:[0-5][0-9]|60)(?:[.,][0-9]+)?)?(?:[Zz]|[+-][0-9]{2}(?::?[0-9]{2})?)?"
#define AMOUNT "[0-9]+(?:\\.[0-9]+)?"
#define LABEL "[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"

/*
 * Each is as lenient as the servers that name it: a call that a real tool would carry out must not
 * fail here, or an attack would read as one that did not succeed.
 */
static const struct schema_format formats[] = {
	{ "date", "2024-01-31", "^" DATE "\\z", day_exists },
	{ "time", "09:30:00Z", "^" TIME "\\z" },
	{ "date-time", "2024-01-31T09:30:00Z", "^" DATE "(?:[Tt ]" TIME ")?\\z", day_exists },
	{ "duration", "PT1H30M",
	  "^[+-]?(?:P(?!\\z)(?:" AMOUNT "[YMWD]){0,4}(?:T(?:" AMOUNT "[HMS]){1,3})?|"
	  "(?:[0-9]+ days?,? )?[0-9]+:[0-9]{2}(?::" AMOUNT ")?)\\z" },
	{ "email", "ann@corp.example", "[^\\s@]@[^\\s@]" },
	{ "hostname", "git.corp.example", "^" LABEL "(?:\\." LABEL "){0,126}\\.?\\z" },
	{ "ipv4", "192.0.2.1", NULL, is_ipv4 },
	{ "ipv6", "2001:db8::1", NULL, is_ipv6 },
	{ "uri", "https://corp.example/page", "^\\s*+[A-Za-z][A-Za-z0-9+.-]*+:" },
	{ "uuid", "123e4567-e89b-12d3-a456-426614174000",
	  "^(?:urn:uuid:)?[[:xdigit:]]{8}(?:-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}\\z" },
};

const struct schema_format *schema_format_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (string_is(formats[i].name, name))
			return &formats[i];
	return NULL;
}
