#include "broker/workload/harness/message.h"

#include <string.h>

#include "base/keys.h"

/* clang-format off */
#define OP { "op", KEY_TEXT }
#define ID { "id", KEY_INTEGER, .required = true }
/* clang-format on */

static const struct key start_keys[] = {
	OP,
	{ "protocol", KEY_INTEGER, .required = true },
	{ "harness", KEY_MAP, .item = &keys_text_item },
	{ "defaults", KEY_OBJECT },
	{ "check", KEY_BOOL },
	{ 0 },
};

static const struct key call_keys[] = {
	OP,
	ID,
	{ "tool", KEY_TEXT, .required = true },
	{ "args", KEY_OBJECT },
	{ "size", KEY_INTEGER, .max = HARNESS_BODY_MAX },
	{ "maxOutput", KEY_INTEGER, .min = 1, .max = HARNESS_BODY_MAX },
	{ 0 },
};

static const struct key id_keys[] = { OP, ID, { 0 } };

static const char *const endings[] = { "completed", "limit", "error", "interrupted", NULL };

static const struct key end_keys[] = {
	OP,
	{ "outcome", KEY_TEXT, .required = true, .choices = endings },
	{ "reason", KEY_TEXT },
	{ "reply", KEY_ANY }, /* a model's text, which may hold a NUL */
	{ 0 },
};

static const struct {
	const char *name;
	const struct key *keys;
} ops[] = {
	[OP_START] = { "start", start_keys }, [OP_TOOLS] = { "tools", id_keys },
	[OP_CALL] = { "call", call_keys },    [OP_CANCEL] = { "cancel", id_keys },
	[OP_END] = { "end", end_keys },
};

void harness_message_free(struct harness_message *message)
{
	if (!message)
		return;
	json_decref(message->members);
	buffer_free(&message->body);
	free(message);
}

void harness_reader_free(struct harness_reader *reader)
{
	buffer_free(&reader->line);
	harness_message_free(MOVE(reader->message, NULL));
}

/* The version comes first, since another one may have other members. */
static bool check_members(struct harness_message *message, struct error *err)
{
	const char *name = json_get_text_or(message->members, "op", "");
	int64_t protocol = json_get_integer(message->members, "protocol", HARNESS_PROTOCOL);
	const json_t *reply = json_object_get(message->members, "reply");

	if (protocol != HARNESS_PROTOCOL)
		return error_set(err, ERR_BAD_MESSAGE,
				 "it is of protocol %lld, and this agent-cage speaks %d",
				 (long long)protocol, HARNESS_PROTOCOL);
	if (reply && !json_is_string(reply))
		return error_set(err, ERR_BAD_MESSAGE, "'reply' must be text");
	for (message->op = 0; message->op < COUNT_OF(ops); message->op++)
		if (string_is(name, ops[message->op].name))
			return keys_check(NULL, message->members, ops[message->op].keys, err);
	return error_set(err, ERR_BAD_MESSAGE,
			 "its 'op' must be start, tools, call, cancel or end");
}

static bool parse_line(struct harness_reader *reader, struct error *err)
{
	OWNED(buffer) struct buffer line = MOVE(reader->line, (struct buffer){ 0 });
	struct error why;

	reader->message = memory_new(1, sizeof(*reader->message));
	if (json_parse_large(buffer_text(&line), line.length, HARNESS_VALUES_MAX,
			     &reader->message->members, &why) &&
	    check_members(reader->message, &why)) {
		reader->message->bytes =
			line.length + (size_t)json_get_integer(reader->message->members, "size", 0);
		return true;
	}
	return error_set(err, ERR_BAD_MESSAGE, "a message from the harness: %s", why.message);
}

static void take(struct buffer *to, const char **bytes, size_t *size, size_t count)
{
	buffer_add(to, *bytes, count);
	*bytes += count;
	*size -= count;
}

bool harness_read(struct harness_reader *reader, const char **bytes, size_t *size,
		  struct harness_message **message, struct error *err)
{
	*message = NULL;
	if (!reader->message) {
		const char *end = memchr(*bytes, '\n', *size);
		size_t count = end ? (size_t)(end - *bytes) + 1 : *size;

		if (reader->line.length + count > HARNESS_LINE_MAX)
			return error_set(err, ERR_BAD_MESSAGE,
					 "a line from the harness is longer than the limit of %s",
					 units_format_size(HARNESS_LINE_MAX).text);
		take(&reader->line, bytes, size, count);
		if (!end)
			return true;
		if (!parse_line(reader, err))
			return false;
	}

	struct buffer *body = &reader->message->body;
	size_t due = (size_t)json_get_integer(reader->message->members, "size", 0) - body->length;

	if (due <= *size)
		*message = MOVE(reader->message, NULL);
	take(body, bytes, size, due < *size ? due : *size);
	return true;
}
