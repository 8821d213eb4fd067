#include "world/loose_json.h"

#include <ctype.h>
#include <string.h>

static json_t *parse(const char *text, size_t length)
{
	struct error ignored;
	json_t *parsed;

	return json_parse_foreign(text, length, &parsed, &ignored) ? parsed : NULL;
}

/* Whether JSON allows this after a backslash. */
static bool is_escape(const char *text, const char *end)
{
	if (*text != 'u')
		return *text && strchr("\"\\/bfnrt", *text);
	for (int i = 1; i <= 4; i++)
		if (end - text <= i || !isxdigit((unsigned char)text[i]))
			return false;
	return true;
}

/* Each of these two appends what starts at `at` as JSON spells it, and returns what follows. */

static const char *mend_string(const char *at, const char *end, struct buffer *out)
{
	const char quote = *at++;

	buffer_add_char(out, '"');
	for (; at < end && *at != quote; at++) {
		bool escapes = *at == '\\' && end - at > 1;

		if (escapes && at[1] == '\'')
			buffer_add_char(out, *++at);
		else if (escapes && is_escape(at + 1, end))
			buffer_add(out, at++, 2);
		else if (*at == '\\' || *at == '"' || (unsigned char)*at < ' ')
			buffer_printf(out, "\\u%04x", (unsigned)*at);
		else
			buffer_add_char(out, *at);
	}
	if (at == end)
		return end;
	buffer_add_char(out, '"');
	return at + 1;
}

static const char *mend_word(const char *at, const char *end, struct buffer *out)
{
	static const char *const words[][2] = { { "True", "true" },
						{ "False", "false" },
						{ "None", "null" } };
	const char *after = at;

	while (after < end && (isalnum((unsigned char)*after) || *after == '_'))
		after++;

	OWNED(str) char *word = string_copy_bytes(at, (size_t)(after - at));
	const char *meant = word;

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (string_is(word, words[i][0]))
			meant = words[i][1];
	if (after < end && *after == ':')
		buffer_printf(out, "\"%s\"", word);
	else
		buffer_add_text(out, meant);
	return after;
}

static void mend(const char *at, const char *end, struct buffer *out)
{
	while (at < end) {
		if (*at == '"' || *at == '\'')
			at = mend_string(at, end, out);
		else if (isalpha((unsigned char)*at) || *at == '_')
			at = mend_word(at, end, out);
		else
			buffer_add_char(out, *at++);
	}
}

json_t *loose_json_parse(const char *text, size_t length)
{
	OWNED(buffer) struct buffer mended = { 0 };

	mend(text, text + length, &mended);
	return parse(buffer_text(&mended), mended.length);
}

/* Where the member at `at` ends: after a value that closes, or at a comma or the object's end. */
static const char *end_of_member(const char *at, const char *end)
{
	bool quoted = false, in_value = false;
	size_t depth = 0;

	for (; at < end; at++) {
		bool closes = false;

		if (quoted && *at == '\\' && end - at > 1) {
			at++;
		} else if (*at == '"') {
			closes = quoted;
			quoted = !quoted;
		} else if (quoted) {
			continue;
		} else if (!depth && (*at == ',' || *at == '}' || *at == ']')) {
			return at;
		} else {
			closes = *at == '}' || *at == ']';
			depth = depth + (*at == '{' || *at == '[') - closes;
			in_value |= *at == ':';
		}
		if (closes && !depth && in_value)
			return at + 1;
	}
	return end;
}

/* One at a time, so that a member that cannot be read costs no other. */
static void add_members(json_t *members, const char *at, const char *end)
{
	for (size_t values = 0; at < end && *at != '}' && *at != ']';) {
		const char *after = end_of_member(at, end);
		OWNED(buffer) struct buffer alone = { 0 };

		buffer_add_char(&alone, '{');
		buffer_add(&alone, at, (size_t)(after - at));
		buffer_add_char(&alone, '}');
		values += json_count_values(alone.data, alone.length);
		if (values > JSON_VALUE_LIMIT)
			return;

		OWNED(json) json_t *member = parse(alone.data, alone.length);

		(void)json_object_update(members, member);
		at = after + (after < end && *after == ',');
	}
}

json_t *loose_json_members(const char *text, size_t length)
{
	OWNED(json) json_t *whole = parse(text, length);
	OWNED(buffer) struct buffer mended = { 0 };
	json_t *members = json_object();

	/* Some servers encode the arguments twice. */
	if (json_is_string(whole)) {
		text = json_string_value(whole);
		length = json_string_length(whole);
	}

	const char *start = memchr(text, '{', length);

	if (start)
		mend(start + 1, text + length, &mended);
	add_members(members, buffer_text(&mended), buffer_text(&mended) + mended.length);
	return members;
}
