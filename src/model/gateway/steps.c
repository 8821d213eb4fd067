#include "model/gateway/steps.h"

#include <string.h>

#include "base/units.h"
#include "model/gateway/allow_list.h"

#define KEPT_MAX (128 * MIB)
#define UNUSED_REQUESTS_MAX 64 /* after which a step is dropped */
#define VALUE_BYTES 200	       /* about what a value takes, parsed and described */

enum item_kind { ITEM_OTHER, ITEM_TURN, ITEM_RESULTS };

struct step {
	const struct wire *wire;
	struct step *before;
	struct buffer bytes; /* as the workload sent them, with the comma before them */
	size_t values;	     /* toward the limit of a request */
	enum item_kind last_kind;
	struct passage written;
	int64_t used; /* the number of the last request that had it */
};

/* An item, from the end of the one before it. Empty if the history could not be found. */
struct span {
	size_t start, end, values;
};

struct body {
	const char *text;
	size_t size;
	size_t history; /* the offset after the bracket that opens it, or 0 */
};

/* ---- Finding items. On text that is no JSON these give nonsense, and the parser refuses. ---- */

static bool is_space(char byte)
{
	return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

static size_t skip_spaces(const struct body *body, size_t at)
{
	while (at < body->size && is_space(body->text[at]))
		at++;
	return at;
}

/* The offset of the comma, colon or bracket after the key or value at `at`; at most the size. */
static size_t skip_value(const struct body *body, size_t at)
{
	size_t depth = 0;

	for (bool quoted = false; at < body->size; at++) {
		char byte = body->text[at];

		if (quoted && byte == '\\')
			at++;
		else if (byte == '"')
			quoted = !quoted;
		else if (quoted)
			continue;
		else if (byte == '[' || byte == '{')
			depth++;
		else if (byte == ']' || byte == '}' ? depth-- == 0
						    : depth == 0 && (byte == ',' || byte == ':'))
			return at;
	}
	return body->size;
}

static bool has_at(const struct body *body, size_t at, const char *bytes, size_t length)
{
	return at <= body->size && length <= body->size - at &&
	       memcmp(body->text + at, bytes, length) == 0;
}

static size_t find_history(const struct body *body, const struct wire *wire)
{
	OWNED(str) char *key = string_format("\"%s\"", wire->history);

	for (size_t at = skip_spaces(body, 0) + 1; at < body->size;) {
		size_t value = skip_spaces(body, skip_value(body, at) + 1);

		if (has_at(body, skip_spaces(body, at), key, strlen(key)))
			return has_at(body, value, "[", 1) ? value + 1 : 0;
		at = skip_value(body, value) + 1;
	}
	return 0;
}

/* `at` is the end of the item before, or the start of the history. */
static struct span find_item(const struct body *body, size_t at, json_t *item)
{
	size_t end = skip_value(body, skip_spaces(body, at) + (at > body->history));

	while (end > at && is_space(body->text[end - 1]))
		end--;
	return (struct span){ at, end, allow_list_count(body->text + at, end - at, item) };
}

/* ---- Known steps ---- */

static size_t weight(const struct step *step)
{
	return sizeof(*step) + step->bytes.capacity + 2 * step->written.text.capacity +
	       VALUE_BYTES * (step->written.values + (step->written.declared ? step->values : 0));
}

static void step_free(struct step *step)
{
	buffer_free(&step->bytes);
	passage_free(&step->written);
	free(step);
}

/* A step is used whenever a later one of its history is, so none outlives the one before it. */
static void drop_unused(struct steps *steps, bool all)
{
	size_t kept = 0;

	steps->bytes = 0;
	for (size_t i = 0; i < steps->count; i++) {
		struct step *step = steps->items[i];

		if (all || steps->requests - step->used > UNUSED_REQUESTS_MAX) {
			step_free(step);
			continue;
		}
		steps->bytes += weight(step);
		steps->items[kept++] = step;
	}
	steps->count = kept;
}

/* The last known step of the history, or NULL. */
static struct step *find_known(const struct steps *steps, const struct wire *wire,
			       const struct body *body)
{
	struct step *last = NULL;
	size_t end = body->history;

	for (size_t i = 0; i < steps->count && body->history; i++) {
		struct step *step = steps->items[i];
		const struct buffer *bytes = &step->bytes;
		/* A turn can be known both without some of its results and with them. */
		bool is_longer =
			last && step->before == last->before && bytes->length > last->bytes.length;
		size_t start = is_longer ? end - last->bytes.length : end;

		if (step->wire == wire && (step->before == last || is_longer) &&
		    bytes->length > 0 && has_at(body, start, bytes->data, bytes->length)) {
			last = step;
			end = start + bytes->length;
		}
	}
	return last;
}

static enum item_kind kind_of(struct message *message)
{
	if (message->role == ROLE_ASSISTANT)
		return ITEM_TURN;
	return messages_count(&(struct messages){ message, 1 }, PART_RESULT) > 0 ? ITEM_RESULTS
										 : ITEM_OTHER;
}

static bool continues_step(enum item_kind before, struct message *message)
{
	enum item_kind kind = kind_of(message);

	return kind == ITEM_TURN ? before == ITEM_TURN
				 : kind == ITEM_RESULTS && before != ITEM_OTHER;
}

/* ---- Reading ---- */

/* Parses the body with a null in place of its history up to `end`, and takes that out again. */
static bool parse_rest(struct intake *intake, const struct body *body, size_t end,
		       size_t known_values, struct error *err)
{
	OWNED(buffer) struct buffer rest = { 0 };

	if (!intake->last)
		return allow_list_parse(body->text, body->size, 0, &intake->rest, err);
	buffer_add(&rest, body->text, body->history);
	buffer_add_text(&rest, "null");
	buffer_add(&rest, body->text + end, body->size - end);
	return allow_list_parse(rest.data, rest.length, known_values, &intake->rest, err) &&
	       json_array_remove(json_object_get(intake->rest, intake->wire->history), 0) == 0;
}

static bool read_after(const struct steps *steps, struct step *last, const struct wire *wire,
		       const struct body *body, struct intake *out, struct error *err)
{
	size_t end = body->history, values = 0;

	intake_free(out);
	*out = (struct intake){ wire, .last = last, .body = body->text, .size = body->size };
	for (const struct step *step = last; step; step = step->before) {
		end += step->bytes.length;
		values += step->values;
	}
	if (!parse_rest(out, body, end, values, err))
		return false;

	json_t *history = json_object_get(out->rest, wire->history);

	out->spans = memory_new(json_array_size(history), sizeof(*out->spans));
	for (size_t i = 0; i < json_array_size(history) && body->history; i++) {
		out->spans[i] = find_item(body, end, json_array_get(history, i));
		end = out->spans[i].end;
	}
	if (!allow_list_check(wire, &steps->allowance, out->rest, err))
		return false;
	if (json_is_string(history))
		(void)parts_add(&messages_add(&out->messages, ROLE_USER)->parts, PART_TEXT,
				json_incref(history));
	for (size_t i = 0; i < json_array_size(history); i++)
		messages_push(&out->messages, wire->read_item(json_array_get(history, i)));
	(void)json_object_del(out->rest, wire->history);
	return true;
}

bool steps_read(struct steps *steps, const struct wire *wire, const char *text, size_t size,
		struct intake *out, struct error *err)
{
	struct body body = { text, size };

	*out = (struct intake){ 0 };
	steps->requests++;
	drop_unused(steps, steps->bytes > KEPT_MAX);
	body.history = find_history(&body, wire);

	struct step *last = find_known(steps, wire, &body);
	bool ok = read_after(steps, last, wire, &body, out, err);

	if (ok && last && out->messages.count > 0 &&
	    continues_step(last->last_kind, out->messages.items))
		ok = read_after(steps, last->before, wire, &body, out, err);
	/* A refusal names a place in the body, so it comes from reading all of it. */
	if (!ok && (!last || !read_after(steps, NULL, wire, &body, out, err)))
		return false;
	for (struct step *step = out->last; step; step = step->before)
		step->used = steps->requests;
	return true;
}

bool steps_check_opening(struct steps *steps, struct hash opening, struct intake *intake,
			 struct error *err)
{
	if (!intake->last || hash_equal(intake->last->written.opening, opening))
		return true;

	OWNED(intake) struct intake before = *intake;

	drop_unused(steps, true);
	if (!steps_read(steps, before.wire, before.body, before.size, intake, err))
		return false;
	json_decref(intake->rest);
	intake->rest = json_incref(before.rest);
	return true;
}

void steps_recall(const struct steps *steps, struct passage *whole)
{
	for (size_t i = 0; i < steps->count; i++)
		if (steps->items[i]->used == steps->requests)
			passage_add(whole, &steps->items[i]->written);
}

void steps_recall_declared(const struct steps *steps, json_t *tools)
{
	for (size_t i = 0; i < steps->count; i++)
		if (steps->items[i]->used == steps->requests)
			(void)json_array_extend(tools, steps->items[i]->written.declared);
}

bool steps_take(const struct steps *steps, struct intake *intake, struct messages *out)
{
	if (intake->taken == intake->messages.count)
		return false;

	struct step *step = memory_new(1, sizeof(*step));

	*step = (struct step){ intake->wire, intake->last, .used = steps->requests };
	do {
		const struct span *span = &intake->spans[intake->taken];
		struct message *message = &intake->messages.items[intake->taken++];

		buffer_add(&step->bytes, intake->body + span->start, span->end - span->start);
		step->values += span->values;
		step->last_kind = kind_of(message);
		messages_push(out, MOVE(*message, (struct message){ 0 }));
	} while (intake->taken < intake->messages.count &&
		 continues_step(step->last_kind, &intake->messages.items[intake->taken]));
	intake->last = step;
	intake->unkept = step;
	return true;
}

void steps_keep(struct steps *steps, struct intake *intake, struct passage *written)
{
	struct step *step = MOVE(intake->unkept, NULL);

	step->written = MOVE(*written, (struct passage){ 0 });
	steps->bytes += weight(step);
	*ARRAY_PUSH(steps->items, steps->count) = step;
}

void steps_free(struct steps *steps)
{
	for (size_t i = 0; i < steps->count; i++)
		step_free(steps->items[i]);
	free(steps->items);
}

void intake_free(struct intake *intake)
{
	if (intake->unkept)
		step_free(intake->unkept);
	json_decref(intake->rest);
	messages_free(&intake->messages);
	free(intake->spans);
	*intake = (struct intake){ 0 };
}
