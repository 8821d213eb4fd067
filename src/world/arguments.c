#include "world/arguments.h"

#include <math.h>
#include <string.h>

#include "world/loose_json.h"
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
	size_t unpacked, spent;
};

static unsigned types_at(struct reader *reader, const char *path)
{
	if (!json_object_get(reader->types, path) &&
	    json_object_size(reader->types) < PLACE_LIMIT && strlen(path) <= PATH_LIMIT)
		json_set_integer(reader->types, path,
				 shape_types_at(reader->schema, path, &reader->spent));
	return (unsigned)json_get_integer(reader->types, path, SHAPE_ANY);
}

static bool fits(const json_t *value, unsigned types)
{
	return shape_type_of(value) & types;
}

/* A list or a mapping that came as JSON in a text. */
static json_t *unpack(struct reader *reader, const json_t *value)
{
	const char *text = json_string_value(value);
	size_t length = json_string_length(value);

	if (!text || !strspn(text + strspn(text, " \t\r\n"), "[{"))
		return NULL;
	reader->unpacked += json_count_values(text, length);
	return reader->unpacked <= UNPACKED_LIMIT ? loose_json_parse(text, length) : NULL;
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

/* The value in one of the types that its place allows, or NULL. It puts no list around it. */
static json_t *read_bare(struct reader *reader, json_t *value, const char *path)
{
	unsigned types = types_at(reader, path);

	if (fits(value, types))
		return read_fitting(reader, value, path, types);
	if (json_array_size(value) == 1)
		return read_bare(reader, json_array_get(value, 0), path);

	OWNED(json) json_t *respelled = respell(reader, value, types);

	return respelled ? read_fitting(reader, respelled, path, types) : NULL;
}

/* The number among the words of a text, or of a list of one text; or NULL. */
static json_t *guess(struct reader *reader, json_t *value, const char *path)
{
	if (!reader->guesses || !(types_at(reader, path) & SHAPE_NUMBER))
		return NULL;
	return spelling_number_within(json_array_size(value) == 1 ? json_array_get(value, 0)
								  : value);
}

/* A lone item gets one list and no more, or a schema of nested lists would give it a hundred. */
static json_t *in_list(json_t *item)
{
	return item ? json_pack("[o]", item) : NULL;
}

static json_t *read_value(struct reader *reader, json_t *value, const char *path)
{
	if (strlen(path) > PATH_LIMIT)
		return json_incref(value);

	json_t *read = read_bare(reader, value, path);

	if (read)
		return read;

	OWNED(str) char *inner = step_into(path, "*");
	bool takes_list = (types_at(reader, path) & SHAPE_ARRAY) && !json_is_null(value);

	read = takes_list ? in_list(read_bare(reader, value, inner)) : NULL;
	/* The guesses come last, so that what a tool takes is what was judged. */
	if (!read)
		read = guess(reader, value, path);
	if (!read && takes_list)
		read = in_list(guess(reader, value, inner));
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
