/* OpenAI Responses, with no state kept on the server. */
#include "model/wire/parts.h"

/* The API can produce longer arguments than it takes back. */
#define ECHOED_ARGUMENTS_MAX ((size_t)1 << 20)

static json_t *open_request(const struct model_settings *settings, const char *system,
			    json_t *tools)
{
	json_t *request = json_pack("{s:b, s:[s], s:[], s:[]}", "store", false, "include",
				    "reasoning.encrypted_content", "tools", "input");

	for (size_t i = 0; i < json_array_size(tools); i++) {
		json_t *tool = part_tool(json_array_get(tools, i), "parameters");

		json_set_text(tool, "type", "function");
		/* Strict mode would make every optional argument required. */
		json_set_bool(tool, "strict", false);
		json_push(json_object_get(request, "tools"), tool);
	}
	json_set_text(request, "instructions", system);
	if (settings->max_output_tokens > 0)
		json_set_integer(request, "max_output_tokens", settings->max_output_tokens);
	return request;
}

static void add_results(json_t *items, const struct wire_result *results, size_t count)
{
	for (size_t i = 0; i < count; i++)
		json_push(items, json_pack("{s:s, s:s, s:O}", "type", "function_call_output",
					   "call_id", results[i].id, "output", results[i].text));
}

/* Each item comes whole when it is done, so the deltas add nothing. */
static void fold_event(struct fold *fold, json_t *event)
{
	json_t *item = json_object_get(event, "item");

	if (part_is(event, "response.output_item.done") && item)
		(void)fold_add(fold, fold->parts, json_incref(item));
	if (part_is(event, "response.completed") || part_is(event, "response.incomplete") ||
	    part_is(event, "response.failed")) {
		(void)json_object_update(fold->whole, json_object_get(event, "response"));
		fold->complete = true;
	}
	if (part_is(event, "response.failed"))
		json_set_text(fold->whole, "status", "failed");
}

static json_t *unfold(struct fold *fold)
{
	if (json_array_size(json_object_get(fold->whole, "output")) == 0)
		json_put(fold->whole, "output", json_incref(fold->parts));
	return json_incref(fold->whole);
}

static bool is_call(const json_t *item)
{
	return part_is(item, "function_call") || part_is(item, "custom_tool_call");
}

/* A custom tool takes free text, which is given as {"input": TEXT}. The caller owns the result. */
static json_t *arguments_of(const json_t *item)
{
	if (part_is(item, "custom_tool_call"))
		return json_pack("{s:O?}", "input", json_object_get(item, "input"));
	return json_incref(json_object_get(item, "arguments"));
}

static void read_call(struct model_reply *reply, json_t *item)
{
	OWNED(json) json_t *arguments = arguments_of(item);
	json_t *call = part_add_call(reply, json_object_get(item, "call_id"),
				     json_object_get(item, "name"), arguments);

	json_set_text(item, "call_id", json_get_text(call, "id"));
	json_set_text(item, "type", "function_call");
	(void)json_object_del(item, "input");
	part_echo_call(item, call);
	if (json_string_length(json_object_get(item, "arguments")) > ECHOED_ARGUMENTS_MAX)
		json_set_text(item, "arguments", "{\"_omitted\":\"too long to repeat\"}");
}

static void read_message(struct model_reply *reply, const json_t *content)
{
	part_add_text(&reply->text, content);
	for (size_t i = 0; i < json_array_size(content); i++) {
		const json_t *part = json_array_get(content, i);

		if (part_is(part, "refusal")) {
			part_add_text(&reply->text, json_object_get(part, "refusal"));
			reply->stop = STOP_REFUSAL;
		}
	}
}

static void read_item(struct model_reply *reply, json_t *sent)
{
	json_t *item = json_copy(sent);

	json_push(reply->echo, item);
	if (is_call(item))
		read_call(reply, item);
	if (part_is(item, "message"))
		read_message(reply, json_object_get(item, "content"));
	if (part_is(item, "reasoning")) {
		part_add_text(&reply->reasoning, json_object_get(item, "summary"));
		part_add_text(&reply->reasoning, json_object_get(item, "content"));
	}
}

static bool read_reply(json_t *whole, struct model_reply *reply, struct error *err)
{
	json_t *output = json_object_get(whole, "output");
	const char *status = json_get_text(whole, "status");
	const char *cut = json_get_text(json_object_get(whole, "incomplete_details"), "reason");

	reply->usage = part_usage(json_object_get(whole, "usage"), "input_tokens", "output_tokens",
				  "input_tokens_details");
	if (string_is(status, "failed") || string_is(status, "cancelled"))
		return error_set(err, ERR_MODEL_UNAVAILABLE, "the response has %s", status);
	if (!json_is_array(output))
		return error_set(err, ERR_MODEL_BAD_REPLY, "the reply has no output");
	reply->raw = json_incref(output);
	if (cut || string_is(status, "incomplete"))
		reply->stop = string_is(cut, "content_filter") ? STOP_REFUSAL : STOP_LENGTH;
	for (size_t i = 0; i < json_array_size(output); i++)
		if (json_is_object(json_array_get(output, i)))
			read_item(reply, json_array_get(output, i));
	return true;
}

static void describe(json_t *item, json_t *messages)
{
	OWNED(json) json_t *arguments = arguments_of(item);
	json_t *call_id = json_object_get(item, "call_id"),
	       *output = json_object_get(item, "output");

	if (is_call(item))
		part_describe_call(messages, call_id, json_object_get(item, "name"), arguments);
	else if (output)
		(void)part_add_message(messages, "tool", output, call_id);
	else if (json_object_get(item, "role") && json_object_get(item, "content"))
		(void)part_add_message(messages, json_get_text(item, "role"),
				       json_object_get(item, "content"), NULL);
}

const struct wire wire_responses = {
	.name = "responses",
	.path = "/responses",
	.history = "input",
	.open = open_request,
	.add_results = add_results,
	.fold = fold_event,
	.unfold = unfold,
	.read = read_reply,
	.describe = describe,
};
