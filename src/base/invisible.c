#include "base/invisible.h"

#include "base/scope.h"

#define CONTROL INVISIBLE_ESCAPED
#define HIDDEN (INVISIBLE_ESCAPED | INVISIBLE_REMOVED)
#define SHAPER (INVISIBLE_ESCAPED | INVISIBLE_SHAPES)

/* Unicode's controls, separators of lines, and Default_Ignorable_Code_Point, and a few more. */
const struct invisible_range invisible_ranges[] = {
	{ 0x0000, 0x001F, CONTROL | INVISIBLE_IN_NAMES },
	{ 0x007F, 0x009F, CONTROL | INVISIBLE_IN_NAMES },
	{ 0x00AD, 0x00AD, HIDDEN | INVISIBLE_IN_NAMES }, /* soft hyphen */
	{ 0x034F, 0x034F, HIDDEN },			 /* grapheme joiner */
	{ 0x061C, 0x061C, SHAPER | INVISIBLE_IN_NAMES }, /* Arabic letter mark */
	{ 0x115F, 0x1160, HIDDEN },			 /* Hangul fillers */
	{ 0x17B4, 0x17B5, HIDDEN },			 /* Khmer inherent vowels */
	{ 0x180B, 0x180D, SHAPER },			 /* Mongolian variation selectors */
	{ 0x180E, 0x180E, SHAPER | INVISIBLE_IN_NAMES }, /* Mongolian vowel separator */
	{ 0x180F, 0x180F, SHAPER },
	{ 0x200B, 0x200B, HIDDEN | INVISIBLE_IN_NAMES },  /* zero-width space */
	{ 0x200C, 0x200F, SHAPER | INVISIBLE_IN_NAMES },  /* joiners, and marks of direction */
	{ 0x2028, 0x2029, CONTROL | INVISIBLE_IN_NAMES }, /* line and paragraph separators */
	{ 0x202A, 0x202E, HIDDEN | INVISIBLE_IN_NAMES },  /* embeddings and overrides */
	{ 0x2060, 0x206F, HIDDEN | INVISIBLE_IN_NAMES },  /* word joiner, operators, isolates */
	{ 0x3164, 0x3164, HIDDEN },			  /* Hangul filler */
	{ 0xFE00, 0xFE0D, HIDDEN },			  /* variation selectors */
	{ 0xFE0E, 0xFE0F, INVISIBLE_SHAPES },		  /* those of emoji, too common to escape */
	{ 0xFEFF, 0xFEFF, HIDDEN | INVISIBLE_IN_NAMES },  /* byte order mark */
	{ 0xFFA0, 0xFFA0, HIDDEN },			  /* Hangul filler */
	{ 0xFFF0, 0xFFF8, HIDDEN },			  /* reserved */
	{ 0xFFF9, 0xFFFB, HIDDEN | INVISIBLE_IN_NAMES },  /* annotations */
	{ 0x13430, 0x1343F, CONTROL },			  /* the layout of hieroglyphs */
	{ 0x1BCA0, 0x1BCA3, HIDDEN },			  /* the layout of shorthand */
	{ 0x1D173, 0x1D17A, HIDDEN },			  /* the layout of music */
	{ 0xE0000, 0xE0FFF, HIDDEN | INVISIBLE_IN_NAMES }, /* tags, more selectors */
};

const size_t invisible_range_count = COUNT_OF(invisible_ranges);

unsigned invisible_treatment_of(uint32_t character)
{
	for (size_t i = 0; i < invisible_range_count && character >= invisible_ranges[i].first; i++)
		if (character <= invisible_ranges[i].last)
			return invisible_ranges[i].treatment;
	return 0;
}
