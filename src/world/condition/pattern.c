#include "world/condition/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define BASE_STEPS 2000000
#define STEPS_PER_BYTE 32
#define HEAP_LIMIT_KIB (32 * 1024)

struct compiled_pattern {
	char *text;
	pcre2_code *code;
};

struct budget {
	size_t steps;
	size_t position;
};

static const pcre2_code *find(const struct patterns *patterns, const char *pattern)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (string_is(patterns->items[i].text, pattern))
			return patterns->items[i].code;
	return NULL;
}

bool patterns_add(struct patterns *patterns, const char *pattern, struct error *err)
{
	const uint32_t options = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_AUTO_CALLOUT;
	PCRE2_UCHAR cause[200];
	PCRE2_SIZE offset;
	int failure;

	if (find(patterns, pattern))
		return true;

	pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options,
					 &failure, &offset, NULL);
	if (!code) {
		(void)pcre2_get_error_message(failure, cause, sizeof(cause));
		return error_set(err, ERR_BAD_VALUE, "the pattern '%.200s': %s, at offset %zu",
				 pattern, (const char *)cause, (size_t)offset);
	}
	*ARRAY_PUSH(patterns->items, patterns->count) =
		(struct compiled_pattern){ string_copy(pattern), code };
	return true;
}

/*
 * PCRE2's own match limit starts again at each place in the text, and does not count the bytes
 * that a repeat runs over, so `\w+@` would still take quadratic time. This counts both.
 */
static int spend(pcre2_callout_block *block, void *context)
{
	struct budget *budget = context;
	size_t now = block->current_position;
	size_t cost = 1 + (now > budget->position ? now - budget->position : 0);

	if (cost > budget->steps)
		return PCRE2_ERROR_MATCHLIMIT;
	budget->steps -= cost;
	budget->position = now;
	return 0;
}

enum truth patterns_search(const struct patterns *patterns, const char *pattern, const char *text,
			   size_t length)
{
	size_t steps = BASE_STEPS + STEPS_PER_BYTE * length;

	return patterns_search_within(patterns, pattern, text, length, &steps);
}

enum truth patterns_search_within(const struct patterns *patterns, const char *pattern,
				  const char *text, size_t length, size_t *steps)
{
	const pcre2_code *code = find(patterns, pattern);
	struct budget budget = { .steps = *steps };

	if (!code)
		return TRUTH_UNDECIDED;

	pcre2_match_context *context = pcre2_match_context_create(NULL);
	pcre2_match_data *match = pcre2_match_data_create(1, NULL);

	if (!context || !match)
		abort();
	(void)pcre2_set_heap_limit(context, HEAP_LIMIT_KIB);
	(void)pcre2_set_callout(context, spend, &budget);

	int result = pcre2_match(code, (PCRE2_SPTR)text, length, 0, 0, match, context);

	*steps = budget.steps;
	pcre2_match_data_free(match);
	pcre2_match_context_free(context);
	if (result >= 0)
		return TRUTH_YES;
	return result == PCRE2_ERROR_NOMATCH ? TRUTH_NO : TRUTH_UNDECIDED;
}

void patterns_free(struct patterns *patterns)
{
	for (size_t i = 0; i < patterns->count; i++) {
		free(patterns->items[i].text);
		pcre2_code_free(patterns->items[i].code);
	}
	free(patterns->items);
	*patterns = (struct patterns){ 0 };
}
