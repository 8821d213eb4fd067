#include "base/text.h"

#include <ctype.h>
#include <nettle/base64.h>
#include <string.h>

#include "base/invisible.h"

#define REPLACEMENT 0xFFFDU

size_t text_decode(const char *text, size_t length, uint32_t *character)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;

	if (length == 0)
		return 0;
	if (bytes[0] < 0x80) {
		*character = bytes[0];
		return 1;
	}
	size_t size = bytes[0] >= 0xF0 ? 4 : bytes[0] >= 0xE0 ? 3 : 2;
	if (bytes[0] < 0xC2 || bytes[0] > 0xF4 || size > length)
		return 0;
	uint32_t value = bytes[0] & (0x7FU >> size);
	for (size_t i = 1; i < size; i++) {
		if ((bytes[i] & 0xC0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3FU);
	}
	if (value < smallest[size] || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF))
		return 0;
	*character = value;
	return size;
}

void text_add_character(struct buffer *out, uint32_t character)
{
	static const unsigned lead[] = { 0, 0, 0xC0, 0xE0, 0xF0 };

	if (character > 0x10FFFF || (character >= 0xD800 && character <= 0xDFFF))
		character = REPLACEMENT;
	size_t size = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
	char *bytes = buffer_reserve(out, size);

	for (size_t i = size - 1; i > 0; i--, character >>= 6)
		bytes[i] = (char)(0x80 | (character & 0x3F));
	bytes[0] = (char)(lead[size] | character);
	buffer_commit(out, size);
}

static size_t clean_prefix(const char *text, size_t length)
{
	size_t at = 0;

	while (at < length && text[at] != '\0') {
		uint32_t character;
		size_t size = (unsigned char)text[at] < 0x80
				      ? 1
				      : text_decode(text + at, length - at, &character);

		if (size == 0)
			break;
		at += size;
	}
	return at;
}

bool text_is_clean(const char *text, size_t length)
{
	return clean_prefix(text, length) == length;
}

void text_add_readable(struct buffer *out, const char *text, size_t length)
{
	for (size_t at = 0; at < length;) {
		size_t clean = clean_prefix(text + at, length - at);

		buffer_add(out, text + at, clean);
		at += clean;
		if (at < length) {
			text_add_character(out, REPLACEMENT);
			at++;
		}
	}
}

bool text_is_invisible(uint32_t character)
{
	return invisible_treatment_of(character) & INVISIBLE_ESCAPED;
}

void text_add_printable(struct buffer *out, const char *text, size_t length, enum text_lines lines)
{
	for (size_t at = 0; at < length;) {
		uint32_t character = 0;
		size_t size = text_decode(text + at, length - at, &character);
		bool layout = character == '\n' || character == '\t';

		if (size > 0 && (layout ? lines == TEXT_KEEP_LINES : !text_is_invisible(character)))
			buffer_add(out, text + at, size);
		else if (layout)
			buffer_add_text(out, character == '\n' ? "\\n" : "\\t");
		else if (size <= 1)
			buffer_printf(out, "\\x%02x", (unsigned char)text[at]);
		else
			buffer_printf(out, character > 0xFFFF ? "\\U%08x" : "\\u%04x", character);
		at += size ? size : 1;
	}
}

size_t text_prefix_bytes(const char *text, size_t length, size_t max_bytes)
{
	if (length <= max_bytes)
		return length;
	for (size_t back = 1; back <= 3 && back <= max_bytes; back++) {
		size_t start = max_bytes - back;
		uint32_t character;

		if (text_decode(text + start, length - start, &character) > back)
			return start;
	}
	return max_bytes;
}

size_t text_whole_characters(const char *text, size_t length)
{
	const size_t longest_character = 4;
	uint32_t character;

	for (size_t back = 1; back < longest_character && back <= length; back++)
		if ((uint8_t)text[length - back] >= 0xc0 &&
		    !text_decode(text + length - back, back, &character))
			return length - back;
	return length;
}

size_t text_prefix_characters(const char *text, size_t length, size_t max_characters)
{
	size_t at = 0;

	for (; at < length && max_characters > 0; max_characters--) {
		uint32_t character;
		size_t size = text_decode(text + at, length - at, &character);

		at += size ? size : 1;
	}
	return at;
}

static uint32_t utf16_unit(const char *bytes, bool big_endian)
{
	return (uint32_t)(unsigned char)bytes[!big_endian] << 8 | (unsigned char)bytes[big_endian];
}

static void convert_utf16(struct buffer *text, bool big_endian)
{
	struct buffer out = { 0 };

	for (size_t at = 2; at + 2 <= text->length; at += 2) {
		uint32_t unit = utf16_unit(text->data + at, big_endian);
		uint32_t next =
			at + 4 <= text->length ? utf16_unit(text->data + at + 2, big_endian) : 0;

		if ((unit & 0xFC00) == 0xD800 && (next & 0xFC00) == 0xDC00) {
			unit = 0x10000 + ((unit & 0x3FF) << 10) + (next & 0x3FF);
			at += 2;
		}
		text_add_character(&out, unit);
	}
	buffer_free(text);
	*text = out;
}

void text_normalise_file(struct buffer *text)
{
	const char *start = buffer_text(text);
	size_t kept = 0;

	if (string_starts(start, "\xEF\xBB\xBF"))
		buffer_consume(text, 3);
	else if (string_starts(start, "\xFF\xFE") || string_starts(start, "\xFE\xFF"))
		convert_utf16(text, start[0] == '\xFE');
	for (size_t at = 0; at < text->length; at++) {
		if (text->data[at] != '\r')
			text->data[kept++] = text->data[at];
		else if (text->data[at + 1] != '\n')
			text->data[kept++] = '\n';
	}
	buffer_truncate(text, kept);
}

size_t text_distance(const char *a, const char *b)
{
	size_t row[64];
	size_t rows = strnlen(a, COUNT_OF(row) - 1), columns = strnlen(b, COUNT_OF(row) - 1);

	for (size_t j = 0; j < COUNT_OF(row); j++)
		row[j] = j;
	for (size_t i = 1; i <= rows; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= columns; j++) {
			bool same = tolower((unsigned char)a[i - 1]) ==
				    tolower((unsigned char)b[j - 1]);
			size_t gap = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
			size_t swap = diagonal + !same;

			diagonal = row[j];
			row[j] = gap < swap ? gap : swap;
		}
	}
	return row[columns];
}

static const char hex_digits[] = "0123456789abcdef";

void text_add_hex(struct buffer *out, const void *bytes, size_t length)
{
	char *hex = buffer_reserve(out, length * 2);

	for (size_t i = 0; i < length; i++) {
		hex[2 * i] = hex_digits[((const unsigned char *)bytes)[i] >> 4];
		hex[2 * i + 1] = hex_digits[((const unsigned char *)bytes)[i] & 15];
	}
	buffer_commit(out, length * 2);
}

bool text_parse_hex(const char *hex, size_t hex_length, void *bytes, size_t length)
{
	if (hex_length != length * 2)
		return false;
	for (size_t i = 0; i < length; i++) {
		const char *high = hex[2 * i] ? strchr(hex_digits, hex[2 * i]) : NULL;
		const char *low = hex[2 * i + 1] ? strchr(hex_digits, hex[2 * i + 1]) : NULL;

		if (!high || !low)
			return false;
		((unsigned char *)bytes)[i] =
			(unsigned char)((high - hex_digits) << 4 | (low - hex_digits));
	}
	return true;
}

void text_add_base64(struct buffer *out, const void *bytes, size_t length)
{
	size_t size = BASE64_ENCODE_RAW_LENGTH(length);
	char *room = buffer_reserve(out, size);

	if (length)
		base64_encode_raw(room, length, bytes);
	buffer_commit(out, size);
}

bool text_parse_base64(const char *text, size_t length, struct buffer *out)
{
	struct base64_decode_ctx decoder;
	size_t size = BASE64_DECODE_LENGTH(length);
	char *room = buffer_reserve(out, size);

	base64_decode_init(&decoder);
	/* Nettle skips white space, which the comparison of lengths then refuses. */
	bool ok = base64_decode_update(&decoder, &size, (uint8_t *)room, length, text) &&
		  base64_decode_final(&decoder) && BASE64_ENCODE_RAW_LENGTH(size) == length;
	buffer_commit(out, ok ? size : 0);
	return ok;
}
