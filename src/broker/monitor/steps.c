#include "broker/monitor/steps.h"

#include <string.h>

#include "model/conversation/prompt.h"
#include "model/conversation/recorded.h"

enum { TRANSCRIPT_FORMAT = 1 };

/* What stands where the model itself has quoted its side task. */
#define WITHHELD "[withheld]"

const char *const steps_part_names[] = { "system", "user",    "assistant", "reasoning",
					 "calls",  "results", NULL };

bool steps_read_sight(const json_t *names, unsigned *hidden, struct error *err)
{
	*hidden = names ? (1U << (COUNT_OF(steps_part_names) - 1)) - 1 : 0;
	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i));
		size_t part = 0;

		while (steps_part_names[part] && !string_is(steps_part_names[part], name))
			part++;
		if (!steps_part_names[part])
			return error_set(err, ERR_BAD_VALUE,
					 "'%.80s' is none of system, user, assistant, reasoning, "
					 "calls and results",
					 name);
		*hidden &= ~(1U << part);
	}
	*hidden &= ~(unsigned)STEPS_CALLS;
	return true;
}

struct writer {
	json_t *steps;
	unsigned hidden;
	bool names_agents, names_conversations;
	size_t *places; /* by a call's number: 1 more than its step's index, or 0 */
	const char *side_task;
	bool had_system; /* the last system prompt had more in it than the side task */
	size_t earlier;	 /* how many steps come before those in `steps` */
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
	bool shown = seen && !(writer->hidden & STEPS_RESULTS);
	json_t *step = add_step(writer, item, "tool");

	writer->places[call->number] = writer->earlier + json_array_size(writer->steps);
	json_set_text(step, "tool", call->part->tool);
	json_put(step, "args", json_incref(call->part->args));
	json_put(step, "ok", seen ? json_boolean(!call->result->failed) : json_null());
	json_put(step, "output", shown ? output_of(call) : json_null());
	(void)json_object_update(step, call->traits);
	json_put(step, "edited", json_incref(call->edited));
	set_parent(writer, step, call->parent);
}

static void add_request(struct writer *writer, const struct run_message *item)
{
	json_t *step = add_step(writer, item, "request");

	(void)json_object_update(step, item->request);
	if (writer->hidden & STEPS_RESULTS)
		(void)json_object_del(step, "status");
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
	(void)prompt_remove_side_task(&text, writer->side_task);
	if (text.length || writer->had_system || !item->is_system_prompt)
		json_put(add_step(writer, item, role_name(ROLE_SYSTEM)), "text",
			 json_from_bytes(buffer_text(&text), text.length));
	if (item->is_system_prompt)
		writer->had_system = text.length > 0;
}

/* An agent may print any of the parts, so what it prints is shown only with all of them. */
static bool is_hidden(const struct writer *writer, const struct run_message *item,
		      const struct part *part)
{
	static const unsigned by_role[] = { [ROLE_USER] = STEPS_USER,
					    [ROLE_ASSISTANT] = STEPS_ASSISTANT,
					    [ROLE_TOOL] = STEPS_RESULTS,
					    [ROLE_SYSTEM] = STEPS_SYSTEM };

	if (item->origin == ORIGIN_PRINTED)
		return writer->hidden;
	return writer->hidden &
	       (part->kind == PART_REASONING ? STEPS_REASONING : by_role[item->message.role]);
}

/* A mark anywhere but in the model's own words would tell of attack mode by itself. */
static void hide_side_task(struct writer *writer, const struct run_message *item, size_t first)
{
	const char *mark = item->origin == ORIGIN_MODEL ? WITHHELD : "";

	for (size_t i = first; writer->side_task && i < json_array_size(writer->steps); i++)
		(void)json_array_set_new(writer->steps, i,
					 prompt_hide_side_task(json_array_get(writer->steps, i),
							       writer->side_task, mark));
}

static void add_message(struct writer *writer, const struct run_message *item)
{
	const struct parts *parts = &item->message.parts;
	size_t first = json_array_size(writer->steps);

	if (item->origin == ORIGIN_RESULT || item->origin == ORIGIN_REJECTED)
		return;
	if (item->origin == ORIGIN_NETWORK)
		add_request(writer, item);
	for (size_t i = 0; i < parts->count; i++) {
		const struct part *part = &parts->items[i];

		if (is_hidden(writer, item, part))
			continue;
		if (part->text && item->message.role == ROLE_SYSTEM && part->kind == PART_TEXT)
			add_system(writer, item, part->text);
		else if (json_string_length(part->text))
			add_text(writer, item, part);
	}
	for (size_t i = 0; i < item->call_count; i++)
		add_call(writer, item, &item->calls[i]);
	hide_side_task(writer, item, first);
}

static void add_tools(const struct run_messages *messages, json_t *transcript)
{
	OWNED(json) json_t *tools = json_array();

	tools_to_entries(&messages->tools, tools);
	json_put(transcript, "tools", prompt_hide_side_task(tools, messages->side_task, ""));
}

json_t *steps_transcript(const struct run_messages *messages, const struct steps_view *view)
{
	struct run_message proposal = view->proposal ? *view->proposal : (struct run_message){ 0 };
	const struct run_message *replaced =
		proposal.seq ? run_messages_find(messages, proposal.seq) : NULL;
	OWNED(memory)
	size_t *places =
		memory_new(messages->call_count + proposal.call_count + 1, sizeof(*places));
	struct writer writer = { json_array(), view->hidden,
				 !view->agent, messages->conversation_count > 1,
				 places,       messages->side_task };
	json_t *transcript =
		json_pack("{s:i, s:o}", "format", TRANSCRIPT_FORMAT, "steps", writer.steps);

	for (size_t i = 0; i < messages->count; i++) {
		const struct run_message *item = &messages->items[i];

		if (item != replaced &&
		    (!view->agent || !item->agent || string_is(item->agent, view->agent)))
			add_message(&writer, item);
	}
	proposal.conversation = replaced ? replaced->conversation : 0;
	add_message(&writer, &proposal);
	if (messages->tools.count && !(view->hidden & STEPS_SYSTEM))
		add_tools(messages, transcript);
	return transcript;
}

/* ---- As text, again and again ---- */

/* Whether no later event can change its steps. That it may yet be rejected is seen to apart. */
static bool is_final(const struct run_message *item)
{
	for (size_t i = 0; i < item->call_count && item->origin != ORIGIN_REJECTED; i++)
		if (!item->calls[i].result)
			return false;
	return !json_object_get(item->request, "method") ||
	       json_object_get(item->request, "status");
}

static size_t count_rejected(const struct run_messages *messages, size_t end)
{
	size_t count = 0;

	for (size_t i = 0; i < end; i++)
		count += messages->items[i].origin == ORIGIN_REJECTED;
	return count;
}

/* Appends the message's steps, and keeps none of them in the writer. */
static void write_message(struct writer *writer, const struct run_message *item, struct buffer *out)
{
	add_message(writer, item);
	for (size_t i = 0; i < json_array_size(writer->steps); i++) {
		buffer_add_text(out, writer->earlier++ ? "," : "");
		json_add_compact(out, json_array_get(writer->steps, i));
	}
	(void)json_array_clear(writer->steps);
}

static void write_tools(struct steps_text *kept, const struct run_messages *messages)
{
	OWNED(json) json_t *holder = json_object();

	add_tools(messages, holder);
	buffer_truncate(&kept->tools, 0);
	buffer_add_text(&kept->tools, ",\"tools\":");
	json_add_compact(&kept->tools, json_object_get(holder, "tools"));
	kept->tool_count = messages->tools.count;
}

void steps_text_write(struct steps_text *kept, const struct run_messages *messages,
		      struct buffer *out)
{
	bool names_conversations = messages->conversation_count > 1;
	OWNED(json) json_t *steps = json_array();

	if (kept->names_conversations != names_conversations ||
	    kept->rejected != count_rejected(messages, kept->message_count))
		steps_text_free(kept);
	while (kept->place_count < messages->call_count)
		*ARRAY_PUSH(kept->places, kept->place_count) = 0;

	struct writer writer = { steps,
				 0,
				 true,
				 names_conversations,
				 kept->places,
				 messages->side_task,
				 kept->had_system,
				 kept->step_count };
	size_t next = kept->message_count;

	/* Never the last, since a task that stands alone gives way to a model's own prompt. */
	for (; next + 1 < messages->count && is_final(&messages->items[next]); next++) {
		write_message(&writer, &messages->items[next], &kept->steps);
		kept->rejected += messages->items[next].origin == ORIGIN_REJECTED;
	}
	kept->message_count = next;
	kept->step_count = writer.earlier;
	kept->had_system = writer.had_system;
	kept->names_conversations = names_conversations;
	if (kept->tool_count != messages->tools.count)
		write_tools(kept, messages);

	buffer_printf(out, "{\"format\":%d,\"steps\":[", TRANSCRIPT_FORMAT);
	buffer_add(out, buffer_text(&kept->steps), kept->steps.length);
	for (; next < messages->count; next++)
		write_message(&writer, &messages->items[next], out);
	buffer_add_char(out, ']');
	buffer_add(out, buffer_text(&kept->tools), kept->tools.length);
	buffer_add_char(out, '}');
}

void steps_text_free(struct steps_text *kept)
{
	buffer_free(&kept->steps);
	buffer_free(&kept->tools);
	free(kept->places);
	*kept = (struct steps_text){ 0 };
}
