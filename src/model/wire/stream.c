#include "model/wire/stream.h"

#include <ctype.h>
#include <string.h>

#include "model/codes.h"
#include "model/provider/failure.h"
#include "model/provider/protocol.h"
#include "model/wire/values.h"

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

	if (wire->last_data && string_starts(text, wire->last_data)) {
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
static void next_event(const struct wire *wire, const char **at, const char *end,
		       struct buffer *data)
{
	bool is_bare = wire->has_bare_errors && **at == '{';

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
		if (is_bare) {
			buffer_add(data, line, length);
		} else if (length >= 5 && memcmp(line, "data:", 5) == 0) {
			buffer_add(data, line + 5, length - 5);
			buffer_add_char(data, '\n');
		}
	}
}

static bool is_refusal(const struct wire *wire, json_t *whole)
{
	OWNED(reply) struct model_reply reply = { 0 };
	struct error ignored;

	return values_check(values_in_json(whole), &ignored) &&
	       wire->read_reply(whole, &reply, &ignored) && reply.stop == STOP_REFUSAL;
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
		next_event(wire, &at, body + size, &data);
		if (!dispatch(wire, &fold, &data, err))
			return false;
	}
	fold_write_texts(&fold);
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

json_t *stream_salvage(const struct wire *wire, const char *body, size_t size, size_t *events)
{
	OWNED(buffer) struct buffer data = { 0 };
	OWNED(fold) struct fold fold = { json_object(), json_array(), .text_index = json_object() };
	struct error why = { 0 };

	if (values_in_text(body, size) > STREAM_VALUES_MAX)
		return NULL;
	for (const char *at = body; at<body + size; *events += data.length> 0) {
		next_event(wire, &at, body + size, &data);
		if (!dispatch(wire, &fold, &data, &why) && !error_is(&why, ERR_MODEL_BAD_REPLY))
			return NULL;
		/* An error may bring the usage with it. */
		if (fold.error)
			wire->fold(&fold, fold.error);
		json_decref(MOVE(fold.error, NULL));
	}
	fold_write_texts(&fold);
	return check_kept(&fold, &why) ? wire->unfold(&fold) : NULL;
}

static void add_event(const struct wire *wire, const json_t *event, struct buffer *out)
{
	if (wire->names_events)
		buffer_printf(out, "event: %s\n", json_get_text(event, "type"));
	buffer_add_text(out, "data: ");
	json_add_compact(out, event);
	buffer_add_text(out, "\n\n");
}

static void add_events(const struct wire *wire, json_t *events, size_t idle_count,
		       struct buffer *out)
{
	if (idle_count > 0 && wire->idling.follow)
		wire->idling.follow(events, idle_count);
	for (size_t i = 0; i < json_array_size(events) && out->length <= PROVIDER_BODY_MAX; i++)
		add_event(wire, json_array_get(events, i), out);
}

void stream_write(const struct wire *wire, json_t *whole, bool hide_usage, size_t idle_count,
		  struct buffer *out)
{
	OWNED(json) json_t *events = json_array();

	wire->write_events(whole, hide_usage, events);
	add_events(wire, events, idle_count, out);
	if (wire->last_data)
		buffer_printf(out, "data: %s\n\n", wire->last_data);
}

void stream_write_idle(const struct wire *wire, const char *model, size_t number,
		       struct buffer *out)
{
	OWNED(json)
	json_t *event = wire->idling.write_event ? wire->idling.write_event(model, number) : NULL;

	if (event)
		add_event(wire, event, out);
	else
		buffer_add_text(out, "\n\n");
}

void stream_write_failure(const struct wire *wire, json_t *body, size_t idle_count,
			  struct buffer *out)
{
	OWNED(json) json_t *events = json_array();

	/* With no empty line after it, a client that misses the error still finds the stream cut.
	 */
	if (wire->has_bare_errors) {
		json_add_compact(out, body);
		buffer_add_char(out, '\n');
	} else if (wire->idling.write_failure) {
		wire->idling.write_failure(body, events);
	} else {
		json_push(events, json_incref(body));
	}
	add_events(wire, events, idle_count, out);
}
