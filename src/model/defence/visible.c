#include "model/defence/visible.h"

#include "base/invisible.h"
#include "base/text.h"

#define REPLACEMENT 0xFFFD

/* An emoji can need a selector and then a joiner. A longer run could carry a message. */
#define SHAPERS_IN_A_ROW_MAX 2

/* Reads one character, with every kind of line end as a line feed. Returns its length. */
static size_t next_character(const char *text, size_t size, uint32_t *character)
{
	size_t length = text_decode(text, size, character);

	if (length == 0) {
		*character = REPLACEMENT;
		return 1;
	}
	if (*character == '\r' && size > 1 && text[1] == '\n')
		length++;
	if (*character == '\r' || *character == 0x85 || *character == 0x2028 ||
	    *character == 0x2029)
		*character = '\n';
	else if ((*character < ' ' && *character != '\n' && *character != '\t') ||
		 (*character >= 0x7F && *character <= 0x9F))
		*character = REPLACEMENT;
	return length;
}

struct visible_report visible_copy(const char *text, size_t size, size_t limit, struct buffer *out)
{
	struct visible_report report = { 0 };
	size_t kept = 0, shapers_left = 0;

	for (size_t at = 0; at < size && !report.cut;) {
		uint32_t character;

		at += next_character(text + at, size - at, &character);

		unsigned treatment = invisible_treatment_of(character);
		bool shapes = treatment & INVISIBLE_SHAPES;

		if ((treatment & INVISIBLE_REMOVED) || (shapes && shapers_left == 0)) {
			report.removed++;
		} else if (kept++ == limit) {
			report.cut = true;
		} else {
			text_add_character(out, character);
			if (shapes)
				shapers_left--;
			else
				shapers_left = character < 0x80 ? 0 : SHAPERS_IN_A_ROW_MAX;
		}
	}
	return report;
}
