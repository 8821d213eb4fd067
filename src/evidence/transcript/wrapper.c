#include "evidence/transcript/wrapper.h"

#include <string.h>

#include "base/json.h"
#include "base/units.h"

#define HEAD_END "\nOutput:\n"
#define HEAD_MAX 256
#define TIMING_MAX 24
/* Parsing a longer text would hold up a live run, for the sake of one line. */
#define JSON_MAX (16 * KIB)

/* Codex: a few lines such as "Wall time: 1 seconds", and then "Output:". */
static bool remove_head(struct buffer *text, int64_t *status)
{
	static const char *const leads[] = { "Process exited with code ", "Exit code: " };
	const char *start = buffer_text(text);
	const char *end = memmem(start, text->length < HEAD_MAX ? text->length : HEAD_MAX, HEAD_END,
				 strlen(HEAD_END));

	if (!end || !(string_starts(start, "Chunk ID: ") || string_starts(start, "Wall time: ") ||
		      string_starts(start, "Exit code: ")))
		return false;
	for (size_t i = 0; i < COUNT_OF(leads); i++) {
		const char *lead = memmem(start, (size_t)(end - start), leads[i], strlen(leads[i]));

		if (lead)
			*status = strtoll(lead + strlen(leads[i]), NULL, 10);
	}
	buffer_consume(text, (size_t)(end - start) + strlen(HEAD_END));
	return true;
}

/* mini-swe-agent: {"returncode": 0, "output": "..."}. */
static bool remove_object(struct buffer *text, int64_t *status)
{
	OWNED(json) json_t *object = NULL;
	struct error not_json;

	if (text->length > JSON_MAX || *buffer_text(text) != '{' ||
	    !json_parse(text->data, text->length, &object, &not_json))
		return false;

	const json_t *code = json_object_get(object, "returncode");
	const json_t *output = json_object_get(object, "output");

	if (json_object_size(object) != 2 || !json_is_integer(code) || !json_is_string(output))
		return false;
	*status = json_integer_value(code);
	buffer_truncate(text, 0);
	buffer_add(text, json_string_value(output), json_string_length(output));
	return true;
}

size_t wrapper_timing_length(const char *text)
{
	static const char before[] = "Wall time: ", after[] = " seconds\nOutput:";
	size_t length = strlen(before);

	if (!string_starts(text, before))
		return 0;
	length += strspn(text + length, "0123456789.");
	return length < TIMING_MAX && string_starts(text + length, after) ? length + strlen(after)
									  : 0;
}

int64_t wrapper_remove(struct buffer *text)
{
	int64_t status = 0;

	return remove_head(text, &status) || remove_object(text, &status) ? status : 0;
}
