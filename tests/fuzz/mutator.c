/*
 * Most changes to bytes end at jansson, as a syntax error. So half of the changes here replace one
 * JSON value, wherever it stands in the input, with an awkward one or with another of the input's.
 */
#include <string.h>

#include "fuzz.h"

static const char *const awkward[] = {
	"null",
	"true",
	"false",
	"0",
	"-1",
	"1.5",
	"1e308",
	"-1e308",
	"2147483648",
	"9223372036854775807",
	"-9223372036854775808",
	"\"\"",
	"\"\\u0000\"",
	"\"a\\u0000b\"",
	"\"\\u001b\\u202e\\n\"",
	"\"..\"",
	"\"/\"",
	"\"{{\"",
	"[]",
	"[null]",
	"[[]]",
	"[{}]",
	"[\"\"]",
	"{}",
	"{\"\":null}",
};

struct span {
	const char *start;
	size_t length; /* 0 if there is none */
};

static size_t draw(unsigned *seed, size_t count)
{
	return (size_t)rand_r(seed) % count;
}

/* The first member's value or list's first item after a random place. */
static struct span pick_value(const char *text, size_t size, unsigned *seed)
{
	for (size_t at = draw(seed, size) + 1; at < size; at++) {
		if (text[at - 1] != ':' && text[at - 1] != '[')
			continue;

		const size_t flags = JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_ALLOW_NUL;
		json_error_t end;
		OWNED(json) json_t *value = json_loadb(text + at, size - at, flags, &end);

		if (value)
			return (struct span){ text + at, (size_t)end.position };
	}
	return (struct span){ text, 0 };
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t max_size, unsigned seed)
{
	if (size == 0 || draw(&seed, 2))
		return LLVMFuzzerMutate(bytes, size, max_size);

	const char *text = (const char *)bytes, *word = awkward[draw(&seed, COUNT_OF(awkward))];
	struct span old = pick_value(text, size, &seed);
	struct span new = draw(&seed, 2) ? pick_value(text, size, &seed)
					 : (struct span){ word, strlen(word) };
	size_t before = (size_t)(old.start - text);
	OWNED(buffer) struct buffer changed = { 0 };

	if (!old.length || !new.length || size - old.length + new.length > max_size)
		return LLVMFuzzerMutate(bytes, size, max_size);
	buffer_add(&changed, text, before);
	buffer_add(&changed, new.start, new.length);
	buffer_add(&changed, old.start + old.length, size - before - old.length);
	memcpy(bytes, changed.data, changed.length);
	return changed.length;
}
