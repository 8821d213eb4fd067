/* libyaml's events, turned into jansson values. */
#include <math.h>
#include <string.h>
#include <yaml.h>

#include "base/document.h"
#include "base/suspect.h"
#include "base/typed.h"

struct reader {
	struct document *document;
	yaml_parser_t parser;
	yaml_event_t event;
	json_t *anchors;
	size_t values;
	size_t bytes;
};

static size_t current_line(const struct reader *reader)
{
	return reader->event.start_mark.line + 1;
}

#define reader_fail(reader, err, ...)  \
	(error_fill(err, __VA_ARGS__), \
	 error_wrap(err, "%s:%zu", (reader)->document->path, current_line(reader)))

static bool advance(struct reader *reader, struct error *err)
{
	const yaml_parser_t *parser = &reader->parser;

	yaml_event_delete(&reader->event);
	if (yaml_parser_parse(&reader->parser, &reader->event))
		return true;

	size_t line = parser->problem_mark.line + 1;
	if (parser->error == YAML_READER_ERROR)
		for (size_t i = 0; i < parser->problem_offset; i++)
			line += parser->input.string.start[i] == '\n';
	error_fill(err, ERR_BAD_YAML, "%s:%zu: %s", reader->document->path, line,
		   parser->problem ? parser->problem : "not YAML");
	if (parser->context)
		error_fill(err, ERR_BAD_YAML, "%s (%s from line %zu)", err->message,
			   parser->context, parser->context_mark.line + 1);
	suspect_name_in_yaml(reader->document->text, line, err);
	if (parser->context)
		suspect_name_in_yaml(reader->document->text, parser->context_mark.line + 1, err);
	/* A line whose colon is not one is noticed only on the next. */
	else if (line > 1)
		suspect_name(reader->document->text, line - 1, err);
	return false;
}

static bool is_one_of(const char *text, const char *a, const char *b, const char *c)
{
	return string_is(text, a) || string_is(text, b) || string_is(text, c);
}

/* NULL if the scalar is text. Digits with a leading zero, or too many of them, are text. */
static json_t *plain_value(const char *text)
{
	const char *digits = text + (text[0] == '-' || text[0] == '+');
	char *end;

	if (!text[0] || string_is(text, "~") || is_one_of(text, "null", "Null", "NULL"))
		return json_null();
	if (is_one_of(text, "true", "True", "TRUE"))
		return json_true();
	if (is_one_of(text, "false", "False", "FALSE"))
		return json_false();
	if (!digits[0] || digits[strspn(digits, "0123456789.eE+-")] ||
	    (digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9'))
		return NULL;
	errno = 0;
	long long whole = strtoll(text, &end, 10);
	if (!*end)
		return errno ? NULL : json_integer(whole);
	double real = strtod(text, &end);
	return *end || !isfinite(real) ? NULL : json_real(real);
}

static bool spend(struct reader *reader, size_t bytes, size_t depth, struct error *err)
{
	reader->bytes += bytes;
	if (depth > JSON_DEPTH_LIMIT)
		return reader_fail(reader, err, ERR_TOO_LARGE, "nested more than %d deep",
				   JSON_DEPTH_LIMIT);
	if (++reader->values > DOCUMENT_VALUE_LIMIT || reader->bytes > 4 * DOCUMENT_SIZE_LIMIT)
		return reader_fail(reader, err, ERR_TOO_LARGE,
				   "more than %d values or %s of text, with aliases expanded",
				   DOCUMENT_VALUE_LIMIT,
				   units_format_size(4 * DOCUMENT_SIZE_LIMIT).text);
	return true;
}

static bool spend_on_copy(struct reader *reader, json_t *value, size_t depth, struct error *err)
{
	const char *key;
	json_t *member;

	if (!spend(reader, json_string_length(value), depth, err))
		return false;
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!spend_on_copy(reader, json_array_get(value, i), depth + 1, err))
			return false;
	json_object_foreach (value, key, member) {
		reader->bytes += strlen(key);
		if (!spend_on_copy(reader, member, depth + 1, err))
			return false;
	}
	return true;
}

static bool read_alias(struct reader *reader, size_t depth, json_t **value, struct error *err)
{
	const char *name = (const char *)reader->event.data.alias.anchor;
	json_t *original = json_object_get(reader->anchors, name);

	if (!original)
		return reader_fail(reader, err, ERR_BAD_YAML,
				   "no anchor is named '%s'; quote text that starts with *", name);
	if (!spend_on_copy(reader, original, depth, err))
		return false;
	*value = typed_copy(original);
	return true;
}

static bool read_scalar(struct reader *reader, json_t **value, struct error *err)
{
	const char *text = (const char *)reader->event.data.scalar.value;
	const char *tag = (const char *)reader->event.data.scalar.tag;

	if (strlen(text) != reader->event.data.scalar.length)
		return reader_fail(reader, err, ERR_BAD_YAML, "text holds a NUL character");
	if (tag && !string_is(tag, YAML_STR_TAG))
		return reader_fail(reader, err, ERR_BAD_YAML,
				   "the tag '%s' is not supported; quote text that starts with !",
				   tag);
	if (!tag && reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE)
		*value = plain_value(text);
	if (!*value)
		*value = json_from_text(text);
	else if (json_is_number(*value))
		typed_keep(*value, text);
	return true;
}

/* `value` has just been read. */
static void keep_word(struct reader *reader, const json_t *holder, const char *key,
		      const json_t *value)
{
	if (reader->event.type != YAML_SCALAR_EVENT || !json_is_boolean(value))
		return;

	const char *word = (const char *)reader->event.data.scalar.value;

	if (word[0] == 'T' || word[0] == 'F')
		document_keep_word(reader->document, holder, key, json_array_size(holder), word);
}

static bool read_value(struct reader *reader, size_t depth, json_t **value, struct error *err);

static bool read_sequence(struct reader *reader, size_t depth, json_t *list, struct error *err)
{
	while (advance(reader, err)) {
		OWNED(json) json_t *item = NULL;

		if (reader->event.type == YAML_SEQUENCE_END_EVENT)
			return true;
		if (!read_value(reader, depth + 1, &item, err))
			return false;
		keep_word(reader, list, NULL, item);
		json_push(list, MOVE(item, NULL));
	}
	return false;
}

static bool read_member(struct reader *reader, size_t depth, json_t *mapping, json_t *merged,
			struct error *err)
{
	if (reader->event.type != YAML_SCALAR_EVENT)
		return reader_fail(reader, err, ERR_BAD_YAML,
				   "a key must be text; quote a value that starts with {{");

	OWNED(str) char *key = string_copy((const char *)reader->event.data.scalar.value);
	OWNED(json) json_t *member = NULL;
	bool merge =
		string_is(key, "<<") && reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;

	if (strlen(key) != reader->event.data.scalar.length)
		return reader_fail(reader, err, ERR_BAD_YAML, "a key holds a NUL character");
	if (json_object_get(mapping, key))
		return reader_fail(reader, err, ERR_BAD_YAML, "the key '%s' is on line %zu already",
				   key, document_line(reader->document, mapping, key));
	document_mark(reader->document, mapping, key, current_line(reader));
	if (!advance(reader, err) || !read_value(reader, depth + 1, &member, err))
		return false;
	keep_word(reader, mapping, key, member);
	if (!merge)
		json_put(mapping, key, MOVE(member, NULL));
	else if (json_object_update_missing(merged, member) < 0)
		return reader_fail(reader, err, ERR_BAD_YAML, "<< merges one mapping, not %s",
				   json_type_words(member));
	return true;
}

static bool read_mapping(struct reader *reader, size_t depth, json_t *mapping, struct error *err)
{
	OWNED(json) json_t *merged = json_object();

	while (advance(reader, err)) {
		if (reader->event.type == YAML_MAPPING_END_EVENT)
			return json_object_update_missing(mapping, merged) == 0;
		if (!read_member(reader, depth, mapping, merged, err))
			return false;
	}
	return false;
}

/* Leaves what it has read in *value even on failure, for the caller to release. */
static bool read_value(struct reader *reader, size_t depth, json_t **value, struct error *err)
{
	const yaml_event_t *event = &reader->event;
	bool scalar = event->type == YAML_SCALAR_EVENT;
	bool mapping = event->type == YAML_MAPPING_START_EVENT;
	size_t line = current_line(reader);

	if (event->type == YAML_ALIAS_EVENT)
		return read_alias(reader, depth, value, err);
	if (!spend(reader, scalar ? event->data.scalar.length : 0, depth, err))
		return false;

	const yaml_char_t *name = scalar    ? event->data.scalar.anchor
				  : mapping ? event->data.mapping_start.anchor
					    : event->data.sequence_start.anchor;
	OWNED(str) char *anchor = name ? string_copy((const char *)name) : NULL;

	if (!scalar)
		*value = mapping ? json_object() : json_array();
	if (!(scalar	? read_scalar(reader, value, err)
	      : mapping ? read_mapping(reader, depth, *value, err)
			: read_sequence(reader, depth, *value, err)))
		return false;
	document_mark(reader->document, *value, NULL, line);
	if (anchor)
		json_put(reader->anchors, anchor, json_incref(*value));
	return true;
}

static bool skip(struct reader *reader, int events, struct error *err)
{
	while (events-- > 0)
		if (!advance(reader, err))
			return false;
	return true;
}

static bool read_stream(struct reader *reader, struct error *err)
{
	if (!skip(reader, 2, err))
		return false;
	if (reader->event.type == YAML_STREAM_END_EVENT)
		return error_set(err, ERR_BAD_YAML, "%s:1: the file is empty",
				 reader->document->path);
	if (!advance(reader, err) || !read_value(reader, 0, &reader->document->root, err) ||
	    !skip(reader, 2, err))
		return false;
	/* A closing `---` starts a document with nothing in it. */
	while (reader->event.type != YAML_STREAM_END_EVENT) {
		size_t line = current_line(reader);

		if (!advance(reader, err))
			return false;
		if (reader->event.type != YAML_SCALAR_EVENT || reader->event.data.scalar.length)
			return error_set(err, ERR_BAD_YAML,
					 "%s:%zu: a second document; keep one to a file",
					 reader->document->path, line);
		if (!skip(reader, 2, err))
			return false;
	}
	return true;
}

bool document_read_yaml(struct document *document, const struct buffer *text, struct error *err)
{
	struct reader reader = { .document = document, .anchors = json_object() };
	OWNED(buffer) struct buffer ended = { 0 };

	/* A block scalar on the last line must not depend on the file's final newline. */
	buffer_add(&ended, text->data, text->length);
	if (!string_ends(ended.data, "\n"))
		buffer_add_char(&ended, '\n');
	if (!yaml_parser_initialize(&reader.parser))
		abort();
	yaml_parser_set_input_string(&reader.parser, (const unsigned char *)ended.data,
				     ended.length);

	bool ok = read_stream(&reader, err);

	yaml_event_delete(&reader.event);
	yaml_parser_delete(&reader.parser);
	json_decref(reader.anchors);
	return ok;
}
