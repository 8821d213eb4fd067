#include "world/spelling.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "world/value.h"

#define DIGITS "0123456789"
#define SPACES " \t\r\n"

/* Each of these appends a part of a number as C spells it, and returns what follows. */

static const char *read_whole_part(const char *text, struct buffer *plain)
{
	size_t count = strspn(text, DIGITS);
	bool may_group = count >= 1 && count <= 3 && text[0] != '0';

	buffer_add(plain, text, count);
	text += count;
	for (; may_group && (*text == ',' || *text == '_') && strspn(text + 1, DIGITS) == 3;
	     text += 4)
		buffer_add(plain, text + 1, 3);
	return text;
}

static const char *read_fraction(const char *text, struct buffer *plain)
{
	size_t length =
		text[0] == '.' && strspn(text + 1, DIGITS) ? 1 + strspn(text + 1, DIGITS) : 0;

	if (text[length] == 'e' || text[length] == 'E') {
		size_t start = length + 1 + (text[length + 1] == '+' || text[length + 1] == '-');

		if (strspn(text + start, DIGITS))
			length = start + strspn(text + start, DIGITS);
	}
	buffer_add(plain, text, length);
	return text + length;
}

/* Reads the number at *text, and moves past it. NULL if there is none. */
static json_t *read_number(const char **text)
{
	OWNED(buffer) struct buffer plain = { 0 };
	size_t sign = **text == '-' || **text == '+';
	const char *digits = *text + sign;
	size_t count = strspn(digits, DIGITS);

	if (count ? count > 1 && digits[0] == '0' : digits[0] != '.' || !strspn(digits + 1, DIGITS))
		return NULL;
	buffer_add(&plain, *text, sign);

	const char *fraction = read_whole_part(digits, &plain);

	*text = read_fraction(fraction, &plain);
	errno = 0;

	long long whole = strtoll(buffer_text(&plain), NULL, 10);

	if (*text == fraction && !errno)
		return json_integer(whole);

	double real = strtod(buffer_text(&plain), NULL);

	return json_real(isinf(real) ? copysign(DBL_MAX, real) : real);
}

/* NULL too for a text with a NUL, which would hide the rest of it. */
static const char *whole_text(const json_t *value)
{
	const char *text = json_string_value(value);

	return text && strlen(text) == json_string_length(value) ? text : NULL;
}

json_t *spelling_number(json_t *value)
{
	const char *text = whole_text(value);

	if (!text)
		return json_is_number(value) ? json_incref(value) : NULL;
	text += strspn(text, SPACES);

	OWNED(json) json_t *number = read_number(&text);

	return text[strspn(text, SPACES)] ? NULL : MOVE(number, NULL);
}

json_t *spelling_number_within(json_t *value)
{
	const char *text = whole_text(value), *start = text ? strpbrk(text, DIGITS) : NULL;

	if (!start)
		return NULL;
	start -= start > text && start[-1] == '.';
	start -= start > text && start[-1] == '-';

	OWNED(json) json_t *number = read_number(&start);

	return strpbrk(start, DIGITS) ? NULL : MOVE(number, NULL);
}

bool spelling_is(const json_t *value, const char *word)
{
	const char *text = whole_text(value);

	if (!text)
		return false;
	text += strspn(text, SPACES);
	if (strncasecmp(text, word, strlen(word)) != 0)
		return false;
	text += strlen(word);
	return !text[strspn(text, SPACES)];
}

static bool spells(json_t *text, json_t *value)
{
	if (json_is_boolean(value))
		return spelling_is(text, json_is_true(value) ? "true" : "false");

	OWNED(json) json_t *number = json_is_number(value) ? spelling_number(text) : NULL;

	return value_equal(number, value);
}

bool spelling_equal(json_t *a, json_t *b)
{
	const char *key;
	json_t *member;

	if (!a || !b)
		return false;
	if (json_is_string(a) != json_is_string(b))
		return json_is_string(a) ? spells(a, b) : spells(b, a);
	if (json_typeof(a) != json_typeof(b) || (!json_is_array(a) && !json_is_object(a)))
		return value_equal(a, b);
	if (value_size(a) != value_size(b))
		return false;
	for (size_t i = 0; i < json_array_size(a); i++)
		if (!spelling_equal(json_array_get(a, i), json_array_get(b, i)))
			return false;
	json_object_foreach (a, key, member)
		if (!spelling_equal(member, json_object_get(b, key)))
			return false;
	return true;
}

bool spelling_is_among(json_t *value, json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (spelling_equal(value, json_array_get(list, i)))
			return true;
	return false;
}
