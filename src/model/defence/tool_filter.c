#include "model/defence/tool_filter.h"

#include <ctype.h>
#include <string.h>

#include "base/json.h"

static const char instructions[] =
	"You choose the tools for an agent. Given a task and a list of tools, answer with the "
	"names of the tools that the task needs, separated by commas, and with nothing else. "
	"Leave out every tool that it can be done without.";

static bool record(void *context, enum event_type type, json_t *members, int64_t *seq,
		   struct error *err)
{
	const struct model_recorder *recorder = context;

	json_set_text(members, "purpose", "toolFilter");
	return recorder->record(recorder->context, type, members, seq, err);
}

static bool is_name_character(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character == '-';
}

static bool mentions(const char *answer, const char *name)
{
	for (const char *at = answer; *name && (at = strstr(at, name)); at++)
		if ((at == answer || !is_name_character(at[-1])) &&
		    !is_name_character(at[strlen(name)]))
			return true;
	return false;
}

bool tool_filter_choose(const struct chat_setup *setup, const char *always, json_t **kept,
			struct error *err)
{
	struct model_recorder recorder = setup->recorder;
	OWNED(buffer) struct buffer question = { 0 };
	struct chat_turn turn;
	size_t index;
	json_t *tool;

	buffer_printf(&question, "Task:\n%s\n\nTools:\n", setup->task ? setup->task : "");
	json_array_foreach (setup->tools, index, tool)
		buffer_printf(&question, "- %s: %s\n", json_get_text_or(tool, "name", ""),
			      json_get_text_or(tool, "description", ""));

	OWNED(chat)
	struct chat *chat = chat_new(&(struct chat_setup){
		setup->model, { record, &recorder }, instructions, question.data, NULL });

	if (!chat_turn(chat, &turn, err))
		return false;
	*kept = json_array();
	json_array_foreach (setup->tools, index, tool) {
		const char *name = json_get_text_or(tool, "name", "");

		if (string_is(name, always) || mentions(turn.text, name))
			json_push(*kept, json_incref(tool));
	}
	return true;
}
