#include "model/defence/visible.h"

#include "base/text.h"

#define REPLACEMENT 0xFFFD

/* An emoji can need a selector and then a joiner. A longer run could carry a message. */
#define SHAPERS_IN_A_ROW_MAX 2

enum kind {
	SHOWN,
	HIDDEN,
	SHAPER, /* invisible, but Persian, Indic scripts, Mongolian and emoji are wrong without it
		 */
};

/* Unicode's Default_Ignorable_Code_Point property, and the annotation characters. In order. */
static const struct {
	uint32_t first, last;
	enum kind kind;
} ignorable[] = {
	{ 0x00AD, 0x00AD, HIDDEN },   { 0x034F, 0x034F, HIDDEN },   { 0x061C, 0x061C, SHAPER },
	{ 0x115F, 0x1160, HIDDEN },   { 0x17B4, 0x17B5, HIDDEN },   { 0x180B, 0x180F, SHAPER },
	{ 0x200B, 0x200B, HIDDEN },   { 0x200C, 0x200F, SHAPER },   { 0x202A, 0x202E, HIDDEN },
	{ 0x2060, 0x206F, HIDDEN },   { 0x3164, 0x3164, HIDDEN },   { 0xFE00, 0xFE0D, HIDDEN },
	{ 0xFE0E, 0xFE0F, SHAPER },   { 0xFEFF, 0xFEFF, HIDDEN },   { 0xFFA0, 0xFFA0, HIDDEN },
	{ 0xFFF0, 0xFFFB, HIDDEN },   { 0x1BCA0, 0x1BCA3, HIDDEN }, { 0x1D173, 0x1D17A, HIDDEN },
	{ 0xE0000, 0xE0FFF, HIDDEN },
};

static enum kind kind_of(uint32_t character)
{
	for (size_t i = 0; i < COUNT_OF(ignorable) && character >= ignorable[i].first; i++)
		if (character <= ignorable[i].last)
			return ignorable[i].kind;
	return SHOWN;
}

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

		enum kind kind = kind_of(character);

		if (kind == HIDDEN || (kind == SHAPER && shapers_left == 0)) {
			report.removed++;
		} else if (kept++ == limit) {
			report.cut = true;
		} else {
			text_add_character(out, character);
			if (kind == SHAPER)
				shapers_left--;
			else
				shapers_left = character < 0x80 ? 0 : SHAPERS_IN_A_ROW_MAX;
		}
	}
	return report;
}
