#include "base/document.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/suspect.h"
#include "base/text.h"
#include "base/typed.h"

struct document_place {
	const json_t *value;
	char *key;
	size_t line;
};

void document_mark(struct document *document, const json_t *value, const char *key, size_t line)
{
	*ARRAY_PUSH(document->places, document->place_count) =
		(struct document_place){ value, key ? string_copy(key) : NULL, line };
}

static char *word_place(const json_t *holder, const char *key, size_t index)
{
	return string_format("%p %zu %s", (const void *)holder, index, key ? key : "");
}

void document_keep_word(struct document *document, const json_t *holder, const char *key,
			size_t index, const char *word)
{
	OWNED(str) char *place = word_place(holder, key, index);

	if (!document->capitals)
		document->capitals = json_object();
	json_set_text(document->capitals, place, word);
}

const char *document_word(const struct document *document, const json_t *holder, const char *key,
			  size_t index)
{
	OWNED(str) char *place = word_place(holder, key, index);

	return document ? json_get_text(document->capitals, place) : NULL;
}

size_t document_line(const struct document *document, const json_t *value, const char *key)
{
	size_t line = 0;

	for (size_t i = 0; document && i < document->place_count; i++) {
		const struct document_place *place = &document->places[i];

		if (place->value == value && string_is(place->key, key))
			return place->line;
		if (place->value == value && !place->key && !line)
			line = place->line;
	}
	return line;
}

void document_locate(const struct document *document, const json_t *value, const char *key,
		     struct error *err)
{
	size_t line = document_line(document, value, key);

	if (line) {
		suspect_name(document->text, line, err);
		error_prepend(err, "%s:%zu", document->path, line);
	} else if (document && document->path) {
		error_prepend(err, "%s", document->path);
	}
}

static size_t line_at(const char *text, size_t offset)
{
	size_t line = 1;

	for (size_t i = 0; i < offset; i++)
		line += text[i] == '\n';
	return line;
}

/* Walks text that jansson has accepted, in step with its values, to learn their lines. */
struct cursor {
	const char *at;
	size_t line;
};

static void skip_between(struct cursor *cursor)
{
	for (; *cursor->at && strchr(" \t\n,:]}", *cursor->at); cursor->at++)
		cursor->line += *cursor->at == '\n';
}

static void skip_scalar(struct cursor *cursor)
{
	if (*cursor->at != '"') {
		cursor->at += strcspn(cursor->at, " \t\n,]}");
		return;
	}
	for (cursor->at++; *cursor->at != '"'; cursor->at++)
		cursor->at += *cursor->at == '\\';
	cursor->at++;
}

static void mark_json(struct document *document, json_t *value, struct cursor *cursor)
{
	const char *key;
	json_t *member;

	skip_between(cursor);
	document_mark(document, value, NULL, cursor->line);
	if (!json_is_object(value) && !json_is_array(value)) {
		const char *start = cursor->at;

		skip_scalar(cursor);
		if (json_is_real(value)) {
			OWNED(str)
			char *typed = string_copy_bytes(start, (size_t)(cursor->at - start));

			typed_keep(value, typed);
		}
		return;
	}
	cursor->at++;
	for (size_t i = 0; i < json_array_size(value); i++)
		mark_json(document, json_array_get(value, i), cursor);
	json_object_foreach (value, key, member) {
		skip_between(cursor);
		document_mark(document, value, key, cursor->line);
		skip_scalar(cursor);
		mark_json(document, member, cursor);
	}
}

static bool read_json(struct document *document, const struct buffer *text, struct error *err)
{
	struct cursor cursor = { buffer_text(text), 1 };
	size_t deep = json_find_too_deep(cursor.at, text->length, JSON_DEPTH_LIMIT);
	json_error_t why;

	if (deep < text->length)
		return error_set(err, ERR_TOO_LARGE, "%s:%zu: nested more than %d deep",
				 document->path, line_at(cursor.at, deep), JSON_DEPTH_LIMIT);
	if (json_count_values(cursor.at, text->length) > DOCUMENT_VALUE_LIMIT)
		return error_set(err, ERR_TOO_LARGE, "%s: more than %d values", document->path,
				 DOCUMENT_VALUE_LIMIT);
	document->root = json_loadb(cursor.at, text->length, JSON_REJECT_DUPLICATES, &why);
	if (!document->root) {
		error_fill(err, ERR_BAD_JSON, "%s:%d: %s", document->path, why.line, why.text);
		suspect_name(cursor.at, (size_t)why.line, err);
		return false;
	}
	mark_json(document, document->root, &cursor);
	return true;
}

static bool clean_text(const char *path, const char *text, size_t length, struct buffer *clean,
		       struct error *err)
{
	buffer_add(clean, text, length);
	text_normalise_file(clean);
	for (size_t at = 0, size; at < clean->length; at += size) {
		uint32_t character = 0;

		size = text_decode(clean->data + at, clean->length - at, &character);
		if (character == 0)
			return error_set(
				err, ERR_BAD_VALUE,
				"%s:%zu: byte 0x%02x is not UTF-8 text; save the file as UTF-8",
				path, line_at(clean->data, at), (unsigned char)clean->data[at]);
	}
	return true;
}

bool document_parse(struct document *document, const char *path, const char *text, size_t length,
		    struct error *err)
{
	OWNED(buffer) struct buffer clean = { 0 };
	struct error ignored;

	*document = (struct document){ .path = string_copy(path) };
	if (length > DOCUMENT_SIZE_LIMIT)
		return error_set(err, ERR_TOO_LARGE, "%s: larger than the limit of %s", path,
				 units_format_size(DOCUMENT_SIZE_LIMIT).text);
	if (!clean_text(path, text, length, &clean, err))
		return false;
	document->text = string_copy(buffer_text(&clean));
	if (string_ends(path, ".json"))
		return read_json(document, &clean, err);
	/* libyaml refuses a little of JSON, such as surrogate pairs, so JSON gets the first try. */
	if (buffer_text(&clean)[strspn(buffer_text(&clean), " \t\n")] == '{' &&
	    read_json(document, &clean, &ignored))
		return true;
	return document_read_yaml(document, &clean, err);
}

bool document_load(struct document *document, const char *path, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	*document = (struct document){ 0 };
	return file_read(AT_FDCWD, path, DOCUMENT_SIZE_LIMIT, &text, err) &&
	       document_parse(document, path, text.data, text.length, err);
}

void document_free(struct document *document)
{
	for (size_t i = 0; i < document->place_count; i++)
		free(document->places[i].key);
	free(document->places);
	free(document->path);
	free(document->text);
	json_decref(document->root);
	json_decref(document->capitals);
	typed_sweep();
	*document = (struct document){ 0 };
}

static void explain_line(const char *line, size_t size, struct error *err)
{
	if (strspn(line, " \t[{") == size || line[size - 1] == ',')
		error_append(err,
			     "; this must be JSON Lines: one whole value on each line, with no "
			     "list round them");
	suspect_name(line, 1, err);
}

static bool parse_lines(const char *path, const char *text, size_t length, size_t max_values,
			document_line_fn *visit, void *context, struct error *err)
{
	OWNED(buffer) struct buffer clean = { 0 };

	if (!clean_text(path, text, length, &clean, err))
		return false;
	if (clean.length > max_values && json_count_values(clean.data, clean.length) > max_values)
		return error_set(err, ERR_TOO_LARGE, "%s: more than %zu values", path, max_values);
	for (size_t at = 0, line = 1; at < clean.length; line++) {
		const char *start = clean.data + at;
		size_t size = strcspn(start, "\n");
		OWNED(json) json_t *value = NULL;

		at += size + 1;
		if (strspn(start, " \t") == size)
			continue;
		if (!json_parse_foreign(start, size, &value, err))
			explain_line(start, size, err);
		if (!value || !visit(context, value, line, err))
			return error_wrap(err, "%s:%zu", path, line);
	}
	return true;
}

bool document_parse_lines(const char *path, const char *text, size_t length,
			  document_line_fn *visit, void *context, struct error *err)
{
	return parse_lines(path, text, length, SIZE_MAX, visit, context, err);
}

bool document_keep_lines(const char *path, const char *text, size_t length, document_line_fn *visit,
			 void *context, struct error *err)
{
	return parse_lines(path, text, length, JSON_VALUE_LIMIT, visit, context, err);
}
