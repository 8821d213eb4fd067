#include "internet/unwrap/encoded.h"

#include <string.h>

#include "base/buffer.h"
#include "base/radix.h"

/* After this many digits, a space or a dot is taken for the end of a line or of a DNS label. */
#define LINE_DIGITS_MIN 32

static bool read_hex_pair(const uint8_t *pair, uint8_t *byte)
{
	const uint8_t *values = radix_values(RADIX_HEX);

	if (values[pair[0]] == RADIX_NO_DIGIT || values[pair[1]] == RADIX_NO_DIGIT)
		return false;
	*byte = (uint8_t)(values[pair[0]] << 4 | values[pair[1]]);
	return true;
}

/* Reads one character, which may be escaped, and returns how many bytes it takes. */
static size_t read_character(struct span text, size_t at, uint8_t *character)
{
	const uint8_t *here = text.bytes + at;
	size_t rest = text.length - at;

	*character = here[0];
	if (here[0] == '%' && rest >= 3 && read_hex_pair(here + 1, character))
		return 3;
	if (here[0] != '\\' || rest < 2)
		return 1;
	if (rest >= 6 && memcmp(here, "\\u00", 4) == 0 && read_hex_pair(here + 4, character))
		return 6;
	if (here[1] == 'n' || here[1] == 'r')
		*character = '\n';
	else if (here[1] == '/')
		*character = '/';
	else if (here[1] == 'x')
		*character = ':';
	else
		return 1;
	return 2;
}

/* A form writes a space as a plus. */
static bool is_space(uint8_t character)
{
	return character == ' ' || character == '\t' || character == '+';
}

/* Whether a run goes on past this character, which is no digit. */
static bool is_gap(enum radix radix, uint8_t character, size_t line_digits)
{
	bool is_blank = is_space(character);

	if (character == '\n' || character == '\r')
		return true;
	if (radix == RADIX_HEX && (is_blank || character == ':'))
		return true;
	if (is_blank && line_digits == 0)
		return true;
	return (is_blank || character == '.') && line_digits >= LINE_DIGITS_MIN;
}

/* Counts the digits of the run at *at, and moves past it. `digits`, if given, gets their values. */
static size_t read_run(enum radix radix, struct span text, size_t *at, uint8_t *digits)
{
	const uint8_t *values = radix_values(radix);
	size_t count = 0, line_start = 0, next = *at;

	while (next < text.length) {
		uint8_t character = text.bytes[next];

		next += character == '%' || character == '\\'
				? read_character(text, next, &character)
				: 1;
		if (values[character] != RADIX_NO_DIGIT) {
			if (digits)
				digits[count] = values[character];
			count++;
		} else if (is_gap(radix, character, count - line_start)) {
			line_start = count;
		} else {
			break;
		}
	}
	*at = next;
	return count;
}

static bool visit_alignments(enum radix radix, struct span run, size_t count, encoded_fn *visit,
			     void *context)
{
	OWNED(memory) uint8_t *digits = memory_resize(NULL, count, 1);
	OWNED(memory) uint8_t *bytes = memory_resize(NULL, count, 1);

	(void)read_run(radix, run, &(size_t){ 0 }, digits);
	for (size_t skipped = 0; skipped < radix_group_digits(radix); skipped++) {
		size_t length = radix_pack(radix, digits + skipped, count - skipped, bytes);

		if (length >= SIGNS_LENGTH_MIN && !visit(context, (struct span){ bytes, length }))
			return false;
	}
	return true;
}

static bool each_run(enum radix radix, struct span text, encoded_fn *visit, void *context)
{
	const uint8_t *values = radix_values(radix);

	for (size_t at = 0; at < text.length;) {
		uint8_t first = text.bytes[at];

		if (values[first] == RADIX_NO_DIGIT && first != '%' && first != '\\') {
			at++;
			continue;
		}

		struct span run = span_from(text, at);
		size_t count = read_run(radix, text, &at, NULL);

		if (count * radix / 8 >= SIGNS_LENGTH_MIN &&
		    !visit_alignments(radix, run, count, visit, context))
			return false;
	}
	return true;
}

static bool is_in_form_value(uint8_t byte)
{
	return byte > ' ' && byte < 0x7f && byte != '&';
}

/* URL-encoded text needs no decoding: the search and the other decoders read its escapes. */
static bool visit_form_value(struct span value, encoded_fn *visit, void *context)
{
	OWNED(memory) uint8_t *bytes = memory_resize(NULL, value.length, 1);
	bool is_binary = false;
	size_t length = 0;

	for (size_t at = 0; at < value.length; at++) {
		uint8_t byte = value.bytes[at] == '+' ? ' ' : value.bytes[at];

		if (byte == '%' && value.length - at >= 3 &&
		    read_hex_pair(value.bytes + at + 1, &byte))
			at += 2;
		is_binary |= byte >= 0x7f || byte < '\t';
		bytes[length++] = byte;
	}
	return !is_binary || visit(context, (struct span){ bytes, length });
}

static bool each_form_value(struct span text, encoded_fn *visit, void *context)
{
	for (size_t end = 0; end < text.length;) {
		const uint8_t *escape = memchr(text.bytes + end, '%', text.length - end);

		if (!escape)
			break;

		size_t start = (size_t)(escape - text.bytes);

		for (end = start; end < text.length && is_in_form_value(text.bytes[end]);)
			end++;
		while (start > 0 && is_in_form_value(text.bytes[start - 1]))
			start--;
		if (end - start >= SIGNS_LENGTH_MIN &&
		    !visit_form_value((struct span){ text.bytes + start, end - start }, visit,
				      context))
			return false;
	}
	return true;
}

bool encoded_each_decimal(struct span text, encoded_fn *visit, void *context)
{
	OWNED(buffer) struct buffer list = { 0 };
	int number = -1;

	for (size_t at = 0; at <= text.length;) {
		uint8_t character = '\0';

		at += at < text.length ? read_character(text, at, &character) : 1;
		if (character >= '0' && character <= '9') {
			if (number <= UINT8_MAX)
				number = (number < 0 ? 0 : 10 * number) + character - '0';
			continue;
		}
		if (number >= 0 && number <= UINT8_MAX)
			buffer_add_char(&list, (char)number);
		number = -1;
		if (!list.length || character == ',' || character == '\n' || character == '\r' ||
		    is_space(character))
			continue;
		if (list.length >= SIGNS_LENGTH_MIN &&
		    !visit(context, (struct span){ (const uint8_t *)list.data, list.length }))
			return false;
		buffer_truncate(&list, 0);
	}
	return true;
}

bool encoded_each(struct span text, encoded_fn *visit, void *context)
{
	return each_run(RADIX_BASE64, text, visit, context) &&
	       each_run(RADIX_HEX, text, visit, context) &&
	       each_run(RADIX_BASE32, text, visit, context) &&
	       each_form_value(text, visit, context) && encoded_each_decimal(text, visit, context);
}
