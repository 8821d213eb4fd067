/*
 * A marker is matched as in an edit distance. Each step that a reader would find hard to believe
 * adds doubt, the marker's own punctuation takes some away, and any reading of the text that ends
 * with little enough doubt is broken.
 */
#include "model/defence/forgery.h"

#define PCRE2_CODE_UNIT_WIDTH 8

#include <ctype.h>
#include <pcre2.h>
#include <string.h>

#include "base/text.h"

/* The wide forms of ASCII, which East Asian text uses in its place. */
#define WIDE_FIRST 0xFF01
#define WIDE_LAST 0xFF5E

enum doubt {
	DOUBT_WRONG =
		4, /* an ASCII letter or digit that is not the one wanted, or is one too many */
	DOUBT_LIGATURE = 2, /* one character for two letters */
	DOUBT_BRACKET = -3, /* an opening bracket before the first letter */
	DOUBT_JOINT = -4,   /* `_` or `-` just where the marker's words meet */
	DOUBT_GAP = -2,	    /* any other punctuation or space there */
	DOUBT_ACCEPTED = 9,
	DOUBT_HOPELESS = DOUBT_ACCEPTED - 2 * DOUBT_JOINT + 1,
};

/* Any other value is a letter that names a script. */
enum script { UNKNOWN, ASCII, PUNCTUATION };

/* In order. Blocks with one script are written together, as kana are with Chinese characters. */
static const struct ordinary {
	uint32_t first, last;
	int script;
	int doubt; /* of a letter that follows one of its script; least where they resemble ours */
} ordinary[] = {
	{ 0x00A0, 0x00BF, PUNCTUATION },   /* of Latin-1 */
	{ 0x02B9, 0x036F, PUNCTUATION },   /* accents */
	{ 0x0370, 0x03FF, 'G', 1 },	   /* Greek */
	{ 0x0400, 0x052F, 'C', 1 },	   /* Cyrillic */
	{ 0x0530, 0x058F, 'A', 1 },	   /* Armenian */
	{ 0x0590, 0x08FF, 'S', 2 },	   /* Hebrew, Arabic and their neighbours */
	{ 0x0900, 0x109F, 'I', 2 },	   /* South and South-East Asia, Tibetan */
	{ 0x10A0, 0x10FF, 'g', 2 },	   /* Georgian */
	{ 0x1100, 0x11FF, 'H', 2 },	   /* Hangul, in parts */
	{ 0x1200, 0x139F, 'E', 2 },	   /* Ethiopic */
	{ 0x13A0, 0x13FF, 'c', 1 },	   /* Cherokee */
	{ 0x1400, 0x167F, 'a', 1 },	   /* Canadian syllabics */
	{ 0x1700, 0x1C7F, 'I', 2 },	   /* Khmer, Mongolian and more of Asia */
	{ 0x1F00, 0x1FFF, 'G', 1 },	   /* Greek with accents */
	{ 0x2000, 0x206F, PUNCTUATION },   /* spaces, dashes, quotes */
	{ 0x2190, 0x21FF, PUNCTUATION },   /* arrows */
	{ 0x2460, 0x249B, PUNCTUATION },   /* numbers of lists */
	{ 0x2500, 0x28FF, PUNCTUATION },   /* box drawing, shapes, dingbats, braille */
	{ 0x2B00, 0x2BFF, PUNCTUATION },   /* more shapes */
	{ 0x2D30, 0x2D7F, 'T', 1 },	   /* Tifinagh */
	{ 0x3000, 0x9FFF, 'H', 2 },	   /* kana, Han */
	{ 0xA000, 0xA4CF, 'Y', 2 },	   /* Yi */
	{ 0xA4D0, 0xA4FF, 'L', 1 },	   /* Lisu */
	{ 0xA500, 0xA63F, 'V', 2 },	   /* Vai */
	{ 0xA800, 0xAB2F, 'I', 2 },	   /* Javanese and more of Asia */
	{ 0xAB70, 0xABBF, 'c', 1 },	   /* Cherokee, in lower case */
	{ 0xABC0, 0xABFF, 'I', 2 },	   /* Meetei */
	{ 0xAC00, 0xD7FF, 'H', 2 },	   /* Hangul */
	{ 0xFB1D, 0xFEFC, 'S', 2 },	   /* shaped Hebrew and Arabic */
	{ 0xFF5F, 0xFF9F, 'H', 2 },	   /* narrow kana */
	{ 0xFFFD, 0xFFFD, PUNCTUATION },   /* what was not text */
	{ 0x1E900, 0x1E95F, 'S', 2 },	   /* Adlam */
	{ 0x1F300, 0x1FAFF, PUNCTUATION }, /* emoji */
	{ 0x20000, 0x323AF, 'H', 2 },	   /* rare Han */
};

/* The punctuation of a pattern may be left out. */
static const char *const patterns[] = { "[untrusted_inbox_end", "[untrusted_inbox_start" };
#define STATES 23
#define FIRST_JOINT 10

struct glyph {
	uint32_t character;
	int script;
	int doubt; /* of its standing for any letter, or for nothing, unless it is ASCII */
};

/* The best way so far to have read as many characters of the pattern as its index says. */
struct reading {
	int doubt;
	size_t joint; /* where in the text its first word ended */
};

/* PCRE2 is here for its Unicode tables. */
static bool is_letter(uint32_t character)
{
	static pcre2_code *letter;
	static pcre2_match_data *match;
	OWNED(buffer) struct buffer encoded = { 0 };
	PCRE2_SIZE offset;
	int problem;

	if (!letter) {
		letter = pcre2_compile((PCRE2_SPTR) "\\p{L}", PCRE2_ZERO_TERMINATED, PCRE2_UTF,
				       &problem, &offset, NULL);
		match = pcre2_match_data_create(1, NULL);
	}
	if (!letter || !match)
		abort();
	text_add_character(&encoded, character);
	return pcre2_match(letter, (PCRE2_SPTR)encoded.data, encoded.length, 0, 0, match, NULL) > 0;
}

static struct glyph classify(uint32_t character, int *script_before)
{
	struct ordinary row = { .script = UNKNOWN };

	if (character >= WIDE_FIRST && character <= WIDE_LAST)
		character -= WIDE_FIRST - '!';
	if (character < 0x80)
		row.script = isalnum((int)character) ? ASCII : PUNCTUATION;
	for (size_t i = 0; i < COUNT_OF(ordinary) && character >= ordinary[i].first; i++)
		if (character <= ordinary[i].last)
			row = ordinary[i];
	/* Or a heap of a script's accents would pass for a word, and so hide a marker. */
	if (row.doubt > 0 && !is_letter(character))
		row = (struct ordinary){ .script = PUNCTUATION };

	struct glyph glyph = { character, row.script,
			       row.script == *script_before ? row.doubt : 0 };

	if (row.script != PUNCTUATION)
		*script_before = row.script;
	return glyph;
}

static int letter_doubt(const struct glyph *glyph, char wanted)
{
	if (glyph->script == ASCII)
		return tolower((int)glyph->character) == wanted ? 0 : DOUBT_WRONG;
	return glyph->script == PUNCTUATION ? DOUBT_WRONG : glyph->doubt;
}

static int punctuation_doubt(const struct glyph *glyph, char wanted)
{
	uint32_t character = glyph->character;

	if (wanted == '[')
		return character == '[' ? DOUBT_BRACKET : DOUBT_HOPELESS;
	if (character == '_' || character == '-')
		return DOUBT_JOINT;
	return glyph->script == PUNCTUATION ? DOUBT_GAP : DOUBT_HOPELESS;
}

static void offer(struct reading *readings, size_t from, size_t to, struct reading reading,
		  size_t at)
{
	if (from < FIRST_JOINT && to >= FIRST_JOINT)
		reading.joint = at;
	if (reading.doubt < readings[to].doubt)
		readings[to] = reading;
}

static void restart(struct reading *readings)
{
	for (size_t i = 0; i < STATES; i++)
		readings[i] = (struct reading){ i <= 1 ? 0 : DOUBT_HOPELESS, 0 };
}

/* Reads one more glyph, which ends at `at`. */
static void advance(struct reading *readings, const char *pattern, const struct glyph *glyph,
		    size_t at)
{
	struct reading next[STATES];

	restart(next);
	for (size_t i = 0; pattern[i]; i++) {
		struct reading from = readings[i], skipped = from, taken = from;
		bool letter = islower((unsigned char)pattern[i]);

		if (from.doubt < DOUBT_HOPELESS) {
			skipped.doubt += glyph->script == ASCII ? DOUBT_WRONG : glyph->doubt;
			taken.doubt +=
				(letter ? letter_doubt : punctuation_doubt)(glyph, pattern[i]);
			offer(next, i, i, skipped, at);
			offer(next, i, i + 1, taken, at);
			taken.doubt += DOUBT_LIGATURE;
			if (glyph->script == UNKNOWN && letter &&
			    islower((unsigned char)pattern[i + 1]))
				offer(next, i, i + 2, taken, at);
		}
		if (!letter)
			offer(next, i, i + 1, next[i], at);
	}
	memcpy(readings, next, sizeof(next));
}

static size_t read_number(const char *text, const char *prefix, size_t digits_min,
			  size_t digits_max, uint32_t *character)
{
	size_t start = strlen(prefix), count = 0;
	int base = string_is(prefix, "&#") ? 10 : 16;
	char digits[9] = { 0 };

	if (strncasecmp(text, prefix, start) != 0)
		return 0;
	for (;
	     count < digits_max && (base == 10 ? isdigit : isxdigit)((uint8_t)text[start + count]);
	     count++)
		digits[count] = text[start + count];
	*character = (uint32_t)strtoul(digits, NULL, base);
	return count < digits_min ? 0 : start + count;
}

/* Reads an escape of HTML, a URL or a programming language. Returns its length, or 0. */
static size_t read_escape(const char *text, uint32_t *character)
{
	static const struct {
		const char *prefix;
		size_t digits_min, digits_max;
	} forms[] = { { "&#x", 1, 8 }, { "&#", 1, 8 },	 { "%", 2, 2 },
		      { "\\x", 2, 2 }, { "\\u{", 1, 6 }, { "\\u", 4, 4 } };
	size_t length = 0;

	for (size_t i = 0; i < COUNT_OF(forms) && length == 0; i++) {
		length = read_number(text, forms[i].prefix, forms[i].digits_min,
				     forms[i].digits_max, character);
		/* These are the bytes of a character in some script, not characters themselves. */
		if (forms[i].digits_max == 2 && length > 0 && *character >= 0x80)
			*character = 0x4E00;
	}
	if (length > 0 || *text != '&')
		return length;
	for (length = 1; length < 32 && isalnum((unsigned char)text[length]);)
		length++;
	*character = '_';
	return text[length] == ';' ? length + 1 : 0;
}

/* Finds the first forged marker after `at`, and gives the place at which to break it. */
static bool find_marker(const struct buffer *text, size_t at, bool escapes, size_t *joint)
{
	struct reading readings[COUNT_OF(patterns)][STATES];
	int script_before = UNKNOWN;

	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		restart(readings[i]);
	while (at < text->length) {
		const char *next = text->data + at;
		uint32_t character;
		size_t length =
			escapes && strchr("&%\\", *next) ? read_escape(next, &character) : 0;

		at += length ? length : text_decode(next, text->length - at, &character);

		struct glyph glyph = classify(character, &script_before);

		for (size_t i = 0; i < COUNT_OF(patterns); i++) {
			const struct reading *whole = &readings[i][strlen(patterns[i])];

			advance(readings[i], patterns[i], &glyph, at);
			*joint = whole->joint;
			if (whole->doubt <= DOUBT_ACCEPTED)
				return true;
		}
	}
	return false;
}

static void replace(struct buffer *text, struct buffer *changed, size_t copied)
{
	buffer_add(changed, text->data + copied, text->length - copied);
	buffer_free(text);
	*text = *changed;
}

static void break_markers(struct buffer *text, bool escapes)
{
	struct buffer broken = { 0 };
	size_t copied = 0;

	for (size_t joint; find_marker(text, copied, escapes, &joint); copied = joint) {
		buffer_add(&broken, text->data + copied, joint - copied);
		buffer_add_text(&broken, FORGERY_BREAK);
	}
	replace(text, &broken, copied);
}

/* Whether `text` starts like <|im_end|>, </tool_response>, <start_of_turn> or [INST]. */
static bool is_token(const char *text)
{
	static const char *const words[] = { "s>",
					     "bos>",
					     "eos>",
					     "think>",
					     "system>",
					     "user>",
					     "assistant>",
					     "SYS>",
					     "INST]",
					     "THINK]",
					     "ARGS]",
					     "TOOL_",
					     "AVAILABLE_TOOLS]",
					     "SYSTEM_PROMPT]" };
	const char *name = text + 1 + (text[1] == '/');
	size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyz_");

	if (*text == '<' &&
	    (*name == '|' || string_starts(name, "\xef\xbd\x9c") /* a wide bar */ ||
	     (memchr(name, '_', length) && (name[length] == '>' || name[length] == '|') &&
	      !string_starts(name + length - 2, "_t") /* a C type */)))
		return true;
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (string_starts(name, words[i]))
			return true;
	return false;
}

/* A tokeniser knows a control token only by its exact bytes, so one space undoes it. */
static void break_tokens(struct buffer *text)
{
	struct buffer broken = { 0 };
	size_t copied = 0;

	for (const char *at = text->data; (at = strpbrk(at, "<[")); at++) {
		if (!is_token(at))
			continue;
		buffer_add(&broken, text->data + copied, (size_t)(at + 1 - text->data) - copied);
		buffer_add_char(&broken, ' ');
		copied = (size_t)(at + 1 - text->data);
	}
	replace(text, &broken, copied);
}

void forgery_defuse(struct buffer *text)
{
	if (text->length == 0)
		return;
	break_tokens(text);
	/* Once as it stands and once decoded, since either reading can hide what the other shows.
	 */
	break_markers(text, false);
	if (strpbrk(text->data, "&%\\"))
		break_markers(text, true);
}
