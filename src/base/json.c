#include "base/json.h"

#include <float.h>
#include <string.h>

#include "base/text.h"

static void *allocate(size_t size)
{
	return memory_resize(NULL, size, 1);
}

/* Out of memory, jansson would give NULL, which reads as an absent value. */
__attribute__((constructor)) static void abort_without_memory(void)
{
	json_set_alloc_funcs(allocate, free);
}

size_t json_find_too_deep(const char *text, size_t length, size_t limit)
{
	size_t depth = 0;
	bool quoted = false;

	for (size_t at = 0; at < length; at++) {
		char byte = text[at];

		if (quoted && byte == '\\')
			at++;
		else if (byte == '"')
			quoted = !quoted;
		else if (!quoted && (byte == '[' || byte == '{') && ++depth > limit)
			return at;
		else if (!quoted && (byte == ']' || byte == '}') && depth > 0)
			depth--;
	}
	return length;
}

size_t json_count_values(const char *text, size_t size)
{
	size_t count = 0;
	bool quoted = false;

	for (size_t i = 0; i < size; i++) {
		if (quoted && text[i] == '\\')
			i++;
		else if (text[i] == '"')
			quoted = !quoted;
		else if (!quoted && (text[i] == ',' || text[i] == '[' || text[i] == '{'))
			count++;
	}
	return count;
}

static bool check_limits(const char *text, size_t length, size_t max_depth, size_t max_values,
			 struct error *err)
{
	if (json_find_too_deep(text, length, max_depth) < length)
		return error_set(err, ERR_TOO_LARGE, "JSON is nested more than %zu deep",
				 max_depth);
	return length <= max_values || json_count_values(text, length) <= max_values ||
	       error_set(err, ERR_TOO_LARGE, "JSON has more than %zu values", max_values);
}

bool json_check_record(const char *text, size_t length, struct error *err)
{
	return check_limits(text, length, JSON_RECORD_DEPTH_LIMIT, JSON_RECORD_VALUE_LIMIT, err);
}

static bool parse(const char *text, size_t length, json_t **value, json_error_t *why,
		  struct error *err)
{
	json_t *parsed = json_loadb(length ? text : "", length,
				    JSON_REJECT_DUPLICATES | JSON_DECODE_ANY | JSON_ALLOW_NUL, why);

	if (!parsed && length && (why->line > 1 || memchr(text, '\n', length - 1)))
		return error_set(err, ERR_BAD_JSON, "%s, at line %d, column %d", why->text,
				 why->line, why->column);
	if (!parsed)
		return error_set(err, ERR_BAD_JSON, "%s, at column %d", why->text, why->column);
	*value = parsed;
	return true;
}

bool json_parse(const char *text, size_t length, json_t **value, struct error *err)
{
	json_error_t why;

	return json_check_record(text, length, err) && parse(text, length, value, &why, err);
}

/* The code unit of a \uXXXX escape at `text`, or 0. */
static unsigned long escaped_unit(const char *text)
{
	char digits[5] = { 0 };

	if (text[0] != '\\' || text[1] != 'u' || strnlen(text + 2, 4) < 4)
		return 0;
	memcpy(digits, text + 2, 4);
	return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtoul(digits, NULL, 16) : 0;
}

static void replace_lone_surrogates(char *text)
{
	static const char replacement[4] = { 'f', 'f', 'f', 'd' };

	for (char *at = strchr(text, '\\'); at && at[1]; at = strchr(at + 2, '\\')) {
		unsigned long unit = escaped_unit(at);

		if ((unit & 0xFC00) == 0xD800 && (escaped_unit(at + 6) & 0xFC00) == 0xDC00)
			at += 6;
		else if ((unit & 0xF800) == 0xD800)
			memcpy(at + 2, replacement, sizeof(replacement));
	}
}

static bool is_too_wide(const char *number, size_t length)
{
	OWNED(str) char *copy = string_copy_bytes(number, length);
	json_error_t why;
	OWNED(json) json_t *parsed = json_loads(copy, JSON_DECODE_ANY, &why);

	return !parsed && json_error_code(&why) == json_error_numeric_overflow &&
	       (size_t)why.position == length;
}

/* Copies the text with quotes around each number that 64 bits cannot hold. */
static void quote_wide_numbers(const char *text, size_t length, struct buffer *out)
{
	bool quoted = false;

	for (size_t at = 0, end; at < length; at = end) {
		end = at;
		while (!quoted && end < length && text[end] && strchr("0123456789+-.eE", text[end]))
			end++;
		if (end - at >= strlen("1e309") && is_too_wide(text + at, end - at)) {
			buffer_printf(out, "\"%.*s\"", (int)(end - at), text + at);
			continue;
		}
		if (end == at)
			end += quoted && text[at] == '\\' && at + 1 < length ? 2 : 1;
		quoted ^= text[at] == '"';
		buffer_add(out, text + at, end - at);
	}
}

static bool parse_mended(const char *text, size_t length, size_t max_values, json_t **value,
			 json_error_t *why, struct error *err)
{
	OWNED(buffer) struct buffer mended = { 0 };

	/* Mending touches no quote, bracket or comma, so the counts hold after it. */
	if (!check_limits(text, length, JSON_DEPTH_LIMIT, max_values, err))
		return false;
	buffer_add_text(&mended, "");
	text_add_readable(&mended, text, length);
	replace_lone_surrogates(mended.data);
	return parse(mended.data, mended.length, value, why, err);
}

bool json_parse_foreign(const char *text, size_t length, json_t **value, struct error *err)
{
	OWNED(buffer) struct buffer quoted = { 0 };
	json_error_t why = { 0 };
	struct error ignored;

	if (parse_mended(text, length, JSON_VALUE_LIMIT, value, &why, err))
		return true;
	if (json_error_code(&why) != json_error_numeric_overflow)
		return false;
	/* One such number must not cost a whole call, and as text it keeps every digit. */
	quote_wide_numbers(text, length, &quoted);
	return json_parse_large(quoted.data, quoted.length, JSON_VALUE_LIMIT, value, &ignored);
}

bool json_parse_large(const char *text, size_t length, size_t max_values, json_t **value,
		      struct error *err)
{
	json_error_t why;

	return parse_mended(text, length, max_values, value, &why, err);
}

json_t *json_from_bytes(const void *bytes, size_t length)
{
	OWNED(buffer) struct buffer readable = { 0 };

	if (length == 0 || !text_is_clean(bytes, length)) {
		text_add_readable(&readable, bytes, length);
		bytes = buffer_text(&readable);
		length = readable.length;
	}
	json_t *value = json_stringn_nocheck(bytes, length);
	if (!value)
		abort();
	return value;
}

json_t *json_from_text(const char *text)
{
	return text ? json_from_bytes(text, strlen(text)) : json_null();
}

json_t *json_figure(double value)
{
	OWNED(str) char *digits = string_format("%.*g", DBL_DIG, value);
	json_t *rounded = json_real(strtod(digits, NULL));

	return rounded ? rounded : json_real(value);
}

void json_set_bytes(json_t *object, const char *key, const void *bytes, size_t length)
{
	json_put(object, key, json_from_bytes(bytes, length));
	if (text_is_clean(bytes, length))
		return;

	OWNED(str) char *exact_key = string_format("%sBase64", key);
	OWNED(buffer) struct buffer encoded = { 0 };

	text_add_base64(&encoded, bytes, length);
	json_set_text(object, exact_key, buffer_text(&encoded));
}

bool json_get_bytes(const json_t *object, const char *key, struct buffer *out)
{
	OWNED(str) char *exact_key = string_format("%sBase64", key);
	const json_t *exact = json_object_get(object, exact_key);
	const json_t *text = json_object_get(object, key);

	if (json_is_string(exact))
		return text_parse_base64(json_string_value(exact), json_string_length(exact), out);
	if (!json_is_string(text))
		return false;
	buffer_add(out, json_string_value(text), json_string_length(text));
	return true;
}

void json_put(json_t *object, const char *key, json_t *value)
{
	OWNED(buffer) struct buffer readable = { 0 };

	if (!value)
		return;
	if (!text_is_clean(key, strlen(key))) {
		text_add_readable(&readable, key, strlen(key));
		key = buffer_text(&readable);
	}
	if (json_object_set_new_nocheck(object, key, value) < 0)
		abort();
}

void json_push(json_t *array, json_t *value)
{
	if (value && json_array_append_new(array, value) < 0)
		abort();
}

void json_set_text(json_t *object, const char *key, const char *text)
{
	if (text)
		json_put(object, key, json_from_text(text));
}

void json_set_integer(json_t *object, const char *key, int64_t value)
{
	json_put(object, key, json_integer(value));
}

void json_set_bool(json_t *object, const char *key, bool value)
{
	json_put(object, key, json_boolean(value));
}

const char *json_get_text(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

const char *json_get_text_or(const json_t *object, const char *key, const char *fallback)
{
	const char *text = json_get_text(object, key);

	return text ? text : fallback;
}

int64_t json_get_integer(const json_t *object, const char *key, int64_t fallback)
{
	const json_t *value = json_object_get(object, key);

	return json_is_integer(value) ? json_integer_value(value) : fallback;
}

bool json_get_bool(const json_t *object, const char *key, bool fallback)
{
	const json_t *value = json_object_get(object, key);

	return json_is_boolean(value) ? json_is_true(value) : fallback;
}

bool json_list_has(const json_t *array, const char *text)
{
	for (size_t i = 0; i < json_array_size(array); i++)
		if (string_is(json_string_value(json_array_get(array, i)), text))
			return true;
	return false;
}

void json_overlay(json_t *base, const json_t *over)
{
	const char *key;
	json_t *value;

	json_object_foreach ((json_t *)over, key, value) {
		json_t *under = json_object_get(base, key);

		if (json_is_object(under) && json_is_object(value))
			json_overlay(under, value);
		else
			json_put(base, key, json_deep_copy(value));
	}
}

const char *json_type_words(const json_t *value)
{
	static const char *const words[] = {
		[JSON_OBJECT] = "a mapping",	  [JSON_ARRAY] = "a list",
		[JSON_STRING] = "text",		  [JSON_INTEGER] = "a whole number",
		[JSON_REAL] = "a decimal number", [JSON_TRUE] = "true",
		[JSON_FALSE] = "false",		  [JSON_NULL] = "empty",
	};

	return value ? words[json_typeof(value)] : "absent";
}
