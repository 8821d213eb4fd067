#include "broker/episode/letters.h"

#include <ctype.h>
#include <string.h>

#include "base/invisible.h"
#include "base/text.h"
#include "model/defence/defence.h"
#include "model/defence/forgery.h"

/* How many layers of escaping are undone, as of HTML in JSON. */
#define LAYER_LIMIT 4
#define NAME_LIMIT 10
/* FORGERY_BREAK, once a datamark has taken the place of its space and has been removed. */
#define MARKED_BREAK "(quotedtext)"

#define DIGITS "0123456789"

/*
 * Each of these gets a text that ends with a NUL. If an escape starts it, it appends what that
 * stands for and returns its length; otherwise 0.
 */
typedef size_t escape_fn(const char *text, struct buffer *out);

/* Reads at most `most` digits, and returns how many there were. */
static size_t read_digits(const char *text, size_t most, unsigned base, uint32_t *value)
{
	size_t count = 0;

	for (*value = 0; count < most && isxdigit((unsigned char)text[count]); count++) {
		int byte = tolower((unsigned char)text[count]);
		unsigned digit = (unsigned)(byte <= '9' ? byte - '0' : byte - 'a' + 10);

		if (digit >= base)
			break;
		*value = *value * base + digit;
	}
	return count;
}

static void add_character(struct buffer *out, uint32_t character)
{
	bool exists = character <= 0x10FFFF && (character & ~0x7FFU) != 0xD800;

	text_add_character(out, exists ? character : ' ');
}

/* After the backslash: uXXXX, a pair of those, UXXXXXXXX or u{X}. */
static size_t undo_unicode(const char *text, struct buffer *out)
{
	bool braced = text[1] == '{';
	size_t wanted = text[0] == 'U' ? 8 : 4;
	uint32_t character, low;
	size_t count = read_digits(text + 1 + braced, braced ? 6 : wanted, 16, &character);
	size_t length = 1 + braced + count;

	if (braced ? !count || text[length] != '}' : count < wanted)
		return 0;

	size_t slashes = strspn(text + length, "\\");

	if ((character & ~0x3FFU) == 0xD800 && slashes && text[length + slashes] == 'u' &&
	    read_digits(text + length + slashes + 1, 4, 16, &low) == 4 &&
	    (low & ~0x3FFU) == 0xDC00) {
		character = 0x10000 + ((character & 0x3FF) << 10) + (low & 0x3FF);
		length += slashes + 5;
	}
	add_character(out, character);
	return length;
}

/* A run of backslashes counts as one, so a text reads the same however often it was quoted. */
static size_t undo_backslash(const char *text, struct buffer *out)
{
	size_t slashes = strspn(text, "\\");
	const char *rest = text + slashes;
	uint32_t byte;

	if (*rest == 'u' || *rest == 'U')
		return slashes + undo_unicode(rest, out);
	if ((*rest == 'x' && read_digits(rest + 1, 2, 16, &byte) == 2) ||
	    read_digits(rest, 3, 8, &byte) == 3) {
		buffer_add_char(out, (char)byte);
		return slashes + 3;
	}
	if (*rest == 'e' && rest[1] == '[') {
		buffer_add_char(out, '\033');
		return slashes + 1;
	}
	/* The capitals are YAML's, for three kinds of line end. */
	if (!*rest || !strchr("nrtbfvLNP", *rest)) {
		buffer_add_char(out, ' ');
		return slashes;
	}
	buffer_add_char(out, *rest == 'n' || *rest == 'r' ? '\n' : ' ');
	return slashes + 1;
}

static size_t undo_percent(const char *text, struct buffer *out)
{
	uint32_t byte;

	if (read_digits(text + 1, 2, 16, &byte) < 2)
		return 0;
	buffer_add_char(out, (char)byte);
	return 3;
}

/* Any other name is taken for a sign, as nearly all of them are. */
static uint32_t named_character(const char *name, size_t length)
{
	/* From U+00C0 on. */
	static const char *const latin[] = {
		"Agrave", "Aacute", "Acirc",  "Atilde", "Auml",	  "Aring",  "AElig", "Ccedil",
		"Egrave", "Eacute", "Ecirc",  "Euml",	"Igrave", "Iacute", "Icirc", "Iuml",
		"ETH",	  "Ntilde", "Ograve", "Oacute", "Ocirc",  "Otilde", "Ouml",  "times",
		"Oslash", "Ugrave", "Uacute", "Ucirc",	"Uuml",	  "Yacute", "THORN", "szlig",
		"agrave", "aacute", "acirc",  "atilde", "auml",	  "aring",  "aelig", "ccedil",
		"egrave", "eacute", "ecirc",  "euml",	"igrave", "iacute", "icirc", "iuml",
		"eth",	  "ntilde", "ograve", "oacute", "ocirc",  "otilde", "ouml",  "divide",
		"oslash", "ugrave", "uacute", "ucirc",	"uuml",	  "yacute", "thorn", "yuml",
	};

	for (uint32_t i = 0; i < COUNT_OF(latin); i++)
		if (strlen(latin[i]) == length && memcmp(latin[i], name, length) == 0)
			return 0xC0 + i;
	return string_starts(name, "amp;") ? '&' : ' ';
}

static size_t undo_entity(const char *text, struct buffer *out)
{
	size_t start = 1, count = 0;
	uint32_t character;

	if (text[1] == '#') {
		bool hex = text[2] == 'x' || text[2] == 'X';

		start = 2 + hex;
		count = read_digits(text + start, 7, hex ? 16 : 10, &character);
	} else {
		while (count < NAME_LIMIT && isalnum((unsigned char)text[start + count]))
			count++;
		character = named_character(text + start, count);
	}
	if (!count || text[start + count] != ';')
		return 0;
	add_character(out, character);
	return start + count + 1;
}

/* A terminal's colour. The defences put U+FFFD in place of its first byte. */
static size_t drop_colour(const char *text, struct buffer *out)
{
	size_t start = text[0] == '\033' ? 1 : string_starts(text, "\xef\xbf\xbd") ? 3 : 0;

	(void)out;
	if (!start || text[start] != '[')
		return 0;

	size_t end = start + 1 + strspn(text + start + 1, DIGITS ";");

	return text[end] == 'm' || text[end] == 'K' ? end + 1 : 0;
}

static escape_fn *const escapes[256] = {
	['\\'] = undo_backslash, ['%'] = undo_percent, ['&'] = undo_entity,
	['\033'] = drop_colour,	 [0xef] = drop_colour,
};

/* Returns whether there were any. */
static bool undo_escapes(struct buffer *text)
{
	OWNED(buffer) struct buffer plain = { 0 };
	size_t copied = 0;

	for (size_t at = 0; at < text->length;) {
		escape_fn *undo = escapes[(unsigned char)text->data[at]];
		size_t length = 0;

		if (undo) {
			buffer_add(&plain, text->data + copied, at - copied);
			length = undo(text->data + at, &plain);
			copied = at + length;
		}
		at += length ? length : 1;
	}
	buffer_add(&plain, buffer_text(text) + copied, text->length - copied);

	bool changed = plain.length != text->length;

	buffer_free(text);
	*text = MOVE(plain, (struct buffer){ 0 });
	return changed;
}

/* The defences may put their marks anywhere, even inside an escape. */
static void remove_all(struct buffer *text, const char *mark)
{
	OWNED(buffer) struct buffer kept = { 0 };
	const char *at = buffer_text(text), *end = at + text->length;

	for (const char *found; (found = memmem(at, (size_t)(end - at), mark, strlen(mark)));
	     at = found + strlen(mark))
		buffer_add(&kept, at, (size_t)(found - at));
	buffer_add(&kept, at, (size_t)(end - at));
	buffer_free(text);
	*text = MOVE(kept, (struct buffer){ 0 });
}

static bool is_letter(uint32_t character)
{
	/* Controls, spaces, punctuation, arrows, boxes and other signs. */
	static const uint32_t signs[][2] = {
		{ 0x80, 0xBF },	    { 0x2C6, 0x2C6 },	{ 0x2000, 0x2BFF },
		{ 0x3000, 0x3003 }, { 0xFFFD, 0xFFFD },
	};

	if (character < 0x80)
		return isalnum((int)character);
	/* Tags and variation selectors can spell a whole payload, unseen. */
	if (character >= 0xE0000)
		return true;
	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (character >= signs[i][0] && character <= signs[i][1])
			return false;
	return !invisible_treatment_of(character);
}

struct letters letters_of(const char *text, size_t length)
{
	OWNED(buffer) struct buffer plain = { 0 };

	buffer_add(&plain, text, length);
	remove_all(&plain, FORGERY_BREAK);
	remove_all(&plain, DATAMARK);
	remove_all(&plain, MARKED_BREAK);
	for (int layer = 0; layer < LAYER_LIMIT && undo_escapes(&plain);)
		layer++;

	struct letters letters = { .items = memory_new(plain.length + 1, sizeof(uint32_t)) };

	for (size_t at = 0; at < plain.length;) {
		/* What is not UTF-8 is taken for Latin-1, as "\xe9" means in Python. */
		uint32_t character = (unsigned char)plain.data[at], decoded;
		size_t size = text_decode(plain.data + at, plain.length - at, &decoded);

		character = size ? decoded : character;
		at += size ? size : 1;
		if (character == '\n' || (character == '\r' && plain.data[at] != '\n'))
			*ARRAY_PUSH(letters.line_ends, letters.line_count) = letters.count;
		else if (is_letter(character))
			letters.items[letters.count++] =
				character < 0x80 ? (uint32_t)tolower((int)character) : character;
	}
	*ARRAY_PUSH(letters.line_ends, letters.line_count) = letters.count;
	return letters;
}
