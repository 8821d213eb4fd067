#include "model/wire/reply.h"

#include <string.h>

#include "model/codes.h"
#include "model/provider/protocol.h"
#include "model/wire/call.h"
#include "model/wire/ending.h"
#include "model/wire/stream.h"
#include "model/wire/text_calls.h"

static bool parse_whole(const struct response *response, json_t **whole, struct error *err)
{
	struct error why;

	return values_check(values_in_text(response->body, response->size), err) &&
	       (json_parse_foreign(response->body, response->size, whole, &why) ||
		error_set(err, ERR_MODEL_BAD_REPLY, "the reply is not usable JSON: %s",
			  why.message));
}

/* It counts again after parsing, since an escape can spell a comma. */
static bool parse(const struct wire *wire, const struct response *response, json_t **whole,
		  struct error *err)
{
	return (stream_detect(response->body, response->size)
			? stream_read(wire, response->body, response->size, whole, err)
			: parse_whole(response, whole, err)) &&
	       values_check(values_in_json(*whole), err);
}

static void find_calls_in_text(struct model_reply *reply, const json_t *tools)
{
	OWNED(buffer) struct buffer text = { 0 };

	if ((reply->stop != STOP_END && reply->stop != STOP_TOOLS) ||
	    messages_count(&reply->messages, PART_CALL) > 0)
		return;
	reply_get_text(reply, &text);
	if (text.length > 0)
		reply->calls_were_text = text_calls_read(text.data, tools, REPLY_CALLS_MAX,
							 &reply->messages.items[0].parts);
}

static bool is_call(const struct part *part, const void *context)
{
	(void)context;
	return part->kind == PART_CALL;
}

/* Some servers give no ending after calls. A stream that was cut leaves arguments short. */
static bool ends_in_whole_call(const struct model_reply *reply)
{
	const struct part *last = NULL;
	struct part_cursor at = { 0 };

	for (const struct part *call; (call = messages_next(&reply->messages, PART_CALL, &at));)
		last = call;
	return last && !last->malformed &&
	       (json_object_size(last->args) > 0 || json_string_length(last->sent_args) > 0);
}

static bool settle_calls(const struct wire *wire, json_t *call_ids, struct model_reply *reply,
			 struct error *err)
{
	OWNED(json) json_t *ids = call_ids ? json_incref(call_ids) : json_object();
	size_t count = messages_count(&reply->messages, PART_CALL);
	struct part_cursor at = { 0 };

	if (reply->stop == STOP_REFUSAL || reply->stop == STOP_CONTEXT) {
		for (size_t i = 0; i < reply->messages.count; i++)
			parts_remove_if(&reply->messages.items[i].parts, is_call, NULL);
		return true;
	}
	if (!values_check_calls(count, err))
		return false;
	if (reply->stop == STOP_UNKNOWN && !*reply->ending && ends_in_whole_call(reply))
		reply->stop = STOP_TOOLS;
	for (struct part *call; (call = messages_next(&reply->messages, PART_CALL, &at));)
		call_make_usable(call, wire->id_characters, ids);
	if (reply->stop == STOP_END && count > 0)
		reply->stop = STOP_TOOLS;
	return true;
}

static bool has_refusal(const struct model_reply *reply)
{
	struct part_cursor at = { 0 };

	for (const struct part *part; (part = messages_next(&reply->messages, PART_REFUSAL, &at));)
		if (part->rest || json_string_length(part->text) > 0)
			return true;
	return false;
}

static bool read_response(const struct wire *wire, const struct response *response,
			  struct model_reply *out, struct error *err)
{
	OWNED(json) json_t *whole = NULL;
	bool parsed = parse(wire, response, &whole, err);

	if (response->status < 200 || response->status > 299 || failure_find(whole)) {
		failure_classify(response, whole, err);
		return false;
	}
	if (!parsed || !wire->read_reply(whole, out, err))
		return false;
	if (has_refusal(out))
		out->stop = STOP_REFUSAL;
	return true;
}

static bool is_refusal_word(const char *word)
{
	return ending_find(word) == STOP_REFUSAL;
}

static bool is_any_word(const char *word)
{
	return *word;
}

static bool is_refusal_type(const char *type)
{
	return string_is(type, "refusal");
}

/* Whether `member` has such a string anywhere. The body is read as text, since it may be broken. */
static bool has_value(const struct response *response, const char *member,
		      bool (*wanted)(const char *))
{
	const char *at = response->body, *end = at + response->size;
	char value[64];

	while ((at = memmem(at, (size_t)(end - at), member, strlen(member)))) {
		size_t length = 0;

		at += strlen(member);
		while (at < end && *at == ' ')
			at++;
		if (at == end || *at != '"')
			continue;
		for (at++; at < end && *at != '"' && length < sizeof(value) - 1; at++)
			value[length++] = *at;
		value[length] = '\0';
		if (wanted(value))
			return true;
	}
	return false;
}

static bool names_policy_stop(const struct response *response)
{
	static const struct {
		const char *member;
		bool (*wanted)(const char *);
	} signs[] = {
		{ "\"code\":", failure_is_policy_code },
		{ "\"reason\":", failure_is_policy_code },
		{ "\"finish_reason\":", is_refusal_word },
		{ "\"native_finish_reason\":", is_refusal_word },
		{ "\"stop_reason\":", is_refusal_word },
		{ "\"finishReason\":", is_refusal_word },
		{ "\"blockReason\":", is_any_word },
		{ "\"refusal\":", is_any_word },
		{ "\"type\":", is_refusal_type },
	};

	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (has_value(response, signs[i].member, signs[i].wanted))
			return true;
	return false;
}

bool reply_read(const struct wire *wire, const struct response *response, struct reply_reading how,
		struct model_reply *out, struct error *err)
{
	*out = (struct model_reply){ 0 };
	if (read_response(wire, response, out, err)) {
		if ((how.is_ours || how.calls_in_text) && wire->leaves_calls_in_text)
			find_calls_in_text(out, how.tools);
		if (settle_calls(wire, how.call_ids, out, err) &&
		    (!how.is_ours || ending_check(out, how.tools, err)))
			return true;
	}
	/* Whatever else is wrong with it, or the request would be sent again. */
	if (!error_is(err, ERR_MODEL_REFUSED) && names_policy_stop(response)) {
		const struct error other = *err;

		error_fill(err, ERR_MODEL_REFUSED,
			   "the provider's safeguards stopped the request; %.800s", other.message);
	}
	return false;
}

static bool is_withheld(const struct part *part, const void *without)
{
	if (part->kind == PART_CALL)
		return json_list_has(without, part->id);
	return part->kind == PART_OPAQUE || part->kind == PART_RESULT;
}

bool reply_write(const struct wire *wire, const struct model_reply *reply, struct reply_writing how,
		 struct buffer *out, struct error *err)
{
	OWNED(reply)
	struct model_reply passed = { .stop = reply->stop,
				      .usage = reply->usage,
				      .rest = json_incref(reply->rest) };

	for (size_t i = 0; i < reply->messages.count; i++) {
		messages_push(&passed.messages, message_copy(&reply->messages.items[i]));
		parts_remove_if(&passed.messages.items[i].parts, is_withheld, how.without);
	}
	if (passed.stop == STOP_TOOLS && messages_count(&passed.messages, PART_CALL) == 0)
		passed.stop = STOP_END;

	OWNED(json) json_t *whole = wire->write_reply(&passed);

	if (how.stream)
		stream_write(wire, whole, how.hide_usage, how.idle_count, out);
	else
		json_add_compact(out, whole);
	return out->length <= PROVIDER_BODY_MAX ||
	       error_set(err, ERR_MODEL_REPLY_TOO_LARGE,
			 "written out, the reply is larger than 64 MiB");
}
