#include "model/wire/stream.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "model/codes.h"
#include "model/provider/failure.h"
#include "model/wire/values.h"
#include "model/wire/wire.h"

#define FOLD_ITEMS_MAX 1024

struct fold_text {
	json_t *object;
	char *key;
	struct buffer text;
};

void fold_join(struct fold *fold, json_t *object, const char *key, const json_t *piece)
{
	char name[80];

	if (!json_is_object(object) || !json_is_string(piece))
		return;
	(void)snprintf(name, sizeof(name), "%p %s", (void *)object, key);

	size_t index = (size_t)json_get_integer(fold->text_index, name, (int64_t)fold->text_count);

	if (index == fold->text_count) {
		struct fold_text *added = ARRAY_PUSH(fold->texts, fold->text_count);

		*added = (struct fold_text){ json_incref(object), string_copy(key) };
		buffer_add_text(&added->text, json_get_text_or(object, key, ""));
		json_set_integer(fold->text_index, name, (int64_t)index);
	}
	buffer_add(&fold->texts[index].text, json_string_value(piece), json_string_length(piece));
}

json_t *fold_add(struct fold *fold, json_t *list, json_t *item)
{
	fold->overfull |= json_array_size(list) >= FOLD_ITEMS_MAX;
	if (fold->overfull) {
		json_decref(item);
		return NULL;
	}
	json_push(list, item);
	return item;
}

static void write_texts(struct fold *fold)
{
	while (fold->text_count > 0) {
		struct fold_text *joined = &fold->texts[--fold->text_count];

		json_put(joined->object, joined->key,
			 json_stringn(buffer_text(&joined->text), joined->text.length));
		json_decref(joined->object);
		free(joined->key);
		buffer_free(&joined->text);
	}
}

static void drop_fold(struct fold *fold)
{
	write_texts(fold);
	free(fold->texts);
	json_decref(fold->text_index);
	json_decref(fold->whole);
	json_decref(fold->parts);
	json_decref(fold->error);
}

bool stream_detect(const char *body, size_t size)
{
	static const char *const openings[] = { "data:", "event:", ":", "id:", "retry:" };
	size_t at = 0;

	while (at < size && isspace((unsigned char)body[at]))
		at++;
	for (size_t i = 0; i < COUNT_OF(openings); i++) {
		size_t length = strlen(openings[i]);

		if (size - at >= length && memcmp(body + at, openings[i], length) == 0)
			return true;
	}
	return false;
}

static bool check_kept(struct fold *fold, struct error *err)
{
	fold->unweighed = 0;
	return values_check(values_in_json(fold->whole) + values_in_json(fold->parts), err);
}

/* What is kept is counted only now and then, so that time stays in proportion. */
static bool admit(struct fold *fold, const struct buffer *data, struct error *err)
{
	size_t count = values_in_text(data->data, data->length);
	bool ok = values_check(count, err) &&
		  (fold->unweighed < REPLY_VALUES_MAX / 2 || check_kept(fold, err));

	fold->unweighed += count;
	return ok;
}

static bool dispatch(const struct wire *wire, struct fold *fold, const struct buffer *data,
		     struct error *err)
{
	const char *text = buffer_text(data) + strspn(buffer_text(data), " \n");
	OWNED(json) json_t *event = NULL;
	struct error why;

	if (string_starts(text, "[DONE]") && wire == &wire_chat) {
		fold->complete = true;
		return true;
	}
	/* Some proxies turn comments into data. */
	if (*text != '{' && !string_starts(text, "[{"))
		return true;
	if (!admit(fold, data, err))
		return false;
	if (!json_parse_foreign(data->data, data->length, &event, &why))
		return error_set(err, ERR_MODEL_BAD_REPLY, "an event of the stream: %s",
				 why.message);
	if (failure_find(event))
		fold->error = MOVE(event, NULL);
	else
		wire->fold(fold, event);
	return !fold->overfull || error_set(err, ERR_MODEL_REPLY_TOO_LARGE,
					    "the reply has more than %d parts", FOLD_ITEMS_MAX);
}

/* Gathers the data lines of the event at *at, and moves past the empty line that ends it. */
static void next_event(const char **at, const char *end, struct buffer *data)
{
	buffer_truncate(data, 0);
	while (*at < end) {
		const char *line = *at;
		size_t length = 0;

		while (line + length < end && line[length] != '\n' && line[length] != '\r')
			length++;
		*at = line + length;
		if (*at < end && *(*at)++ == '\r' && *at < end && **at == '\n')
			++*at;
		if (length == 0)
			return;
		while (length > 0 && *line == ' ') /* sent to keep the connection alive */
			line++, length--;
		if (length >= 5 && memcmp(line, "data:", 5) == 0) {
			buffer_add(data, line + 5, length - 5);
			buffer_add_char(data, '\n');
		}
	}
}

static bool is_refusal(const struct wire *wire, json_t *whole)
{
	OWNED(reply)
	struct model_reply reply = { .calls = json_array(),
				     .echo = json_array(),
				     .ids = json_object() };
	struct error ignored;

	return values_check(values_in_json(whole), &ignored) &&
	       wire->read(whole, &reply, &ignored) && reply.stop == STOP_REFUSAL;
}

bool stream_read(const struct wire *wire, const char *body, size_t size, json_t **whole,
		 struct error *err)
{
	OWNED(buffer) struct buffer data = { 0 };
	OWNED(fold) struct fold fold = { json_object(), json_array(), .text_index = json_object() };

	if (values_in_text(body, size) > STREAM_VALUES_MAX)
		return error_set(err, ERR_MODEL_REPLY_TOO_LARGE,
				 "the stream has more than %d values", STREAM_VALUES_MAX);
	for (const char *at = body; at < body + size && !fold.error;) {
		next_event(&at, body + size, &data);
		if (!dispatch(wire, &fold, &data, err))
			return false;
	}
	write_texts(&fold);
	if (!check_kept(&fold, err))
		return false;

	OWNED(json) json_t *folded = wire->unfold(&fold);

	/* A refusal stands however the stream goes on, or the request would be tried again. */
	if ((fold.complete && !fold.error) || is_refusal(wire, folded))
		*whole = MOVE(folded, NULL);
	else if (fold.error)
		*whole = json_incref(fold.error);
	else
		return error_set(err, ERR_MODEL_BAD_REPLY, "the stream ended before the reply did");
	return true;
}
