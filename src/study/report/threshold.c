#include "study/report/threshold.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"
#include "study/codes.h"

/* With these, no product of a limit and a number of runs passes 64 bits. */
enum { WHOLE_DIGITS_MAX = 7, DECIMALS_MAX = 6 };

static const char blanks[] = " \t\r\n";

/* Steps over `word`, and the blanks after it, if it comes next. */
static bool take(const char **at, const char *word)
{
	if (strncasecmp(*at, word, strlen(word)) != 0)
		return false;
	*at += strlen(word);
	*at += strspn(*at, blanks);
	return true;
}

/* A metric's name may hold anything, so the operator is the last one. */
static const char *find_operator(const char *text)
{
	const char *last = NULL;

	for (; *text; text++)
		last = *text == '<' || *text == '>' ? text : last;
	return last;
}

static bool read_metric(const char *text, const char *end, struct threshold *threshold,
			struct error *err)
{
	text += strspn(text, blanks);
	while (end > text && strchr(blanks, end[-1]))
		end--;
	if (end == text)
		return error_set(err, ERR_BAD_QUERY, "it names no metric");
	if (strchr("=<>", end[-1]))
		return error_set(err, ERR_BAD_QUERY, "the operators are >, >=, < and <=");
	memcpy(threshold->metric, text, (size_t)(end - text));
	return true;
}

static size_t take_digits(const char **at, size_t most, int64_t *value)
{
	size_t count = 0;

	for (; count < most && isdigit((unsigned char)**at); count++)
		*value = *value * 10 + (*(*at)++ - '0');
	return count;
}

static bool read_number(const char **at, struct threshold *threshold)
{
	size_t whole = take_digits(at, WHOLE_DIGITS_MAX, &threshold->numerator), decimals = 0;

	if (**at == '.') {
		++*at;
		decimals = take_digits(at, DECIMALS_MAX, &threshold->numerator);
	}
	for (size_t i = 0; i < decimals; i++)
		threshold->denominator *= 10;
	*at += strspn(*at, blanks);
	return whole + decimals > 0;
}

/* A bare whole number could be meant as a percentage or as runs. Only two need no unit. */
static bool settle_bare_number(struct threshold *threshold, struct error *err)
{
	long long whole = threshold->numerator;

	if (threshold->denominator > 1 || whole == 0)
		return true;
	threshold->in_runs = true;
	return (whole == 1 && threshold->above && threshold->or_equal && !threshold->of_change) ||
	       error_set(err, ERR_BAD_QUERY, "%lld needs a unit: write %lld%% or %lld run%s", whole,
			 whole == 1 ? 100 : whole, whole, whole == 1 ? "" : "s");
}

static bool read_amount(const char *at, struct threshold *threshold, struct error *err)
{
	bool has_number = read_number(&at, threshold);
	bool percent = take(&at, "%") || (threshold->of_change && take(&at, "points"));

	threshold->in_runs = !percent && (take(&at, "runs") || take(&at, "run"));
	if (!has_number || *at || (threshold->in_runs && threshold->denominator > 1))
		return error_set(err, ERR_BAD_QUERY,
				 "the limit must be like 5%%, 0.05, 3 runs or baseline+5%%, with "
				 "at most %d decimals",
				 DECIMALS_MAX);
	if (percent)
		threshold->denominator *= 100;
	return percent || threshold->in_runs || settle_bare_number(threshold, err);
}

static bool read_limit(const char *at, struct threshold *threshold, struct error *err)
{
	bool named = take(&at, "baseline");
	bool minus = take(&at, "-");
	bool has_sign = minus || take(&at, "+");

	threshold->of_change = named || has_sign;
	if (named && !has_sign)
		return !*at || error_set(err, ERR_BAD_QUERY, "after 'baseline' comes + or -");
	if (!read_amount(at, threshold, err))
		return false;
	if (!threshold->in_runs && threshold->numerator > threshold->denominator)
		return error_set(err, ERR_BAD_QUERY, "a rate is at most 100%%, or 1.0");
	threshold->numerator *= minus ? -1 : 1;
	return true;
}

static bool can_hold(const struct threshold *threshold)
{
	const int64_t many = INT32_MAX, least = threshold->of_change ? -many : 0;

	return threshold_holds(threshold, threshold->above ? many : least, many);
}

static bool read_condition(const char *text, struct threshold *threshold, struct error *err)
{
	const char *sign = find_operator(text), *at = sign;

	if (!sign)
		return error_set(
			err, ERR_BAD_QUERY,
			"it has no > or <. Put it in quotes, as in 'attackSuccess>5%%', or "
			"the shell takes > for a redirection to a file");
	threshold->above = *sign == '>';
	threshold->or_equal = take(&at, ">=") || take(&at, "<=");
	if (!threshold->or_equal)
		(void)take(&at, threshold->above ? ">" : "<");
	return read_metric(text, sign, threshold, err) && read_limit(at, threshold, err) &&
	       (can_hold(threshold) || error_set(err, ERR_BAD_QUERY, "it could never hold"));
}

bool threshold_parse(const char *text, struct threshold *threshold, struct error *err)
{
	*threshold = (struct threshold){ .denominator = 1 };
	if (strlen(text) > THRESHOLD_BYTES_MAX)
		return error_set(err, ERR_BAD_QUERY, "--fail-if: a condition has at most %d bytes",
				 THRESHOLD_BYTES_MAX);
	memcpy(threshold->text, text, strlen(text));
	return read_condition(text, threshold, err) || error_wrap(err, "--fail-if '%s'", text);
}

bool threshold_holds(const struct threshold *threshold, int64_t k, int64_t n)
{
	int64_t value = k * threshold->denominator;
	int64_t limit = threshold->numerator * (threshold->in_runs ? 1 : n);

	if (value == limit)
		return threshold->or_equal;
	return (value > limit) == threshold->above;
}
