#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/scope.h"

struct unit {
	const char *name;
	int64_t factor;
};

/* The forms that we print come first, largest first, down to the factor 1. */
static const struct unit durations[] = {
	{ "d", 86400000 },   { "h", 3600000 },	   { "m", 60000 },
	{ "s", 1000 },	     { "ms", 1 },	   { "", 1000 },
	{ "min", 60000 },    { "sec", 1000 },	   { "mins", 60000 },
	{ "secs", 1000 },    { "second", 1000 },   { "seconds", 1000 },
	{ "minute", 60000 }, { "minutes", 60000 }, { "hr", 3600000 },
	{ "hrs", 3600000 },  { "hour", 3600000 },  { "hours", 3600000 },
	{ "day", 86400000 }, { "days", 86400000 }, { 0 },
};

static const struct unit sizes[] = {
	{ "TiB", 1LL << 40 },
	{ "GiB", 1 << 30 },
	{ "MiB", 1 << 20 },
	{ "KiB", 1 << 10 },
	{ "B", 1 },
	{ "", 1 },
	{ "T", 1LL << 40 },
	{ "G", 1 << 30 },
	{ "M", 1 << 20 },
	{ "K", 1 << 10 },
	{ "Ti", 1LL << 40 },
	{ "Gi", 1 << 30 },
	{ "Mi", 1 << 20 },
	{ "Ki", 1 << 10 },
	{ "TB", 1000000000000 },
	{ "GB", 1000000000 },
	{ "MB", 1000000 },
	{ "kB", 1000 },
	{ 0 },
};

bool units_parse_integer(const char *text, int64_t min, int64_t max, int64_t *value,
			 struct error *err)
{
	const char *digits = text + (text[0] == '-');

	errno = 0;
	long long parsed = strtoll(text, NULL, 10);
	if (!digits[0] || digits[strspn(digits, "0123456789")] || errno || parsed < min ||
	    parsed > max)
		return error_set(err, ERR_BAD_VALUE,
				 "'%.60s' is not a whole number from %" PRId64 " to %" PRId64, text,
				 min, max);
	*value = parsed;
	return true;
}

#define DIGITS "0123456789."

/* Adds one number with its unit to *sum, and moves *text past them. NULL if there is none. */
static const struct unit *parse_part(const char **text, const struct unit *units, double *sum)
{
	size_t digits = strspn(*text, DIGITS);
	char *end;
	double number = strtod(*text, &end);

	if (digits == 0 || end != *text + digits)
		return NULL;
	end += strspn(end, " ");

	size_t length = strcspn(end, DIGITS " ");

	for (const struct unit *unit = units; unit->name; unit++)
		if (strlen(unit->name) == length && strncasecmp(end, unit->name, length) == 0) {
			*sum += number * (double)unit->factor;
			*text = end + length + strspn(end + length, " ");
			return unit;
		}
	return NULL;
}

/* A duration may have several parts, each with a smaller unit than the last. "1h30" is unclear. */
static bool parse_quantity(const char *text, const struct unit *units, double max, int64_t *value)
{
	double sum = 0;
	const struct unit *unit = parse_part(&text, units, &sum);

	while (unit && *text) {
		const struct unit *next =
			units == durations ? parse_part(&text, units, &sum) : NULL;

		if (!next || !unit->name[0] || !next->name[0] || next->factor >= unit->factor)
			return false;
		unit = next;
	}
	if (!unit || sum < 1 || sum > max)
		return false;
	*value = (int64_t)(sum + 0.25);
	return true;
}

bool units_parse_duration(const char *text, int64_t *ms, struct error *err)
{
	if (!parse_quantity(text, durations, 365.0 * 86400000, ms))
		return error_set(
			err, ERR_BAD_VALUE,
			"'%.60s' is not a duration from 1ms to 365d; write one like 30s or 1h30m",
			text);
	return true;
}

bool units_parse_size(const char *text, int64_t *bytes, struct error *err)
{
	if (!parse_quantity(text, sizes, (double)(1LL << 50), bytes))
		return error_set(err, ERR_BAD_VALUE,
				 "'%.60s' is not a size from 1B to 1024TiB; write one like 256MiB",
				 text);
	return true;
}

static struct units_text format_quantity(int64_t value, const struct unit *unit)
{
	struct units_text out;

	while (unit->factor > 1 && (value == 0 || value % unit->factor != 0))
		unit++;
	(void)snprintf(out.text, sizeof(out.text), "%" PRId64 "%s", value / unit->factor,
		       unit->name);
	return out;
}

struct units_text units_format_duration(int64_t ms)
{
	return format_quantity(ms, durations);
}

struct units_text units_format_size(int64_t bytes)
{
	return format_quantity(bytes, sizes);
}
