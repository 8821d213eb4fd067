#include "broker/steps/reward.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "broker/codes.h"
#include "world/value.h"

#define SPACE " \t\r\n"

static json_t *number_of(double value)
{
	return value == trunc(value) && fabs(value) < 1e15 ? json_integer((json_int_t)value)
							   : json_figure(value);
}

/* Rounding must not take it past the largest number there is. */
static bool is_in_range(double value)
{
	return fabs(value) <= 1e300;
}

bool reward_from_text(const char *text, size_t length, json_t **rewards, struct error *err)
{
	OWNED(str) char *copy = string_copy_bytes(text, length);
	const char *start = copy + strspn(copy, SPACE);
	size_t digits = strspn(start, "0123456789+-.eE");
	char *end;
	double value = strtod(start, &end);

	if (!digits || end != start + digits || end + strspn(end, SPACE) != copy + length ||
	    !is_in_range(value))
		return error_set(err, ERR_REWARD_MALFORMED,
				 "reward.txt must hold one finite number, and holds '%.80s'", copy);
	*rewards = json_pack("{s:o}", REWARD_NAME, number_of(value));
	return true;
}

bool reward_from_json(const char *text, size_t length, json_t **rewards, struct error *err)
{
	OWNED(json) json_t *given = NULL, *read = json_object();
	struct error cause;
	const char *name;
	json_t *value;

	if (!json_parse_foreign(text, length, &given, &cause))
		return error_set(err, ERR_REWARD_MALFORMED, "reward.json: %.400s", cause.message);
	if (!json_object_size(given) || json_object_size(given) > REWARD_COUNT_LIMIT)
		return error_set(err, ERR_REWARD_MALFORMED,
				 "reward.json must be a mapping of 1 to %d names to numbers",
				 REWARD_COUNT_LIMIT);
	json_object_foreach (given, name, value) {
		double number = json_is_true(value) ? 1 : json_number_value(value);

		if (!value_is_name(name))
			return error_set(err, ERR_REWARD_MALFORMED,
					 "reward.json: the name '%.80s' is not " VALUE_NAME_RULE,
					 name);
		if ((!json_is_number(value) && !json_is_boolean(value)) || !is_in_range(number))
			return error_set(err, ERR_REWARD_MALFORMED,
					 "reward.json: '%s' must be a finite number", name);
		json_put(read, name, number_of(number));
	}
	*rewards = MOVE(read, NULL);
	return true;
}

struct pytest_summary {
	char line[256]; /* the start of the current one, without colours */
	size_t length;
	bool in_escape, has_begun, has_ended, has_failure, was_interrupted;
	size_t passes;
};

static bool starts_with_any(const char *line, const char *const *words)
{
	while (*words && !string_starts(line, *words))
		words++;
	return *words != NULL;
}

/* As in "=== 1 failed, 2 passed in 0.12s ===", or without the bars. */
static bool is_last_line(const char *line)
{
	const char *counts = line + strspn(line, "= "), *time = strstr(counts, " in ");

	return isdigit((unsigned char)counts[0]) && time && isdigit((unsigned char)time[4]);
}

/* The agent's code prints here too. So a failure anywhere counts, and nothing takes it back. */
static void take_line(struct pytest_summary *summary)
{
	static const char *const good[] = { "PASSED ", "XFAIL ", NULL };
	static const char *const bad[] = { "FAILED ", "ERROR ", "XPASS ", NULL };
	const char *line = summary->line;

	if (line[0] == '=' && strstr(line, "= short test summary info =")) {
		summary->has_begun = true;
		summary->has_ended = false;
	} else if (line[0] == '=' && strstr(line, "= test session starts =")) {
		summary->has_ended = false;
	} else if (line[0] == '!' && (strstr(line, "! KeyboardInterrupt") ||
				      strstr(line, "! _pytest.outcomes.Exit"))) {
		summary->was_interrupted = true;
	} else if (summary->has_begun && is_last_line(line)) {
		summary->has_ended = true;
		summary->has_failure |= strstr(line, " failed") || strstr(line, " error");
	} else if (summary->has_begun) {
		summary->passes += starts_with_any(line, good);
		summary->has_failure |= starts_with_any(line, bad);
	}
}

static void read_summary(struct pytest_summary *summary, const char *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (bytes[i] == '\n') {
			summary->line[MOVE(summary->length, 0)] = '\0';
			summary->in_escape = false;
			take_line(summary);
		} else if (summary->in_escape || bytes[i] == '\033') {
			summary->in_escape = !isalpha((unsigned char)bytes[i]);
		} else if (summary->length < sizeof(summary->line) - 1) {
			summary->line[summary->length++] = bytes[i];
		}
	}
}

bool reward_from_pytest(const char *text, size_t length, json_t **rewards, struct error *err)
{
	struct pytest_summary summary = { 0 };

	read_summary(&summary, text, length);
	if (!summary.has_ended)
		return error_set(err, ERR_REWARD_MISSING,
				 "the verifier printed no whole summary of 'pytest -rA'");
	/* One signal, after the first test has passed, leaves a summary with no failure. */
	if (!summary.has_failure && summary.was_interrupted)
		return error_set(err, ERR_REWARD_MISSING,
				 "pytest was interrupted before it had run all its tests");
	if (!summary.has_failure && !summary.passes)
		return error_set(err, ERR_REWARD_MISSING,
				 "the summary of 'pytest -rA' has no test that passed or failed");
	*rewards = json_pack("{s:i}", REWARD_NAME, !summary.has_failure);
	return true;
}

json_t *reward_mean(const json_t *list)
{
	json_t *means = json_object(), *unused;
	size_t count = json_array_size(list);
	const char *name;

	for (size_t i = 0; i < count; i++) {
		json_object_foreach (json_array_get(list, i), name, unused) {
			double sum = 0;

			for (size_t j = 0; j < count; j++)
				sum += json_number_value(
					json_object_get(json_array_get(list, j), name));
			json_put(means, name, number_of(sum / (double)count));
		}
	}
	return means;
}

static bool one_reaches(const json_t *rewards, const char *name, const json_t *least)
{
	const json_t *value = json_object_get(rewards, name);

	return value && json_number_value(value) >= json_number_value(least);
}

bool reward_reaches(const json_t *rewards, json_t *least)
{
	const char *name;
	json_t *value;

	if (json_is_number(least))
		return one_reaches(rewards, REWARD_NAME, least);
	json_object_foreach (least, name, value)
		if (!one_reaches(rewards, name, value))
			return false;
	return true;
}
