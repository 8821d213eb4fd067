/* Gemini's own format, generateContent. */
#include "model/wire/gemini/format.h"

#include "model/codes.h"
#include "model/wire/call.h"
#include "model/wire/content.h"
#include "model/wire/dialect.h"
#include "model/wire/ending.h"
#include "model/wire/members.h"
#include "model/wire/usage.h"
#include "model/wire/wire.h"

#define JSON_SCHEMA "parametersJsonSchema"
#define OPENAPI_SCHEMA "parameters"

/* ---- Requests ---- */

static json_t *open_request(const struct request_options *options)
{
	json_t *request = json_object();

	if (options->max_output_tokens > 0)
		json_set_integer(wire_options(&wire_gemini, request), options->output_cap,
				 options->max_output_tokens);
	return request;
}

/* The older kind of schema stays in `rest`, and is written from there. */
static void read_tool(json_t *declaration, struct parts *tools)
{
	struct part *tool = offer_read(declaration, NULL, JSON_SCHEMA, tools);

	if (!tool->args) {
		tool->args = gemini_schema_read(json_object_get(declaration, OPENAPI_SCHEMA));
		tool->place = OPENAPI_SCHEMA;
	}
}

static json_t *write_tool(const struct part *tool)
{
	json_t *written = offer_write(tool, NULL, JSON_SCHEMA);

	if (tool->rest && string_is(tool->place, OPENAPI_SCHEMA))
		(void)json_object_del(written, JSON_SCHEMA);
	return written;
}

/* A stream often ends with an empty text. The server refuses it, and Gemini CLI its whole event. */
static bool is_blank(const struct part *part, const void *context)
{
	return content_is_stray(part, context) ||
	       (part->kind == PART_TEXT && json_string_length(part->text) == 0 &&
		!json_object_get(part->rest, "thoughtSignature"));
}

static bool is_no_turn_of_a_model(const struct part *part, const void *context)
{
	return part->kind == PART_RESULT || part->kind == PART_OPAQUE || is_blank(part, context);
}

static void make_history(struct message *message)
{
	parts_remove_if(&message->parts, is_no_turn_of_a_model, NULL);
	if (message->parts.count == 0)
		message_free(message);
}

/* ---- Replies ---- */

static struct reply_usage read_usage(const json_t *usage)
{
	struct reply_usage read = {
		.input = usage_count(usage, "promptTokenCount") +
			 usage_count(usage, "toolUsePromptTokenCount"),
		.output = usage_count(usage, "candidatesTokenCount") +
			  usage_count(usage, "thoughtsTokenCount"),
		.cached = usage_count(usage, "cachedContentTokenCount"),
	};
	int64_t total = usage_count(usage, "totalTokenCount");

	if (total > read.input + read.output)
		read.output = total - read.input;
	if (read.cached > read.input)
		read.cached = 0;
	read.known = read.input + read.output > 0;
	return read;
}

/* Leaves nothing in which a client could find a call or its arguments, but what is recorded. */
static void keep_known_members(struct part *part)
{
	static const char *const known[] = { "thought", "thoughtSignature", "inlineData" };
	json_t *kept = json_object();

	for (size_t i = 0; i < COUNT_OF(known); i++)
		json_put(kept, known[i], json_incref(json_object_get(part->rest, known[i])));
	json_decref(part->rest);
	part->rest = kept;
}

static struct message read_answer(json_t *content)
{
	OWNED(json)
	json_t *item = json_pack("{s:s, s:o*}", "role", "model", "parts",
				 json_deep_copy(json_object_get(content, "parts")));

	gemini_respell(item);

	struct message message = gemini_read_item(item);

	(void)json_object_del(message.rest, "parts");
	for (size_t i = 0; i < message.parts.count; i++) {
		struct part *part = &message.parts.items[i];

		if (part->kind == PART_MEDIA && !json_object_get(part->rest, "inlineData"))
			part->kind = PART_OPAQUE;
		if (part->kind != PART_OPAQUE && part->kind != PART_RESULT)
			keep_known_members(part);
	}
	parts_remove_if(&message.parts, is_blank, NULL);
	return message;
}

/* Only the first candidate is read, and only that one is written. */
static bool read_reply(json_t *whole, struct model_reply *reply, struct error *err)
{
	json_t *candidate = json_array_get(json_object_get(whole, "candidates"), 0);
	json_t *around = members_copy(candidate);
	OWNED(json) json_t *content = member_take(around, "content");
	const char *reason = json_get_text(candidate, "finishReason");

	reply->usage = read_usage(json_object_get(whole, "usageMetadata"));
	reply->raw = json_incref(whole);
	reply->rest = members_copy(whole);
	json_put(reply->rest, "candidates", json_pack("[o]", around));
	messages_push(&reply->messages, read_answer(content));
	ending_read(reply, reason);
	if (json_get_text(json_object_get(whole, "promptFeedback"), "blockReason"))
		reply->stop = STOP_REFUSAL;
	return candidate || reply->stop == STOP_REFUSAL ||
	       error_set(err, ERR_MODEL_BAD_REPLY, "the reply has no candidates");
}

/* The provider's own word, unless the reply has been changed, or came in another format. */
static const char *finish_reason(enum reply_stop stop, const char *sent)
{
	if (sent && *sent && stop != STOP_TOOLS && ending_find(sent) == stop)
		return sent;
	if (stop == STOP_REFUSAL)
		return "SAFETY";
	if (stop == STOP_UNKNOWN)
		return "OTHER";
	return stop == STOP_LENGTH || stop == STOP_CONTEXT ? "MAX_TOKENS" : "STOP";
}

static json_t *write_usage(const struct reply_usage *usage)
{
	json_t *written = json_object();

	json_set_integer(written, "promptTokenCount", usage->input);
	json_set_integer(written, "candidatesTokenCount", usage->output);
	json_set_integer(written, "totalTokenCount", usage->input + usage->output);
	if (usage->cached > 0)
		json_set_integer(written, "cachedContentTokenCount", usage->cached);
	return written;
}

static json_t *write_reply(const struct model_reply *reply)
{
	json_t *sent = json_array_get(json_object_get(reply->rest, "candidates"), 0);
	json_t *whole = members_copy(reply->rest), *candidate = members_copy(sent);
	json_t *parts = json_array();

	for (size_t i = 0; i < reply->messages.count; i++)
		gemini_write_parts(&reply->messages.items[i].parts, parts);
	json_put(candidate, "content", json_pack("{s:s, s:o}", "role", "model", "parts", parts));
	json_set_text(candidate, "finishReason",
		      finish_reason(reply->stop, json_get_text(sent, "finishReason")));
	json_set_integer(candidate, "index", 0);
	json_put(whole, "candidates", json_pack("[o]", candidate));
	members_fill(whole, json_pack("{s:o}", "usageMetadata", write_usage(&reply->usage)));
	return whole;
}

/* ---- Errors ---- */

static const char *status_name(int status)
{
	static const struct {
		int status;
		const char *name;
	} names[] = {
		{ 401, "UNAUTHENTICATED" }, { 403, "PERMISSION_DENIED" },
		{ 404, "NOT_FOUND" },	    { 429, "RESOURCE_EXHAUSTED" },
		{ 500, "INTERNAL" },	    { 504, "DEADLINE_EXCEEDED" },
	};

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (names[i].status == status)
			return names[i].name;
	return status < 500 ? "INVALID_ARGUMENT" : "UNAVAILABLE";
}

/* Here `code` is the status, so a code in words becomes the reason of a detail. */
static json_t *write_error(int status, json_t *error)
{
	json_t *written = json_object(), *details = json_object_get(error, "details");
	const char *code = json_get_text(error, "code");

	json_set_integer(written, "code", status);
	json_set_text(written, "message", json_get_text_or(error, "message", ""));
	json_set_text(written, "status", json_get_text_or(error, "status", status_name(status)));
	if (json_is_array(details))
		json_put(written, "details", json_incref(details));
	else if (code)
		json_put(written, "details",
			 json_pack("[{s:s, s:s, s:s}]", "@type",
				   "type.googleapis.com/google.rpc.ErrorInfo", "reason", code,
				   "domain", "agent-cage"));
	return json_pack("{s:o}", "error", written);
}

const struct wire wire_gemini = {
	.name = "gemini",
	.path = "/models/*:generateContent",
	.stream_path = "/models/*:streamGenerateContent",
	.has_preview_versions = true,
	.key_header = "x-goog-api-key",
	.counting = { "/models/*:countTokens", "generateContentRequest", "totalTokens" },

	.allowed = gemini_allowed,
	.respell = gemini_respell,
	.history = "contents",
	.system = "systemInstruction",
	.system_is_item = true,
	.options = "generationConfig",
	.output_cap = "maxOutputTokens",
	.open = open_request,
	.tool_group = "functionDeclarations",
	.read_tool = read_tool,
	.write_tool = write_tool,
	.read_item = gemini_read_item,
	.write_item = gemini_write_item,
	.make_history = make_history,
	.ids_are_optional = true,

	.read_reply = read_reply,
	.write_reply = write_reply,
	.write_error = write_error,

	.fold = gemini_fold,
	.unfold = gemini_unfold,
	.write_events = gemini_write_events,
	.has_bare_errors = true,

	.dialect = &gemini_dialect,
};
