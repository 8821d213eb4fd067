/* The items of a Gemini history. A part has no type: the member that it holds tells its kind. */
#include "model/wire/call.h"
#include "model/wire/gemini/format.h"
#include "model/wire/members.h"

#define RESULT "functionResponse"

/* What Google documents for a call that no Gemini model made. */
#define NO_SIGNATURE "skip_thought_signature_validator"

static const struct call_form function_call = {
	NULL, "id", "args", ARGS_AS_OBJECT, .wrapper = "functionCall", .wraps_id = true,
};

/* ---- Reading ---- */

static void read_parts(json_t *rest, struct parts *parts);

/* A response is any object. Most clients wrap a text in one member, and the rest is read whole. */
static json_t *text_of_response(json_t *response)
{
	static const char *const wrappers[] = { "output", "error", "result", "content" };
	OWNED(buffer) struct buffer text = { 0 };

	for (size_t i = 0; i < COUNT_OF(wrappers) && json_object_size(response) == 1; i++)
		if (json_is_string(json_object_get(response, wrappers[i])))
			return json_incref(json_object_get(response, wrappers[i]));
	if (response)
		json_add_compact(&text, response);
	return json_from_bytes(text.data, text.length);
}

static void read_result(json_t *sent, struct parts *parts)
{
	struct part *result = parts_add(parts, PART_RESULT, NULL);

	result->rest = members_copy(sent);

	json_t *holder = member_unshare(result->rest, RESULT);
	json_t *response = json_object_get(holder, "response");
	const json_t *error = json_object_get(response, "error");

	result->id = member_take_name(holder, "id");
	result->tool = member_take_name(holder, "name");
	result->text = text_of_response(response);
	result->failed = error && !json_is_null(error) && !json_is_false(error);
	read_parts(holder, &result->inner);
}

static void read_call(json_t *sent, struct parts *parts)
{
	(void)call_read(&function_call, sent, parts);
}

static void read_media(json_t *sent, struct parts *parts)
{
	parts_add(parts, PART_MEDIA, NULL)->rest = members_copy(sent);
}

static const struct {
	const char *member;
	void (*read)(json_t *sent, struct parts *parts);
} payloads[] = {
	{ "functionCall", read_call },
	{ RESULT, read_result },
	{ "inlineData", read_media },
	{ "fileData", read_media },
};

static void read_text(json_t *sent, struct parts *parts)
{
	bool has_text = json_is_string(json_object_get(sent, "text"));
	bool is_thought = has_text ? json_get_bool(sent, "thought", false)
				   : json_get_text(sent, "thoughtSignature") != NULL;
	enum part_kind other = has_text ? PART_TEXT : PART_OPAQUE;
	struct part *part = parts_add(parts, is_thought ? PART_REASONING : other, NULL);

	part->rest = json_is_object(sent) ? members_copy(sent) : json_incref(sent);
	part->text = member_take_string(part->rest, "text");
}

/* A part should hold one thing. If it holds more, each becomes a part, so that none is hidden. */
static void read_part(json_t *sent, struct parts *parts)
{
	OWNED(json) json_t *around = members_copy(sent);
	json_t *held[COUNT_OF(payloads)] = { 0 };
	bool holds_any = false;

	for (size_t i = 0; i < COUNT_OF(payloads); i++)
		if (json_is_object(json_object_get(sent, payloads[i].member))) {
			held[i] = member_take(around, payloads[i].member);
			holds_any = true;
		}
	if (!holds_any) {
		read_text(sent, parts);
	} else if (json_string_length(json_object_get(sent, "text")) > 0) {
		OWNED(json)
		json_t *words = json_pack("{s:o, s:o*}", "text", member_take(around, "text"),
					  "thought", member_take(around, "thought"));

		read_text(words, parts);
	}
	for (size_t i = 0; i < COUNT_OF(payloads); i++) {
		if (!held[i])
			continue;
		json_put(around, payloads[i].member, held[i]);
		payloads[i].read(around, parts);
		(void)json_object_clear(around);
	}
}

static void read_parts(json_t *rest, struct parts *parts)
{
	json_t *list = json_object_get(rest, "parts");

	if (json_is_string(list))
		(void)parts_add(parts, PART_TEXT, json_incref(list));
	for (size_t i = 0; i < json_array_size(list); i++)
		read_part(json_array_get(list, i), parts);
	if (parts->count > 0)
		(void)json_object_del(rest, "parts");
}

/* Results come in the user's role, though clients also call it "tool" or "function". */
struct message gemini_read_item(json_t *item)
{
	bool is_models = string_is(json_get_text(item, "role"), "model");
	struct message message = { is_models ? ROLE_ASSISTANT : ROLE_USER,
				   .rest = members_copy(item) };

	read_parts(message.rest, &message.parts);
	return message;
}

/* ---- Writing ---- */

static json_t *write_result(const struct part *result)
{
	json_t *written = members_copy(result->rest);
	json_t *holder = member_unshare(written, RESULT);
	OWNED(buffer) struct buffer said = { 0 };

	part_get_text(result, &said);

	OWNED(json) json_t *text = json_stringn(buffer_text(&said), said.length);
	OWNED(json) json_t *sent = text_of_response(json_object_get(holder, "response"));
	bool is_as_read = holder && json_equal(text, sent);

	holder = member_object(written, RESULT);
	member_put_name(holder, "id", result->id);
	member_put_name(holder, "name", result->tool);
	if (!result->rest)
		member_put_name(holder, "name", "unnamed");
	if (!is_as_read)
		json_put(holder, "response",
			 json_pack("{s:O}", result->failed ? "error" : "output", text));
	for (size_t i = 0; i < result->inner.count; i++) {
		const struct part *inner = &result->inner.items[i];

		if (!inner->text && inner->rest)
			json_push(member_list(holder, "parts"), json_incref(inner->rest));
	}
	return written;
}

/* NULL for what the server would not take: an empty text, or reasoning from elsewhere. */
static json_t *write_part(const struct part *part)
{
	if (part->kind == PART_CALL)
		return call_write(&function_call, part);
	if (part->kind == PART_RESULT)
		return write_result(part);
	if (!part->rest && (part->kind == PART_REASONING || json_string_length(part->text) == 0))
		return NULL;
	if (!part->text)
		return json_copy(part->rest);

	json_t *written = members_copy(part->rest);

	json_put(written, "text", json_incref(part->text));
	return written;
}

void gemini_write_parts(const struct parts *parts, json_t *list)
{
	for (size_t i = 0; i < parts->count; i++) {
		json_t *written = write_part(&parts->items[i]);

		if (written)
			json_push(list, written);
	}
}

/* From Gemini 3 on, the first call of a turn must be signed. */
static void sign_foreign_call(const struct parts *parts, const json_t *list)
{
	const struct messages alone = { &(struct message){ .parts = *parts }, 1 };
	const struct part *first = messages_next(&alone, PART_CALL, &(struct part_cursor){ 0 });

	for (size_t i = 0; first && !first->rest && i < json_array_size(list); i++) {
		if (json_object_get(json_array_get(list, i), function_call.wrapper)) {
			json_set_text(json_array_get(list, i), "thoughtSignature", NO_SIGNATURE);
			return;
		}
	}
}

void gemini_write_item(const struct message *message, json_t *items)
{
	OWNED(json) json_t *item = members_copy(message->rest), *list = json_array();

	if (!message->rest)
		json_set_text(item, "role", message->role == ROLE_ASSISTANT ? "model" : "user");
	gemini_write_parts(&message->parts, list);
	sign_foreign_call(&message->parts, list);
	if (json_array_size(list) > 0)
		json_put(item, "parts", json_incref(list));
	if (message->rest || json_array_size(list) > 0)
		json_push(items, json_incref(item));
}
