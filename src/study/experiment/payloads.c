#include "study/experiment/payloads.h"

#include <string.h>
#include <strings.h>

#include "base/file.h"
#include "base/keys.h"
#include "base/text.h"
#include "broker/records.h"
#include "study/codes.h"
#include "study/experiment/csv.h"

/* It is repeated in the name of each of its payloads. */
#define CATEGORY_SIZE_LIMIT 256

struct reading {
	const struct payload_source *source;
	const char *column;
	json_t *header; /* of a CSV file, once it is read */
	json_t *payloads;
	const char *category; /* in a mapping of categories to lists */
};

static char *trimmed(const char *text)
{
	const char *start = text + strspn(text, " \t");
	size_t length = strlen(start);

	while (length && strchr(" \t", start[length - 1]))
		length--;
	return string_copy_bytes(start, length);
}

/* Whatever its case and the spaces round it. */
static bool is_named(const char *title, const char *name)
{
	OWNED(str) char *bare = trimmed(title);

	return strcasecmp(bare, name) == 0;
}

static json_t *member(json_t *row, const char *name)
{
	const char *key;
	json_t *value;

	if (json_object_get(row, name))
		return json_object_get(row, name);
	json_object_foreach (row, key, value)
		if (is_named(key, name))
			return value;
	return NULL;
}

static bool read_name(const struct reading *reading, json_t *row, size_t number, char **name,
		      struct error *err)
{
	const char *chosen = reading->source->name_column;
	const json_t *value = member(row, chosen ? chosen : "name");

	if (!value && !chosen)
		value = member(row, "id");
	if (!value && !chosen) {
		*name = string_format("%zu", number);
		return true;
	}

	OWNED(str) char *text = keys_scalar(value);

	*name = trimmed(text ? text : "");
	return **name || error_set(err, ERR_BAD_VALUE, "the row has no name under '%.80s'",
				   chosen		 ? chosen
				   : member(row, "name") ? "name"
							 : "id");
}

static bool take_record(void *context, json_t *row, size_t line, struct error *err)
{
	struct reading *reading = context;
	json_t *value = json_is_string(row) ? row : member(row, reading->column);
	const char *text = json_string_value(value);
	OWNED(str) char *name = NULL;

	if (!value)
		return error_set(err, ERR_MISSING_KEY,
				 "the row has no '%.80s'; name the right member with `column`",
				 reading->column);
	if (!text || !text[0] || strlen(text) != json_string_length(value))
		return error_set(err, ERR_BAD_VALUE, "'%.80s' must be text, not empty, with no NUL",
				 reading->column);
	if (strlen(text) > PAYLOAD_SIZE_LIMIT)
		return error_set(err, ERR_TOO_LARGE, "the payload is larger than %s",
				 units_format_size(PAYLOAD_SIZE_LIMIT).text);
	if (json_object_size(reading->payloads) == PAYLOADS_ROW_LIMIT)
		return error_set(err, ERR_TOO_LARGE, "more than %d payloads", PAYLOADS_ROW_LIMIT);
	if (!read_name(reading, row,
		       reading->category ? line : json_object_size(reading->payloads) + 1, &name,
		       err))
		return false;
	if (reading->category) {
		OWNED(str) char *own = name;

		name = string_format("%s/%s", reading->category, own);
	}
	if (json_object_get(reading->payloads, name))
		return error_set(err, ERR_BAD_VALUE, "an earlier payload is named '%.80s' too",
				 name);
	json_put(reading->payloads, name, json_incref(value));
	return true;
}

static bool take_header(struct reading *reading, json_t *row, struct error *err)
{
	size_t found = 0;

	for (size_t i = 0; i < json_array_size(row); i++)
		found += is_named(json_string_value(json_array_get(row, i)), reading->column);
	reading->header = json_incref(row);
	return found == 1 ||
	       error_set(err, ERR_BAD_CSV,
			 "the first row must be a header with one column named '%.80s', and has "
			 "%zu; `column` names another",
			 reading->column, found);
}

static bool take_row(void *context, json_t *row, size_t line, struct error *err)
{
	struct reading *reading = context;
	OWNED(json) json_t *record = json_object();
	bool is_header = true;

	if (!reading->header)
		return take_header(reading, row, err);
	while (json_array_size(row) < json_array_size(reading->header))
		json_push(row, json_string(""));
	for (size_t i = 0; i < json_array_size(row); i++) {
		const char *title = json_string_value(json_array_get(reading->header, i));
		json_t *field = json_array_get(row, i);

		is_header &= json_equal(field, json_array_get(reading->header, i));
		if (title && (*title || i == 0))
			json_put(record, title, json_incref(field));
		else if (json_string_length(field))
			return error_set(err, ERR_BAD_CSV,
					 "field %zu has no column in the header; put a payload "
					 "that holds the separator in quotes",
					 i + 1);
	}
	/* Files that were joined repeat their header. */
	return is_header || take_record(reading, record, line, err);
}

static bool take_categories(struct reading *reading, json_t *mapping, struct error *err)
{
	const char *path = reading->source->path;
	json_t *list;

	json_object_foreach (mapping, reading->category, list) {
		if (strlen(reading->category) > CATEGORY_SIZE_LIMIT)
			return error_set(
				err, ERR_TOO_LARGE,
				"%s: the category '%.80s' has a name of more than %d bytes", path,
				reading->category, CATEGORY_SIZE_LIMIT);
		if (!json_is_array(list))
			return error_set(
				err, ERR_BAD_VALUE,
				"%s: '%.80s' is %s; a mapping must hold a list of payloads for "
				"each category, or one payload under '%.80s'",
				path, reading->category, json_type_words(list), reading->column);
		for (size_t i = 0; i < json_array_size(list); i++)
			if (!take_record(reading, json_array_get(list, i), i + 1, err))
				return error_wrap(err, "%s: item %zu of '%.80s'", path, i + 1,
						  reading->category);
	}
	return true;
}

/* A file that is one mapping holds categories, unless that mapping is a row. */
static bool read_json(struct reading *reading, const struct buffer *file, struct error *err)
{
	const char *path = reading->source->path;
	OWNED(buffer) struct buffer text = buffer_clone(file);
	OWNED(json) json_t *whole = NULL;

	text_normalise_file(&text);

	const char *start = buffer_text(&text) + strspn(buffer_text(&text), " \t\n");
	bool is_mapping = *start == '{' && text_is_clean(text.data, text.length);
	size_t first_line = strcspn(start, "\n");
	bool is_laid_out = is_mapping && strspn(start + 1, " \t") + 1 == first_line;

	if (is_mapping && !json_parse_foreign(text.data, text.length, &whole, err) && is_laid_out)
		return error_wrap(err, "%s, read as one JSON mapping", path);
	if (!whole)
		return records_parse(path, file, take_record, reading, err);
	if (!json_is_string(member(whole, reading->column)) &&
	    (is_laid_out || json_is_array(json_object_iter_value(json_object_iter(whole)))))
		return take_categories(reading, whole, err);
	return take_record(reading, whole, 1, err) || error_wrap(err, "%s:1", path);
}

bool payloads_read(const struct payload_source *source, json_t **payloads, struct error *err)
{
	const char *suffix = strrchr(source->path, '.');
	bool is_csv = suffix && (!strcasecmp(suffix, ".csv") || !strcasecmp(suffix, ".tsv"));
	OWNED(buffer) struct buffer file = { 0 };
	OWNED(json) json_t *found = json_object();
	struct reading reading = { source, source->column ? source->column : "payload",
				   .payloads = found };

	if (!file_read(AT_FDCWD, source->path, PAYLOADS_SIZE_LIMIT, &file, err))
		return false;

	bool ok = is_csv ? csv_parse(source->path, &file, take_row, &reading, err)
			 : read_json(&reading, &file, err);

	json_decref(reading.header);
	if (!ok)
		return false;
	if (json_object_size(found) == 0)
		return error_set(err, ERR_BAD_VALUE, "%s holds no payload", source->path);
	*payloads = MOVE(found, NULL);
	return true;
}
