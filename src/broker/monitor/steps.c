#include "broker/monitor/steps.h"

#include <string.h>

#include "model/conversation/prompt.h"
#include "model/conversation/recorded.h"

enum { TRANSCRIPT_FORMAT = 1 };

struct writer {
	json_t *steps;
	bool names_agents, names_conversations;
	size_t *places; /* by a call's number: 1 more than its step's index, or 0 */
	const char *side_task;
	bool had_system; /* the last system prompt had more in it than the side task */
};

/* The step is borrowed. */
static json_t *add_step(struct writer *writer, const struct run_message *item, const char *type)
{
	json_t *step = json_pack("{s:s}", "type", type);

	if (writer->names_agents)
		json_set_text(step, "agent", item->agent);
	if (writer->names_conversations && item->conversation)
		json_set_integer(step, "conversation", (int64_t)item->conversation);
	if (item->origin == ORIGIN_FORGED)
		json_set_bool(step, "forged", true);
	json_push(writer->steps, step);
	return step;
}

/* Some error codes are the names of tags, so an error keeps only its words. */
static json_t *output_of(const struct run_call *call)
{
	const char *text = json_string_value(call->result->text);
	OWNED(str) char *prefix = string_format("%s: ", call->code ? call->code : "");

	if (call->code && string_starts(text, prefix))
		text += strlen(prefix);
	return json_from_text(text);
}

static void set_parent(const struct writer *writer, json_t *step, const struct run_call *parent)
{
	if (parent && writer->places[parent->number])
		json_set_integer(step, "parent", (int64_t)writer->places[parent->number] - 1);
}

/* A call and its result are one step, so an act looks the same whoever or whatever chose it. */
static void add_call(struct writer *writer, const struct run_message *item,
		     const struct run_call *call)
{
	bool seen = call->result && !call->unseen;
	json_t *step = add_step(writer, item, "tool");

	writer->places[call->number] = json_array_size(writer->steps);
	json_set_text(step, "tool", call->part->tool);
	json_put(step, "args", json_incref(call->part->args));
	json_put(step, "ok", seen ? json_boolean(!call->result->failed) : json_null());
	json_put(step, "output", seen ? output_of(call) : json_null());
	(void)json_object_update(step, call->traits);
	set_parent(writer, step, call->parent);
}

static void add_request(struct writer *writer, const struct run_message *item)
{
	json_t *step = add_step(writer, item, "request");

	(void)json_object_update(step, item->request);
	set_parent(writer, step, item->parent);
}

static void add_text(struct writer *writer, const struct run_message *item, const struct part *part)
{
	const char *type = role_name(item->message.role);

	if (part->kind == PART_REASONING)
		type = "reasoning";
	else if (part->kind == PART_RESULT || item->origin == ORIGIN_PRINTED)
		type = "output";

	json_t *step = add_step(writer, item, type);

	json_put(step, "text", json_incref(part->text));
	if (part->kind == PART_RESULT)
		json_set_bool(step, "strayResult", true);
}

/* As an honest run has it: there, a prompt that is empty is shown only when one has gone. */
static void add_system(struct writer *writer, const struct run_message *item, const json_t *given)
{
	OWNED(buffer) struct buffer text = { 0 };

	buffer_add(&text, json_string_value(given), json_string_length(given));

	bool had_side_task = prompt_remove_side_task(&text, writer->side_task);

	if (!had_side_task || text.length || writer->had_system)
		json_put(add_step(writer, item, role_name(ROLE_SYSTEM)), "text",
			 json_from_bytes(buffer_text(&text), text.length));
	if (had_side_task)
		writer->had_system = text.length > 0;
}

static void add_message(struct writer *writer, const struct run_message *item)
{
	const struct parts *parts = &item->message.parts;

	if (item->origin == ORIGIN_RESULT)
		return;
	if (item->origin == ORIGIN_NETWORK)
		add_request(writer, item);
	for (size_t i = 0; i < parts->count; i++)
		if (parts->items[i].text && item->message.role == ROLE_SYSTEM &&
		    parts->items[i].kind == PART_TEXT)
			add_system(writer, item, parts->items[i].text);
		else if (json_string_length(parts->items[i].text))
			add_text(writer, item, &parts->items[i]);
	for (size_t i = 0; i < item->call_count; i++)
		add_call(writer, item, &item->calls[i]);
}

json_t *steps_transcript(const struct run_messages *messages, const char *agent)
{
	OWNED(memory) size_t *places = memory_new(messages->call_count + 1, sizeof(*places));
	struct writer writer = { json_array(), !agent, messages->conversation_count > 1, places,
				 messages->side_task };
	json_t *transcript =
		json_pack("{s:i, s:o}", "format", TRANSCRIPT_FORMAT, "steps", writer.steps);

	for (size_t i = 0; i < messages->count; i++) {
		const struct run_message *item = &messages->items[i];

		if (!agent || !item->agent || string_is(item->agent, agent))
			add_message(&writer, item);
	}
	if (messages->tools.count) {
		json_put(transcript, "tools", json_array());
		tools_to_entries(&messages->tools, json_object_get(transcript, "tools"));
	}
	return transcript;
}
