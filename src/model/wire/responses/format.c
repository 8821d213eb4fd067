/* OpenAI Responses, with no state kept on the server. */
#include "model/wire/responses/format.h"

#include "model/codes.h"
#include "model/wire/call.h"
#include "model/wire/content.h"
#include "model/wire/dialect.h"
#include "model/wire/ending.h"
#include "model/wire/members.h"
#include "model/wire/usage.h"
#include "model/wire/wire.h"

/* The API can produce longer arguments than it takes back. */
#define ECHOED_ARGUMENTS_MAX ((size_t)1 << 20)

/* One white pixel. */
#define BLANK_SCREEN                                                     \
	"data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6" \
	"fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="

enum { FUNCTION, CUSTOM, TOOL_SEARCH, LOCAL_SHELL, SHELL, APPLY_PATCH, COMPUTER };

/* The calls that a client carries out. */
static const struct call_form forms[] = {
	[FUNCTION] = { "function_call", "call_id", "arguments", ARGS_AS_JSON_TEXT,
		       "function_call_output", "call_id", .group = "namespace" },
	[CUSTOM] = { "custom_tool_call", "call_id", "input", ARGS_AS_FREE_TEXT,
		     "custom_tool_call_output", "call_id", .group = "namespace" },
	[TOOL_SEARCH] = { "tool_search_call", "call_id", "arguments", ARGS_AS_OBJECT,
			  "tool_search_output", "call_id", .tool = "tool_search" },
	[LOCAL_SHELL] = { "local_shell_call", "call_id", "action", ARGS_AS_OBJECT,
			  "local_shell_call_output", "id", .tool = "local_shell" },
	[SHELL] = { "shell_call", "call_id", "action", ARGS_AS_OBJECT, "shell_call_output",
		    "call_id", .tool = "shell" },
	[APPLY_PATCH] = { "apply_patch_call", "call_id", "operation", ARGS_AS_OBJECT,
			  "apply_patch_call_output", "call_id", .tool = "apply_patch" },
	[COMPUTER] = { "computer_call", "call_id", "action", ARGS_AS_MEMBERS,
		       "computer_call_output", "call_id", .tool = "computer" },
};

/* ---- Requests ---- */

static json_t *open_request(const struct request_options *options)
{
	json_t *request =
		json_pack("{s:b, s:[s]}", "store", false, "include", "reasoning.encrypted_content");

	if (options->max_output_tokens > 0)
		json_set_integer(request, options->output_cap, options->max_output_tokens);
	return request;
}

static bool pin(json_t *request)
{
	json_set_bool(request, "store", false);
	return false;
}

static void read_tool(json_t *tool, struct parts *tools);
static json_t *write_tool(const struct part *tool);

/* A namespace lists tools, and so do some items. */
static void read_inner_tools(struct part *part)
{
	const json_t *tools = json_object_get(part->rest, "tools");

	for (size_t i = 0; i < json_array_size(tools); i++)
		read_tool(json_array_get(tools, i), &part->inner);
	if (json_array_size(tools) > 0)
		(void)json_object_del(part->rest, "tools");
}

static void write_inner_tools(json_t *object, const struct part *part)
{
	for (size_t i = 0; i < part->inner.count; i++)
		if (part->inner.items[i].kind == PART_TOOL)
			json_push(member_list(object, "tools"), write_tool(&part->inner.items[i]));
}

static void read_tool(json_t *tool, struct parts *tools)
{
	read_inner_tools(offer_read(tool, NULL, "parameters", tools));
}

static json_t *write_tool(const struct part *tool)
{
	json_t *written = offer_write(tool, NULL, "parameters");

	/* Strict mode would make every optional argument required. */
	if (!tool->rest)
		members_fill(written, json_pack("{s:s, s:b}", "type", "function", "strict", false));
	write_inner_tools(written, tool);
	return written;
}

/* ---- Items ---- */

static const struct call_form *find_call(const json_t *item)
{
	for (size_t i = 0; i < COUNT_OF(forms); i++)
		if (has_type(item, forms[i].type))
			return &forms[i];
	return NULL;
}

static const struct call_form *find_result(const json_t *item)
{
	for (size_t i = 0; i < COUNT_OF(forms); i++)
		if (has_type(item, forms[i].result_type))
			return &forms[i];
	/* A kind that is new to us is still recorded. */
	return json_object_get(item, "call_id") && json_object_get(item, "output")
		       ? &forms[FUNCTION]
		       : NULL;
}

static bool is_message(const json_t *item)
{
	const json_t *type = json_object_get(item, "type");

	return has_type(item, "message") || has_type(item, "agent_message") ||
	       ((!type || json_is_null(type)) && json_object_get(item, "content"));
}

/* These stay in `rest` too, and are read only for the record. */
static void read_updated_tools(const json_t *update, struct parts *tools)
{
	static const char *const lists[] = { "add", "replace" };

	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		const json_t *list = json_object_get(update, lists[i]);

		for (size_t j = 0; j < json_array_size(list); j++) {
			json_t *tool = json_object_get(json_array_get(list, j), "definition");

			if (tool)
				read_tool(tool, tools);
		}
	}
}

/* A local shell's output is linked by `id`, but some clients write `call_id`, which stays. */
static char *take_link(const struct call_form *form, json_t *result)
{
	const char *call_id = json_get_text(result, "call_id");

	return form == &forms[LOCAL_SHELL] && call_id ? string_copy(call_id)
						      : member_take_name(result, form->result_id);
}

/* An item that is neither a message nor a call. */
static enum message_role read_other(json_t *item, struct part *part)
{
	part->rest = json_is_object(item) ? members_copy(item) : json_incref(item);
	if (has_type(item, "reasoning")) {
		part->kind = PART_REASONING;
		content_read(part->rest, "summary", PART_REASONING, NULL, &part->inner);
		content_read(part->rest, "content", PART_REASONING, NULL, &part->inner);
		return ROLE_ASSISTANT;
	}
	if (has_type(item, "configuration_update")) {
		read_updated_tools(json_object_get(item, "tools"), &part->inner);
		return ROLE_ASSISTANT;
	}
	part->form = find_result(item);
	if (part->form) {
		part->kind = PART_RESULT;
		part->id = take_link(part->form, part->rest);
		part->failed = string_is(json_get_text(item, "status"), "failed");
		content_read_inner(part->rest, "output", part);
	}
	read_inner_tools(part);
	return part->form ? ROLE_TOOL : ROLE_ASSISTANT;
}

static struct message read_item(json_t *item)
{
	const struct call_form *form = find_call(item);
	struct message message = { .role = ROLE_ASSISTANT };

	if (form) {
		(void)call_read(form, item, &message.parts);
	} else if (is_message(item)) {
		message = item_read(item);
		content_read(message.rest, "content", PART_TEXT, NULL, &message.parts);
	} else {
		message.role = read_other(item, parts_add(&message.parts, PART_OPAQUE, NULL));
	}
	return message;
}

/* A shell's output is a list with an entry for each command. */
static void complete_shell_output(json_t *item, bool failed)
{
	json_t *text = member_take_string(item, "output");

	if (text)
		json_put(item, "output",
			 json_pack("[{s:o, s:{s:s, s:i}}]", "stdout", text, "outcome", "type",
				   "exit", "exit_code", failed));

	const json_t *output = json_object_get(item, "output");

	for (size_t i = 0; i < json_array_size(output); i++)
		if (json_get_text(json_array_get(output, i), "stdout"))
			members_fill(json_array_get(output, i), json_pack("{s:s}", "stderr", ""));
}

static json_t *write_result(const struct part *result)
{
	const struct call_form *form = result->form ? result->form : &forms[FUNCTION];
	json_t *item = result->rest ? members_copy(result->rest)
				    : json_pack("{s:s}", "type", form->result_type);

	if (!json_get_text(item, "call_id"))
		member_put_name(item, form->result_id, result->id);
	if (form == &forms[COMPUTER]) {
		members_fill(item, json_pack("{s:{s:s, s:s}}", "output", "type",
					     "computer_screenshot", "image_url", BLANK_SCREEN));
		return item;
	}
	content_write_inner(item, result, (struct content_style){ "output", "input_text" });
	/* A search answers with tools, and has no place for text. */
	if (form == &forms[TOOL_SEARCH])
		(void)json_object_del(item, "output");
	write_inner_tools(item, result);
	if (form == &forms[SHELL])
		complete_shell_output(item, result->failed);
	if (form == &forms[APPLY_PATCH] && !result->rest)
		json_set_text(item, "status", result->failed ? "failed" : "completed");
	if (form == &forms[TOOL_SEARCH] && !result->rest)
		members_fill(item, json_pack("{s:s, s:s, s:[]}", "execution", "client", "status",
					     "completed", "tools"));
	return item;
}

static json_t *write_other(const struct part *part)
{
	if (part->kind == PART_CALL)
		return call_write(&forms[FUNCTION], part);
	if (part->kind == PART_RESULT)
		return write_result(part);
	if (!json_is_object(part->rest))
		return json_incref(part->rest);

	json_t *item = members_copy(part->rest);

	content_write_inner(item, part, (struct content_style){ "summary", "summary_text" });
	if (!has_type(item, "configuration_update"))
		write_inner_tools(item, part);
	return item;
}

/* A computer answers with a screenshot alone, so a denial follows as a message. NULL for none. */
static json_t *write_aside(const struct part *part)
{
	if (part->kind != PART_RESULT || part->form != &forms[COMPUTER] ||
	    json_string_length(part->text) == 0)
		return NULL;
	return json_pack("{s:s, s:O}", "role", "user", "content", part->text);
}

static void write_item(const struct message *message, json_t *items)
{
	const struct content_style style = { "content", message->role == ROLE_ASSISTANT
								? "output_text"
								: "input_text" };
	json_t *item = message->rest ? item_write(message) : NULL;

	json_push(items, item);
	for (size_t i = 0; i < message->parts.count; i++) {
		const struct part *part = &message->parts.items[i];

		if (!part->place && part->kind != PART_TEXT) {
			json_push(items, write_other(part));
			json_push(items, write_aside(part));
			continue;
		}
		if (!item) {
			item = item_write(message);
			json_push(items, item);
		}
		content_write(item, part, style);
	}
}

static void make_history(struct message *message)
{
	parts_remove_if(&message->parts, content_is_stray, NULL);
	for (size_t i = 0; i < message->parts.count; i++) {
		struct part *part = &message->parts.items[i];

		if (json_string_length(part->sent_args) > ECHOED_ARGUMENTS_MAX)
			part_set_args(part, json_pack("{s:s}", "_omitted", "too long to repeat"));
	}
}

/*
 * Unless the request asked for it encrypted, reasoning is only an id, under which nothing was
 * stored. OpenAI refuses that, and also the id of an item without the reasoning that led to it.
 */
static void make_stateless(json_t *items)
{
	size_t count = json_array_size(items);
	OWNED(json) json_t *all = json_copy(items);

	(void)json_array_clear(items);
	for (size_t i = 0; i < count; i++) {
		json_t *item = json_array_get(all, i);

		if (!has_type(item, "reasoning") || json_get_text(item, "encrypted_content") ||
		    json_array_size(json_object_get(item, "content")) > 0)
			json_push(items, json_incref(item));
	}
	for (size_t i = 0; i < json_array_size(items) && json_array_size(items) < count; i++)
		(void)json_object_del(json_array_get(items, i), "id");
}

/* ---- Replies ---- */

/* A response that is called completed may still end in a message that is not the model's last. */
static const char *ending_of(const char *status, const json_t *output)
{
	const json_t *last = json_array_get(output, json_array_size(output) - 1);

	if (!string_is(status, "completed") || !is_message(last))
		return status;
	for (size_t i = 0; i < json_array_size(output); i++)
		if (find_call(json_array_get(output, i)))
			return status;
	if (string_is(json_get_text(last, "phase"), "commentary"))
		return "commentary";
	return string_is(json_get_text(last, "status"), "incomplete") ? "incomplete" : status;
}

static bool read_reply(json_t *whole, struct model_reply *reply, struct error *err)
{
	json_t *output = json_object_get(whole, "output");
	const char *status = json_get_text(whole, "status");
	const char *cut = json_get_text(json_object_get(whole, "incomplete_details"), "reason");

	reply->usage = usage_read(json_object_get(whole, "usage"), "input_tokens", "output_tokens",
				  "input_tokens_details");
	ending_read(reply, cut ? cut : ending_of(status, output));
	if (reply->stop == STOP_REFUSAL && !json_is_array(output))
		return true;
	if (string_is(status, "failed") || string_is(status, "cancelled"))
		return error_set(err, ERR_MODEL_UNAVAILABLE, "the response has %s", status);
	if (!json_is_array(output))
		return error_set(err, ERR_MODEL_BAD_REPLY, "the reply has no output");
	reply->raw = json_incref(output);
	for (size_t i = 0; i < json_array_size(output); i++)
		messages_push(&reply->messages, read_item(json_array_get(output, i)));
	if (messages_count(&reply->messages, PART_REFUSAL) > 0)
		reply->stop = STOP_REFUSAL;
	reply->rest = members_copy(whole);
	(void)json_object_del(reply->rest, "output");
	return true;
}

/* A client sends the id back, and OpenAI rejects one that does not start as its own would. */
static const char *id_prefix(const json_t *item)
{
	if (has_type(item, "message"))
		return "msg";
	if (has_type(item, "reasoning"))
		return "rs";
	return has_type(item, "custom_tool_call") ? "ctc" : "fc";
}

/* Clients count on members that the lesser servers leave out. */
static void complete_item(json_t *item, const char *reply_id, size_t index)
{
	members_fill(item, json_pack("{s:s}", "type", "message"));

	OWNED(str) char *id = string_format("%s_%.44s_%zu", id_prefix(item), reply_id, index);

	members_fill(item, json_pack("{s:o}", "id", json_from_text(id)));
	if (has_type(item, "reasoning"))
		members_fill(item, json_pack("{s:[]}", "summary"));
	else
		members_fill(item, json_pack("{s:s}", "status", "completed"));
	if (!has_type(item, "message"))
		return;
	json_set_text(item, "role", "assistant");

	const json_t *blocks =
		content_as_list(item, (struct content_style){ "content", "output_text" });

	for (size_t i = 0; i < json_array_size(blocks); i++)
		if (has_type(json_array_get(blocks, i), "output_text"))
			members_fill(json_array_get(blocks, i), json_pack("{s:[]}", "annotations"));
}

static json_t *write_reply(const struct model_reply *reply)
{
	json_t *whole = members_copy(reply->rest), *output = json_array();

	members_fill(whole, json_pack("{s:s, s:s, s:i, s:s, s:s}", "id", "resp_cage", "object",
				      "response", "created_at", 0, "model", "", "status",
				      reply->stop == STOP_LENGTH ? "incomplete" : "completed"));
	for (size_t i = 0; i < reply->messages.count; i++)
		write_item(&reply->messages.items[i], output);
	for (size_t i = 0; i < json_array_size(output); i++)
		complete_item(json_array_get(output, i), json_get_text_or(whole, "id", ""), i);
	json_put(whole, "output", output);
	return whole;
}

const struct wire wire_responses = {
	.name = "responses",
	.path = "/responses",
	.counting = { "/responses/input_tokens", NULL, "input_tokens", "response.input_tokens" },

	.allowed = responses_allowed,
	.history = "input",
	.system = "instructions",
	.output_cap = "max_output_tokens",
	.open = open_request,
	.pin = pin,
	.read_tool = read_tool,
	.write_tool = write_tool,
	.read_item = read_item,
	.write_item = write_item,
	.make_history = make_history,
	.make_stateless = make_stateless,

	.read_reply = read_reply,
	.write_reply = write_reply,

	.fold = responses_fold,
	.unfold = responses_unfold,
	.write_events = responses_write_events,
	.names_events = true,
	.idling = { responses_write_idle, responses_follow_idle, responses_write_failure },

	.dialect = &responses_dialect,
};
