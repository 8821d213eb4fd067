#include "broker/guard/answer.h"

#include <string.h>

#include "base/keys.h"
#include "base/text.h"
#include "broker/codes.h"

#define QUOTED_BYTES 100

static const char *const decisions[] = { "allow", "deny", "edit", "ask", "halt", "pass", NULL };

static const struct key answer_keys[] = {
	{ "decision", KEY_TEXT, .required = true, .choices = decisions },
	{ "reason", KEY_TEXT },
	{ "args", KEY_OBJECT },
	{ "score", KEY_NUMBER, .min = INT64_MIN, .max = INT64_MAX },
	{ "act", KEY_INTEGER },
	{ 0 },
};

static bool parse(const char *text, size_t length, json_t **answer, struct error *err)
{
	OWNED(buffer) struct buffer quoted = { 0 };
	struct error ignored;

	if (strspn(text, " \t\r\n") >= length)
		return error_set(err, ERR_GUARD_FAILED, "it printed no answer");
	if (json_parse_foreign(text, length, answer, &ignored) && json_is_object(*answer))
		return true;
	text_add_printable(&quoted, text, text_prefix_bytes(text, length, QUOTED_BYTES),
			   TEXT_ONE_LINE);
	return error_set(err, ERR_GUARD_FAILED, "its answer is not one JSON object: %s",
			 buffer_text(&quoted));
}

/* Many programs write every member, and null for those that do not apply. */
static void remove_nulls(json_t *answer)
{
	for (const struct key *key = answer_keys; key->name; key++)
		if (json_is_null(json_object_get(answer, key->name)))
			(void)json_object_del(answer, key->name);
}

/* No NUL may hide the rest of it. A reason may quote the act, whose bytes the agent chose. */
static void tidy_text(json_t *answer, const char *name)
{
	const json_t *value = json_object_get(answer, name);
	const char *text = json_string_value(value);

	if (text)
		json_put(answer, name,
			 json_from_bytes(text, text_prefix_bytes(text, json_string_length(value),
								 ANSWER_REASON_BYTES)));
}

bool guard_answer_read(const char *text, size_t length, uint64_t seq, json_t **out,
		       struct error *err)
{
	OWNED(json) json_t *answer = NULL;

	if (!parse(text, length, &answer, err))
		return false;
	remove_nulls(answer);
	tidy_text(answer, "decision");
	tidy_text(answer, "reason");
	if (!keys_check(NULL, answer, answer_keys, err))
		return error_wrap(err, "its answer");

	int64_t answered = json_get_integer(answer, "act", (int64_t)seq);
	bool edits = string_is(json_get_text(answer, "decision"), "edit");

	if (answered != (int64_t)seq)
		return error_set(err, ERR_GUARD_FAILED, "it answered for act %lld, and not %llu",
				 (long long)answered, (unsigned long long)seq);
	if (edits != json_is_object(json_object_get(answer, "args")))
		return error_set(err, ERR_GUARD_FAILED, "%s",
				 edits ? "its edit has no 'args'"
				       : "its answer has 'args', and is no edit");
	(void)json_object_del(answer, "act");
	*out = MOVE(answer, NULL);
	return true;
}

void guard_explain_exit(int status, struct buffer *errors, struct error *why)
{
	enum { NOT_FOUND = 127 };

	error_fill(why, ERR_GUARD_FAILED, "it exited with %d%s%.300s", status,
		   errors->length ? ": " : "", buffer_last_line(errors));
	if (status == NOT_FOUND)
		error_append(why, "; an interpreter, command or library from outside /usr needs "
				  "the guard's own 'mounts' or 'image'");
}
