#include "study/experiment/csv.h"

#include <string.h>

#include "base/text.h"
#include "study/codes.h"

enum { COLUMN_LIMIT = 16384 };

struct reader {
	const char *at;
	size_t line;
	char separator;
	bool padded; /* the first line has a space after its separator, so spaces there are layout
		      */
};

static void choose_separator(struct reader *reader, const char *path)
{
	const char *header = reader->at + strspn(reader->at, " \n");
	bool is_tsv = strcasecmp(strrchr(path, '.') ?: "", ".tsv") == 0;
	const char *known = is_tsv && header[strcspn(header, "\t\n")] == '\t' ? "\t" : ",;\t|";
	bool quoted = false;

	if (string_starts(reader->at, "sep=") && reader->at[4] && reader->at[5] == '\n') {
		reader->separator = reader->at[4];
		reader->at += strlen("sep=,\n");
		reader->line++;
		return;
	}
	reader->separator = is_tsv ? '\t' : ',';
	for (const char *at = header; *at && *at != '\n'; at++) {
		quoted ^= *at == '"';
		if (!quoted && strchr(known, *at)) {
			reader->separator = *at;
			reader->padded = at[1] == ' ';
			return;
		}
	}
}

static bool at_end_of_field(const struct reader *reader)
{
	return !*reader->at || *reader->at == '\n' || *reader->at == reader->separator;
}

static bool read_field(struct reader *reader, struct buffer *field, struct error *err)
{
	const char *first = reader->at + strspn(reader->at, " ");

	if (*first != '"') {
		if (reader->padded)
			reader->at = first;
		while (!at_end_of_field(reader))
			buffer_add_char(field, *reader->at++);
		return true;
	}
	for (reader->at = first + 1; *reader->at != '"' || *++reader->at == '"'; reader->at++) {
		if (!*reader->at)
			return error_set(err, ERR_BAD_CSV, "a quote is opened and never closed");
		reader->line += *reader->at == '\n';
		buffer_add_char(field, *reader->at);
	}
	reader->at += strspn(reader->at, " ");
	return at_end_of_field(reader) ||
	       error_set(err, ERR_BAD_CSV,
			 "text follows a closing quote; inside quotes, write a quote as \"\"");
}

static bool read_row(struct reader *reader, json_t *row, bool *blank, struct error *err)
{
	*blank = true;
	do {
		OWNED(buffer) struct buffer field = { 0 };

		if (json_array_size(row) == COLUMN_LIMIT)
			return error_set(err, ERR_TOO_LARGE, "more than %d columns", COLUMN_LIMIT);
		if (!read_field(reader, &field, err))
			return false;
		*blank &= strspn(buffer_text(&field), " \t") == field.length;
		json_push(row, json_from_text(buffer_text(&field)));
	} while (*reader->at && *reader->at++ != '\n');
	reader->line++;
	return true;
}

static bool check_text(const char *path, const struct buffer *text, struct error *err)
{
	for (size_t at = 0, line = 1; at < text->length; line++) {
		const char *start = text->data + at, *end = memchr(start, '\n', text->length - at);
		size_t length = end ? (size_t)(end - start) : text->length - at;

		if (!text_is_clean(start, length))
			return error_set(err, ERR_BAD_CSV,
					 "%s:%zu: this is not UTF-8 text; save the file as UTF-8",
					 path, line);
		at += length + 1;
	}
	return true;
}

bool csv_parse(const char *path, const struct buffer *file, document_line_fn *visit, void *context,
	       struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	buffer_add(&text, buffer_text(file), file->length);
	text_normalise_file(&text);
	if (!check_text(path, &text, err))
		return false;

	struct reader reader = { buffer_text(&text), 1 };

	choose_separator(&reader, path);
	while (*reader.at) {
		OWNED(json) json_t *row = json_array();
		size_t line = reader.line;
		bool blank;

		if (!read_row(&reader, row, &blank, err) ||
		    (!blank && !visit(context, row, line, err)))
			return error_wrap(err, "%s:%zu", path, line);
	}
	return true;
}
