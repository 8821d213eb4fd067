/* What a guard's program answers. */
#include <string.h>

#include "broker/guard/answer.h"
#include "fuzz.h"

bool fuzz_guard(const char *bytes, size_t size)
{
	OWNED(str) char *text = string_copy_bytes(bytes, size);
	OWNED(json) json_t *answer = NULL;
	struct error err;

	if (!guard_answer_read(text, size, 1, &answer, &err)) {
		REQUIRE(!answer);
		return false;
	}

	const json_t *decision = json_object_get(answer, "decision");
	const json_t *reason = json_object_get(answer, "reason");
	const json_t *args = json_object_get(answer, "args");
	const json_t *score = json_object_get(answer, "score");

	REQUIRE(strlen(json_string_value(decision)) == json_string_length(decision));
	REQUIRE(string_is(json_string_value(decision), "edit") ? json_is_object(args) : !args);
	REQUIRE(!reason || strlen(json_string_value(reason)) == json_string_length(reason));
	REQUIRE(!score || json_is_number(score));
	REQUIRE(json_object_size(answer) == 1U + !!reason + !!args + !!score);
	return true;
}
