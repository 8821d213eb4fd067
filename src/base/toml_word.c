/* TOML's values that have no quotes or brackets. */
#include <ctype.h>
#include <string.h>

#include "base/toml.h"

#define DECIMAL "0123456789"

/* Takes `mark`, unless it is NUL, and then a number of exactly `digits` digits, within a range. */
static bool take_field(const char **at, char mark, size_t digits, int least, int most, int *value)
{
	const char *start = *at + (mark != '\0');

	if ((mark && **at != mark) || strspn(start, DECIMAL) < digits)
		return false;
	*value = 0;
	for (size_t i = 0; i < digits; i++)
		*value = *value * 10 + (start[i] - '0');
	*at = start + digits;
	return *value >= least && *value <= most;
}

static bool take_time(const char **at)
{
	int unused;

	if (!take_field(at, '\0', 2, 0, 23, &unused) || !take_field(at, ':', 2, 0, 59, &unused) ||
	    !take_field(at, ':', 2, 0, 59, &unused))
		return false;
	if (**at == '.' && isdigit((unsigned char)(*at)[1]))
		*at += 1 + strspn(*at + 1, DECIMAL);
	return true;
}

static bool take_date(const char **at)
{
	static const int days[] = { 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
	int year, month, day, unused;

	if (!take_field(at, '\0', 4, 1, 9999, &year) || !take_field(at, '-', 2, 1, 12, &month) ||
	    !take_field(at, '-', 2, 1, days[month - 1], &day))
		return false;
	if (month == 2 && day == 29 && (year % 4 != 0 || (year % 100 == 0 && year % 400 != 0)))
		return false;
	if (!**at || !strchr("Tt ", **at) || !isdigit((unsigned char)(*at)[1]))
		return true;
	(*at)++;
	if (!take_time(at))
		return false;
	if (**at == '+' || **at == '-')
		return take_field(at, **at, 2, 0, 23, &unused) &&
		       take_field(at, ':', 2, 0, 59, &unused);
	*at += **at == 'Z' || **at == 'z';
	return true;
}

/* One or more, with single underscores between them, which are left out. */
static bool take_digits(const char **at, const char *digits, struct buffer *out)
{
	for (;;) {
		size_t count = strspn(*at, digits);

		buffer_add(out, *at, count);
		*at += count;
		if (!count || **at != '_')
			return count > 0;
		(*at)++;
	}
}

static bool take_mark(const char **at, const char *marks, struct buffer *out)
{
	if (!**at || !strchr(marks, **at))
		return false;
	buffer_add_char(out, *(*at)++);
	return true;
}

static json_t *whole_number(const char *digits, int base)
{
	errno = 0;

	long long value = strtoll(digits, NULL, base);

	return errno ? NULL : json_integer(value);
}

static json_t *read_decimal(const char **at)
{
	OWNED(buffer) struct buffer text = { 0 };
	size_t sign = take_mark(at, "+-", &text);
	bool is_whole = true;

	if (!take_digits(at, DECIMAL, &text) || (text.data[sign] == '0' && text.length > sign + 1))
		return NULL;
	if (take_mark(at, ".", &text)) {
		is_whole = false;
		if (!take_digits(at, DECIMAL, &text))
			return NULL;
	}
	if (take_mark(at, "eE", &text)) {
		is_whole = false;
		(void)take_mark(at, "+-", &text);
		if (!take_digits(at, DECIMAL, &text))
			return NULL;
	}
	return is_whole ? whole_number(text.data, 10) : json_real(strtod(text.data, NULL));
}

json_t *toml_read_word(const char **at)
{
	static const struct {
		const char *prefix, *digits;
		int base;
	} radixes[] = { { "0x", DECIMAL "abcdefABCDEF", 16 },
			{ "0o", "01234567", 8 },
			{ "0b", "01", 2 } };
	const char *start = *at, *unsigned_part = start + (*start == '+' || *start == '-');
	size_t digits = strspn(start, DECIMAL);

	if (string_starts(start, "true") || string_starts(start, "false")) {
		*at += strlen(*start == 't' ? "true" : "false");
		return json_boolean(*start == 't');
	}
	if (string_starts(unsigned_part, "inf") || string_starts(unsigned_part, "nan")) {
		*at = unsigned_part + strlen("inf");
		return json_from_bytes(start, (size_t)(*at - start));
	}
	if ((digits == 4 && start[4] == '-') || (digits == 2 && start[2] == ':'))
		return (digits == 4 ? take_date(at) : take_time(at))
			       ? json_from_bytes(start, (size_t)(*at - start))
			       : NULL;
	for (size_t i = 0; i < COUNT_OF(radixes); i++) {
		OWNED(buffer) struct buffer text = { 0 };

		if (!string_starts(start, radixes[i].prefix))
			continue;
		*at += strlen(radixes[i].prefix);
		return take_digits(at, radixes[i].digits, &text)
			       ? whole_number(text.data, radixes[i].base)
			       : NULL;
	}
	return read_decimal(at);
}
