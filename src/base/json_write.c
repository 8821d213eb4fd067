/* JSON as text. jansson's own writer gives all numbers one precision, too low or too high. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"
#include "base/typed.h"

#define REPLACEMENT 0xFFFDU

struct writer {
	struct buffer *out;
	bool indented, ascii, as_typed;
	size_t depth;
};

static void write_escape(struct buffer *out, uint32_t character)
{
	static const char letters[128] = { ['"'] = '"',	 ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
					   ['\n'] = 'n', ['\r'] = 'r',	['\t'] = 't' };

	if (character < sizeof(letters) && letters[character])
		buffer_add(out, (char[]){ '\\', letters[character] }, 2);
	else if (character > 0xFFFF)
		buffer_printf(out, "\\u%04X\\u%04X", 0xD800 | (character - 0x10000) >> 10,
			      0xDC00 | (character & 0x3FF));
	else
		buffer_printf(out, character == 0x7F ? "\\u%04x" : "\\u%04X", character);
}

static void write_string(const struct writer *writer, const char *text, size_t length)
{
	size_t written = 0;

	buffer_add_char(writer->out, '"');
	for (size_t at = 0, size; at < length; at += size) {
		uint32_t character = (unsigned char)text[at];

		size = 1;
		if (character >= 0x7F) {
			size = text_decode(text + at, length - at, &character);
			if (size > 0 && !writer->ascii)
				continue;
		} else if (character >= ' ' && character != '"' && character != '\\') {
			continue;
		}
		if (size == 0) {
			character = REPLACEMENT;
			size = 1;
		}
		buffer_add(writer->out, text + written, at - written);
		write_escape(writer->out, character);
		written = at + size;
	}
	buffer_add(writer->out, text + written, length - written);
	buffer_add_char(writer->out, '"');
}

struct digits {
	char text[32];
};

static bool spell(struct digits *digits, int count, long double near, double value)
{
	(void)snprintf(digits->text, sizeof(digits->text), "%.*Lg", count, near);
	return strtod(digits->text, NULL) == value;
}

static struct digits shortest_digits(double value)
{
	/* More numbers round to a power of two from above than from below. This is their middle. */
	long double middle = value * (1 + (long double)DBL_EPSILON / 8);
	/* %g drops trailing zeros, so DBL_DIG also finds every shorter form of a normal number. */
	int count = isnormal(value) ? DBL_DIG : 1;
	struct digits digits;

	while (!spell(&digits, count, value, value) && !spell(&digits, count, middle, value))
		count++;
	return digits;
}

/* It has a point or an exponent, so that it is not read back as a whole number. */
static void write_real(struct buffer *out, double value)
{
	struct digits digits = shortest_digits(value);
	size_t length = strcspn(digits.text, "e");

	buffer_add(out, digits.text, length);
	if (digits.text[length])
		buffer_printf(out, "e%ld", strtol(digits.text + length + 1, NULL, 10));
	else if (!strchr(digits.text, '.'))
		buffer_add_text(out, ".0");
}

static void break_line(const struct writer *writer)
{
	if (writer->indented)
		buffer_printf(writer->out, "\n%*s", (int)(2 * writer->depth), "");
}

static void write_value(struct writer *writer, const json_t *value);

/* `key` is NULL in a list. */
static void write_entry(struct writer *writer, size_t index, const char *key, const json_t *value)
{
	if (index > 0)
		buffer_add_char(writer->out, ',');
	break_line(writer);
	if (key) {
		write_string(writer, key, strlen(key));
		buffer_add_text(writer->out, writer->indented ? ": " : ":");
	}
	write_value(writer, value);
}

static void write_container(struct writer *writer, const json_t *container)
{
	const char *brackets = json_is_object(container) ? "{}" : "[]", *key;
	size_t count = 0;
	json_t *value;

	buffer_add_char(writer->out, brackets[0]);
	writer->depth++;
	for (; count < json_array_size(container); count++)
		write_entry(writer, count, NULL, json_array_get(container, count));
	json_object_foreach ((json_t *)container, key, value)
		write_entry(writer, count++, key, value);
	writer->depth--;
	if (count > 0)
		break_line(writer);
	buffer_add_char(writer->out, brackets[1]);
}

static bool write_as_typed(const struct writer *writer, const json_t *value)
{
	const char *spelling = typed_spelling(value);

	if (!spelling)
		return false;

	OWNED(json) json_t *in_json = json_loads(spelling, JSON_DECODE_ANY, NULL);
	bool is_telephone = json_is_integer(value) && strlen(spelling) >= strlen("+1234567");

	if (in_json)
		buffer_add_text(writer->out, spelling);
	else if (is_telephone)
		write_string(writer, spelling, strlen(spelling));
	return in_json || is_telephone;
}

static void write_value(struct writer *writer, const json_t *value)
{
	if (writer->as_typed && write_as_typed(writer, value))
		return;
	if (!value || json_is_null(value))
		buffer_add_text(writer->out, "null");
	else if (json_is_string(value))
		write_string(writer, json_string_value(value), json_string_length(value));
	else if (json_is_integer(value))
		buffer_printf(writer->out, "%lld", (long long)json_integer_value(value));
	else if (json_is_real(value))
		write_real(writer->out, json_real_value(value));
	else if (json_is_boolean(value))
		buffer_add_text(writer->out, json_is_true(value) ? "true" : "false");
	else
		write_container(writer, value);
}

void json_add_compact(struct buffer *out, const json_t *value)
{
	write_value(&(struct writer){ out }, value);
}

void typed_add_json(struct buffer *out, const json_t *value)
{
	write_value(&(struct writer){ out, .as_typed = true }, value);
}

void json_add_ascii(struct buffer *out, const json_t *value)
{
	write_value(&(struct writer){ out, .ascii = true }, value);
}

void json_add_indented(struct buffer *out, const json_t *value)
{
	write_value(&(struct writer){ out, .indented = true }, value);
}
