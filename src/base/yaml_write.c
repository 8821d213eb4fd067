#include "base/yaml_write.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

/* YAML takes some of these for the end of a line, and refuses others. */
static bool needs_escape(uint32_t character)
{
	return character < ' ' || (character >= 0x7F && character <= 0x9F) || character == 0x2028 ||
	       character == 0x2029 || character == 0xFFFE || character == 0xFFFF ||
	       text_is_invisible(character);
}

static bool can_be_plain(const char *text)
{
	static const char *const words[] = { "true", "false", "null", "yes", "no", "on", "off" };

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (strcasecmp(text, words[i]) == 0)
			return false;
	return (isalnum((unsigned char)text[0]) || text[0] == '/') && !string_ends(text, " ") &&
	       !text[strspn(text, LETTERS_AND_DIGITS " _-./=+@")] &&
	       text[strspn(text, "0123456789.eE+-")];
}

static bool can_be_block(const char *text)
{
	size_t length = strlen(text);
	uint32_t character;

	for (size_t at = 0, size; at < length; at += size) {
		size = text_decode(text + at, length - at, &character);
		if (!size || (character != '\n' && character != '\t' && needs_escape(character)))
			return false;
	}
	return strchr(text, '\n') && !isspace((unsigned char)text[0]) && !string_ends(text, "\n\n");
}

static void add_quoted(struct buffer *out, const char *text)
{
	size_t length = strlen(text);
	uint32_t character;

	buffer_add_char(out, '"');
	for (size_t at = 0, size;
	     at < length && (size = text_decode(text + at, length - at, &character)); at += size) {
		if (character == '\n')
			buffer_add_text(out, "\\n");
		else if (needs_escape(character))
			buffer_printf(out, "\\U%08x", character);
		else
			buffer_printf(out, "%s%.*s",
				      character == '"' || character == '\\' ? "\\" : "", (int)size,
				      text + at);
	}
	buffer_add_char(out, '"');
}

static void add_line_of_text(struct buffer *out, const char *text)
{
	if (can_be_plain(text))
		buffer_add_text(out, text);
	else
		add_quoted(out, text);
}

static void add_block(struct buffer *out, const char *text, int indent)
{
	buffer_add_text(out, string_ends(text, "\n") ? "|" : "|-");
	while (*text) {
		size_t length = strcspn(text, "\n");

		buffer_printf(out, "\n%*s%.*s", length ? indent : 0, "", (int)length, text);
		text += length + (text[length] == '\n');
	}
}

static bool has_lines(const json_t *value)
{
	return json_object_size(value) || json_array_size(value);
}

/* Its first line is already indented, and its last is left open. */
static void add_value(struct buffer *out, json_t *value, int indent)
{
	const char *text = json_string_value(value), *name;
	size_t count = 0;
	json_t *inner;

	if (text && can_be_block(text))
		add_block(out, text, indent);
	else if (text)
		add_line_of_text(out, text);
	else if (!has_lines(value))
		json_add_compact(out, value);
	for (size_t i = 0; (inner = json_array_get(value, i)); i++) {
		if (i > 0)
			buffer_printf(out, "\n%*s", indent, "");
		buffer_add_text(out, "- ");
		add_value(out, inner, indent + 2);
	}
	json_object_foreach (value, name, inner) {
		if (count++ > 0)
			buffer_printf(out, "\n%*s", indent, "");
		add_line_of_text(out, name);
		buffer_printf(out, ":%s%*s", has_lines(inner) ? "\n" : "",
			      has_lines(inner) ? indent + 2 : 1, "");
		add_value(out, inner, indent + 2);
	}
}

void yaml_add(struct buffer *out, json_t *mapping)
{
	add_value(out, mapping, 0);
	buffer_add_char(out, '\n');
}
