#include "world/arguments.h"

#include <math.h>
#include <string.h>

#include "world/spelling.h"
#include "world/tools/shape.h"
#include "world/value.h"

/* What lies further in is left as it is. This bounds the depth, and the work for each value. */
#define PATH_LIMIT 200
/* How many places of the schema one call may look up, and how many values its texts may become. */
#define PLACE_LIMIT 4096
#define UNPACKED_LIMIT 100000
/* Whole numbers up to this are exact as doubles. */
#define EXACT_LIMIT 9007199254740992.0

struct reader {
	json_t *schema;
	bool guesses;
	json_t *types; /* for each path that has been looked up */
	size_t unpacked;
};

static unsigned types_at(struct reader *reader, const char *path)
{
	if (!json_object_get(reader->types, path) &&
	    json_object_size(reader->types) < PLACE_LIMIT && strlen(path) <= PATH_LIMIT) {
		OWNED(schema_shape) struct schema_shape shape = shape_at(reader->schema, path);

		json_set_integer(reader->types, path, shape.types);
	}
	return (unsigned)json_get_integer(reader->types, path, SHAPE_ANY);
}

static bool fits(const json_t *value, unsigned types)
{
	return shape_type_of(value) & types;
}

static json_t *parse(const char *text, size_t length)
{
	struct error ignored;
	json_t *parsed;

	return json_parse_foreign(text, length, &parsed, &ignored) ? parsed : NULL;
}

/* A list or a mapping that came as JSON in a text, or with Python's quotes. */
static json_t *unpack(struct reader *reader, const json_t *value)
{
	const char *text = json_string_value(value);
	size_t length = json_string_length(value);

	if (!text || !strspn(text + strspn(text, " \t\r\n"), "[{"))
		return NULL;
	reader->unpacked += json_count_values(text, length);
	if (reader->unpacked > UNPACKED_LIMIT)
		return NULL;
	if (memchr(text, '"', length))
		return parse(text, length);

	OWNED(buffer) struct buffer requoted = { 0 };

	for (size_t i = 0; i < length; i++)
		buffer_add_char(&requoted, (char)(text[i] == '\'' ? '"' : text[i]));
	return parse(requoted.data, requoted.length);
}

static json_t *as_boolean(json_t *value)
{
	OWNED(json) json_t *number = spelling_number(value);

	if (spelling_is(value, "true") || spelling_is(value, "yes") ||
	    json_number_value(number) == 1)
		return json_true();
	if (spelling_is(value, "false") || spelling_is(value, "no") ||
	    (number && json_number_value(number) == 0))
		return json_false();
	return NULL;
}

static json_t *as_text(const json_t *value)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (!json_is_number(value) && !json_is_boolean(value))
		return NULL;
	value_add_text(&text, value);
	return json_from_bytes(text.data, text.length);
}

static bool means_nothing(const json_t *value)
{
	return json_is_null(value) || spelling_is(value, "") || spelling_is(value, "null") ||
	       spelling_is(value, "none");
}

/* The same thing in one of these types; NULL if there is none. */
static json_t *respell(struct reader *reader, json_t *value, unsigned types)
{
	json_t *const readings[] = {
		types & SHAPE_NUMBER ? spelling_number(value) : NULL,
		types & SHAPE_STRING ? as_text(value) : NULL,
		types & SHAPE_BOOLEAN ? as_boolean(value) : NULL,
		types & (SHAPE_ARRAY | SHAPE_OBJECT) ? unpack(reader, value) : NULL,
		means_nothing(value) ? json_null() : NULL,
	};
	json_t *chosen = NULL;

	for (size_t i = 0; i < COUNT_OF(readings); i++) {
		if (!chosen && fits(readings[i], types))
			chosen = readings[i];
		else
			json_decref(readings[i]);
	}
	return chosen;
}

static json_t *read_value(struct reader *reader, json_t *value, const char *path);

static char *step_into(const char *path, const char *step)
{
	return string_format("%s%s%s", path, *path ? "." : "", step);
}

static json_t *read_items(struct reader *reader, json_t *list, const char *path)
{
	OWNED(str) char *inner = step_into(path, "*");
	json_t *read = json_array();

	for (size_t i = 0; i < json_array_size(list); i++)
		json_push(read, read_value(reader, json_array_get(list, i), inner));
	return read;
}

static json_t *read_members(struct reader *reader, json_t *mapping, const char *path)
{
	json_t *read = json_copy(mapping), *member;
	const char *key;

	json_object_foreach (mapping, key, member) {
		/* No path can name such a key. */
		if (!*key || strchr(key, '.'))
			continue;

		OWNED(str) char *inner = step_into(path, key);
		unsigned types = types_at(reader, inner);

		/* Models often write null for an optional argument that they mean to leave out. */
		if (means_nothing(member) && !fits(member, types) && !(types & SHAPE_NULL))
			(void)json_object_del(read, key);
		else
			json_put(read, key, read_value(reader, member, inner));
	}
	return read;
}

static json_t *read_fitting(struct reader *reader, json_t *value, const char *path, unsigned types)
{
	if (json_is_array(value))
		return read_items(reader, value, path);
	if (json_is_object(value))
		return read_members(reader, value, path);
	if (json_is_real(value) && !(types & SHAPE_FRACTION) &&
	    fabs(json_real_value(value)) <= EXACT_LIMIT)
		return json_integer((json_int_t)json_real_value(value));
	return json_incref(value);
}

/* A lone value for a list, or a list of one for a lone value. NULL if it is neither. */
static json_t *repack(struct reader *reader, json_t *value, const char *path, unsigned types)
{
	OWNED(json) json_t *read = NULL;

	if (json_array_size(value) == 1) {
		read = read_value(reader, json_array_get(value, 0), path);
		return fits(read, types) ? MOVE(read, NULL) : NULL;
	}
	if (!(types & SHAPE_ARRAY) || json_is_null(value))
		return NULL;

	OWNED(str) char *inner = step_into(path, "*");

	read = read_value(reader, value, inner);
	return fits(read, types_at(reader, inner)) ? json_pack("[O]", read) : NULL;
}

static json_t *read_value(struct reader *reader, json_t *value, const char *path)
{
	unsigned types = types_at(reader, path);

	if (!types || strlen(path) > PATH_LIMIT)
		return json_incref(value);
	if (fits(value, types))
		return read_fitting(reader, value, path, types);

	OWNED(json) json_t *respelled = respell(reader, value, types);
	json_t *read = respelled ? read_fitting(reader, respelled, path, types)
				 : repack(reader, value, path, types);

	if (!read && reader->guesses && (types & SHAPE_NUMBER))
		read = spelling_number_within(value);
	return read ? read : json_incref(value);
}

static json_t *read_all(json_t *schema, json_t *sent, bool guesses)
{
	OWNED(json) json_t *types = json_object();

	if (!schema)
		return json_incref(sent);
	return read_members(&(struct reader){ schema, guesses, types }, sent, "");
}

json_t *arguments_read(json_t *schema, json_t *sent)
{
	return read_all(schema, sent, false);
}

json_t *arguments_guess(json_t *schema, json_t *sent)
{
	return read_all(schema, sent, true);
}

/* Where the last whole member of the object that starts `text` ends; 0 if it has none. */
static size_t end_of_members(const char *text, size_t length)
{
	size_t depth = 0, end = 0;
	bool quoted = false, in_value = false;

	for (size_t at = 0; at < length; at++) {
		char byte = text[at];

		if (quoted) {
			at += byte == '\\';
			quoted = byte != '"';
			if (!quoted && depth == 1 && in_value)
				end = at + 1;
		} else if (byte == '"') {
			quoted = true;
		} else if (byte == '{' || byte == '[') {
			depth++;
		} else if (byte == '}' || byte == ']') {
			if (--depth == 0)
				return in_value ? at : end;
			end = depth == 1 ? at + 1 : end;
		} else if (depth == 1 && (byte == ':' || byte == ',')) {
			end = byte == ',' && in_value ? at : end;
			in_value = byte == ':';
		}
	}
	return end;
}

json_t *arguments_salvage(const char *text, size_t length)
{
	OWNED(json) json_t *whole = parse(text, length);
	OWNED(buffer) struct buffer closed = { 0 };

	/* Some servers encode the arguments twice. */
	if (json_is_string(whole)) {
		text = json_string_value(whole);
		length = json_string_length(whole);
	}

	const char *start = memchr(text, '{', length);

	if (start)
		buffer_add(&closed, start, end_of_members(start, length - (size_t)(start - text)));
	buffer_add_char(&closed, '}');

	json_t *members = parse(closed.data, closed.length);

	return members ? members : json_object();
}
