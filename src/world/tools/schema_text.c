#include "world/tools/schema_text.h"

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
