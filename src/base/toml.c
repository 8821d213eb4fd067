#include "base/toml.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define BARE_KEY "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

/* How a table or a list came to be, which decides what may still be added to it. */
enum origin {
	ORIGIN_VALUE,	/* written out whole after "=", as is every scalar */
	ORIGIN_IMPLIED, /* by a longer header */
	ORIGIN_HEADER,
	ORIGIN_DOTTED,
};

struct reader {
	const char *at;
	const char *fault;
	json_t *origins; /* by the address of the value */
	size_t depth;
};

static bool fail(struct reader *reader, const char *fault)
{
	reader->fault = fault;
	return false;
}

struct address {
	char text[24];
};

static struct address address_of(const json_t *value)
{
	struct address address;

	(void)snprintf(address.text, sizeof(address.text), "%p", (const void *)value);
	return address;
}

static enum origin origin_of(const struct reader *reader, const json_t *value)
{
	return (enum origin)json_get_integer(reader->origins, address_of(value).text, ORIGIN_VALUE);
}

static json_t *mark(struct reader *reader, json_t *value, enum origin origin)
{
	json_set_integer(reader->origins, address_of(value).text, origin);
	return value;
}

static bool take(struct reader *reader, const char *text)
{
	bool is_there = string_starts(reader->at, text);

	reader->at += is_there ? strlen(text) : 0;
	return is_there;
}

static void skip_spaces(struct reader *reader)
{
	reader->at += strspn(reader->at, " \t");
}

static void skip_comment(struct reader *reader)
{
	skip_spaces(reader);
	if (*reader->at == '#')
		reader->at += strcspn(reader->at, "\n");
}

static void skip_blank_lines(struct reader *reader)
{
	do
		skip_comment(reader);
	while (take(reader, "\n"));
}

static bool read_escape(struct reader *reader, bool is_long, struct buffer *out)
{
	static const char names[] = "btnfr\"\\", meanings[] = "\b\t\n\f\r\"\\";
	char name = *reader->at;
	size_t digits = name == 'u' ? 4 : name == 'U' ? 8 : 0;

	if (is_long && reader->at[strspn(reader->at, " \t")] == '\n') {
		reader->at += strspn(reader->at, " \t\n");
		return true;
	}
	if (name && strchr(names, name)) {
		buffer_add_char(out, meanings[strchr(names, *reader->at++) - names]);
		return true;
	}
	if (!digits || strspn(reader->at + 1, "0123456789abcdefABCDEF") < digits)
		return fail(reader, "a backslash starts no escape");

	OWNED(str) char *hex = string_copy_bytes(reader->at + 1, digits);
	unsigned long character = strtoul(hex, NULL, 16);

	if (character == 0 || character > 0x10FFFF || (character >= 0xD800 && character <= 0xDFFF))
		return fail(reader, "an escape is NUL, or no character");
	text_add_character(out, (uint32_t)character);
	reader->at += 1 + digits;
	return true;
}

/* At its first quote. A key cannot be a text of several lines. */
static bool read_text(struct reader *reader, bool may_be_long, struct buffer *out)
{
	const char quote[] = { *reader->at, '\0' };
	bool is_long = may_be_long && strspn(reader->at, quote) >= 3;

	reader->at += is_long ? 3 : 1;
	if (is_long)
		(void)take(reader, "\n");
	for (;;) {
		char next = *reader->at;

		if (next == quote[0] && (!is_long || strspn(reader->at, quote) >= 3))
			break;
		if (!next || (next == '\n' && !is_long))
			return fail(reader, "a text has no closing quote");
		reader->at++;
		if (next != '\\' || quote[0] == '\'')
			buffer_add_char(out, next);
		else if (!read_escape(reader, is_long, out))
			return false;
	}
	reader->at += is_long ? 3 : 1;
	for (int extra = 0; is_long && extra < 2 && take(reader, quote); extra++)
		buffer_add_text(out, quote);
	return true;
}

static bool read_key(struct reader *reader, struct names *parts)
{
	do {
		OWNED(buffer) struct buffer part = { 0 };

		skip_spaces(reader);

		size_t bare = strspn(reader->at, BARE_KEY);

		buffer_add(&part, reader->at, bare);
		reader->at += bare;
		if (!bare && *reader->at != '"' && *reader->at != '\'')
			return fail(reader, "expected a key");
		if (!bare && !read_text(reader, false, &part))
			return false;
		names_add(parts, buffer_take(&part));
		skip_spaces(reader);
		if (reader->depth + parts->count > JSON_DEPTH_LIMIT)
			return fail(reader, "it is nested more than 64 deep");
	} while (take(reader, "."));
	return true;
}

static bool read_value(struct reader *reader, json_t **value);

static bool read_pair(struct reader *reader, json_t *table)
{
	OWNED(names) struct names key = { 0 };
	json_t *value = NULL;

	if (!read_key(reader, &key))
		return false;
	for (size_t i = 0; i + 1 < key.count; i++) {
		json_t *inner = json_object_get(table, key.items[i]);

		if (!inner) {
			inner = json_object();
			json_put(table, key.items[i], inner);
		} else if (origin_of(reader, inner) != ORIGIN_DOTTED &&
			   origin_of(reader, inner) != ORIGIN_IMPLIED) {
			return fail(reader, "a key adds to what is already defined");
		}
		table = mark(reader, inner, ORIGIN_DOTTED);
	}
	if (json_object_get(table, key.items[key.count - 1]))
		return fail(reader, "a key is given twice");
	if (!take(reader, "="))
		return fail(reader, "expected '=' after a key");
	skip_spaces(reader);
	reader->depth += key.count;

	bool ok = read_value(reader, &value);

	reader->depth -= key.count;
	json_put(table, key.items[key.count - 1], value);
	return ok;
}

static bool read_list(struct reader *reader, json_t *list)
{
	bool ok = ++reader->depth <= JSON_DEPTH_LIMIT ||
		  fail(reader, "it is nested more than 64 deep");

	for (skip_blank_lines(reader); ok && !take(reader, "]"); skip_blank_lines(reader)) {
		json_t *item = NULL;

		ok = read_value(reader, &item);
		json_push(list, item);
		if (ok)
			skip_blank_lines(reader);
		ok = ok && (take(reader, ",") || *reader->at == ']' ||
			    fail(reader, "expected ',' or ']' in a list"));
	}
	reader->depth--;
	return ok;
}

static bool read_inline_table(struct reader *reader, json_t *table)
{
	skip_spaces(reader);
	if (take(reader, "}"))
		return true;
	do {
		if (!read_pair(reader, table))
			return false;
		skip_spaces(reader);
	} while (take(reader, ","));
	return take(reader, "}") || fail(reader, "expected ',' or '}' in a table");
}

/* The caller owns `*value`, even after a failure. */
static bool read_value(struct reader *reader, json_t **value)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (take(reader, "["))
		return read_list(reader, *value = json_array());
	if (take(reader, "{"))
		return read_inline_table(reader, *value = json_object());
	if (*reader->at != '"' && *reader->at != '\'')
		return (*value = toml_read_word(&reader->at)) ||
		       fail(reader, "expected a value; a text needs quotes");
	if (!read_text(reader, true, &text))
		return false;
	*value = json_from_bytes(buffer_text(&text), text.length);
	return true;
}

/* A step on the way to a header's table. Of a list of tables, it is the latest. */
static json_t *enter(struct reader *reader, json_t *table, const char *name)
{
	json_t *inner = json_object_get(table, name);

	if (!inner) {
		inner = mark(reader, json_object(), ORIGIN_IMPLIED);
		json_put(table, name, inner);
	}
	if (origin_of(reader, inner) == ORIGIN_VALUE)
		return NULL;
	reader->depth += json_is_array(inner);
	return json_is_array(inner) ? json_array_get(inner, json_array_size(inner) - 1) : inner;
}

/* After its first bracket. Sets `*table` to where the pairs that follow go. */
static bool read_header(struct reader *reader, json_t *root, json_t **table)
{
	OWNED(names) struct names key = { 0 };
	bool is_list = take(reader, "[");

	reader->depth = 0;
	if (!read_key(reader, &key))
		return false;
	if (!take(reader, is_list ? "]]" : "]"))
		return fail(reader, "a header has no closing bracket");
	reader->depth = key.count + is_list;
	for (size_t i = 0; i + 1 < key.count; i++)
		if (!(root = enter(reader, root, key.items[i])))
			return fail(reader, "a header adds to a value");
	if (reader->depth >= JSON_DEPTH_LIMIT)
		return fail(reader, "it is nested more than 64 deep");

	json_t *named = json_object_get(root, key.items[key.count - 1]);

	if (named && (json_is_array(named) != is_list ||
		      origin_of(reader, named) != (is_list ? ORIGIN_HEADER : ORIGIN_IMPLIED)))
		return fail(reader, "a header names what is already defined");
	if (!named) {
		named = is_list ? json_array() : json_object();
		json_put(root, key.items[key.count - 1], named);
	}
	*table = mark(reader, named, ORIGIN_HEADER);
	if (is_list) {
		*table = mark(reader, json_object(), ORIGIN_HEADER);
		json_push(named, *table);
	}
	return true;
}

static bool read_lines(struct reader *reader, json_t *root)
{
	json_t *table = root;

	for (skip_blank_lines(reader); *reader->at; skip_blank_lines(reader)) {
		if (!(take(reader, "[") ? read_header(reader, root, &table)
					: read_pair(reader, table)))
			return false;
		skip_comment(reader);
		if (*reader->at && *reader->at != '\n')
			return fail(reader, "expected the end of the line");
	}
	return true;
}

/* Copies it with LF for CRLF, as far as the first character that TOML allows nowhere. */
static bool copy_clean(const char *text, size_t length, struct buffer *out)
{
	for (size_t at = 0, size; at < length; at += size) {
		uint32_t character;

		size = text_decode(text + at, length - at, &character);
		if (size && character == '\r' && at + 1 < length && text[at + 1] == '\n')
			continue;
		if (!size || character == 0x7F ||
		    (character < ' ' && character != '\t' && character != '\n'))
			return false;
		buffer_add(out, text + at, size);
	}
	return true;
}

bool toml_parse(const char *path, const char *text, size_t length, json_t **root, struct error *err)
{
	OWNED(json) json_t *origins = json_object(), *read = json_object();
	OWNED(buffer) struct buffer clean = { 0 };
	size_t line = 1;

	if (length > TOML_SIZE_LIMIT)
		return error_set(err, ERR_TOO_LARGE, "%s is past the limit of 1MiB", path);

	bool is_clean = copy_clean(text, length, &clean);
	const char *start = buffer_text(&clean);
	struct reader reader = { start + (is_clean ? 0 : clean.length),
				 "a control character, or a byte that is not UTF-8", origins };

	if (is_clean && read_lines(&reader, read)) {
		*root = MOVE(read, NULL);
		return true;
	}
	for (const char *at = start; at < reader.at; at++)
		line += *at == '\n';
	return error_set(err, ERR_BAD_TOML, "%s:%zu: %s", path, line, reader.fault);
}
