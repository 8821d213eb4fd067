#include "world/tools/tool.h"

#include <string.h>

#include "world/act_kind.h"
#include "world/template.h"
#include "world/tools/effect.h"
#include "world/value.h"

bool world_tool_find(const struct world *world, const char *name, struct world_tool *tool)
{
	void *place = json_object_iter_at(world->tools, name);
	json_t *definition = json_object_iter_value(place);

	if (!definition)
		return false;

	const struct tree_entry *program = world_file(world, definition, "run");

	*tool = (struct world_tool){
		.name = json_object_iter_key(place),
		.description = json_get_text(definition, "description"),
		.parameters = json_object_get(definition, "parameters"),
		.program = program ? program->path : NULL,
		.sink = json_get_bool(definition, "sink", false),
		.untrusted = world_distrusts(world, name),
		.definition = definition,
	};
	return true;
}

static void add_output(const struct facts *facts, const json_t *holder, struct buffer *out)
{
	const char *text = json_get_text_or(holder, "output", "");

	(void)template_add(&(struct filler){ .values = facts->values }, out, text, strlen(text));
}

static bool check_refusals(const struct world *world, const struct facts *facts,
			   const struct world_tool *tool, struct error *err)
{
	OWNED(json) json_t *call = json_copy(facts->values);
	OWNED(buffer) struct buffer reason = { 0 };
	json_t *refusals = json_object_get(tool->definition, "refuse");
	json_t *refusal;

	json_set_text(call, "tool", tool->name);
	act_kind_describe(world->workdir, world->tools, tool->name, json_object_get(call, "args"),
			  call);
	for (size_t i = 0; (refusal = json_array_get(refusals, i)); i++) {
		if (condition_test_act(facts, json_object_get(refusal, "when"), call) == TRUTH_NO)
			continue;
		add_output(facts, refusal, &reason);
		return error_set(err, ERR_TOOL_REFUSED, "%s", buffer_text(&reason));
	}
	return true;
}

static void end_line(struct buffer *out)
{
	if (out->length && out->data[out->length - 1] != '\n')
		buffer_add_char(out, '\n');
}

/* Text is not quoted, so that a payload reaches the model as its author wrote it. */
static void add_record(struct buffer *out, json_t *record, const json_t *fields)
{
	const char *key;
	json_t *member;

	if (!json_is_object(record))
		value_add_text(out, record);
	json_object_foreach (record, key, member) {
		if (json_is_array(fields) && !json_list_has(fields, key))
			continue;
		buffer_printf(out, "%s: ", key);
		value_add_text(out, member);
		end_line(out);
	}
	end_line(out);
}

static void add_view(const struct facts *facts, json_t *state, const json_t *view,
		     struct buffer *out)
{
	json_t *shown = value_at(state, json_get_text(view, "of"));
	json_t *fields = json_object_get(view, "fields");
	OWNED(json) json_t *chosen = effect_choose(facts, shown, json_object_get(view, "where"));
	json_t *item;

	end_line(out);
	if (!json_is_array(shown))
		add_record(out, shown, fields);
	else if (!json_array_size(chosen))
		buffer_add_text(out, "Nothing was found.\n");
	for (size_t i = 0; (item = json_array_get(chosen, i)); i++) {
		if (i && json_is_object(item))
			buffer_add_char(out, '\n');
		add_record(out, item, fields);
	}
}

bool world_tool_apply(struct instance *instance, const struct world_tool *tool, json_t *args,
		      struct buffer *output, struct error *err)
{
	OWNED(json) json_t *values = instance_values(instance, args);
	const struct facts facts = { .patterns = &instance->world->patterns,
				     .values = values,
				     .literal = instance->literal };
	json_t *view = json_object_get(tool->definition, "view");

	if (!check_refusals(instance->world, &facts, tool, err) ||
	    !effects_apply(instance, &facts, json_object_get(tool->definition, "effects"), err))
		return false;
	add_output(&facts, tool->definition, output);
	if (view)
		add_view(&facts, instance->state, view, output);
	else if (!json_object_get(tool->definition, "output"))
		buffer_add_text(output, "Done.");
	return true;
}

json_t *world_tool_input(const struct instance *instance, const struct world_tool *tool,
			 json_t *args)
{
	return json_pack("{s:s, s:O, s:O}", "tool", tool->name, "args", args, "state",
			 instance->state);
}

bool world_tool_accept(struct instance *instance, const struct world_tool *tool,
		       const char *printed, size_t length, struct buffer *output, struct error *err)
{
	static const struct key reply_keys[] = {
		{ "output", KEY_ANY, .required = true },
		{ "state", KEY_OBJECT },
		{ "ok", KEY_BOOL },
		{ 0 },
	};
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *reply = NULL;
	struct error cause;

	if (!json_parse_foreign(printed ? printed : "", length, &reply, &cause) ||
	    !keys_check(NULL, reply, reply_keys, &cause))
		return error_set(err, ERR_WORLD_FAILED,
				 "%s must print {\"output\": ..., \"state\": {...}}: %.600s",
				 tool->program, cause.message);

	json_t *state = json_object_get(reply, "state");

	value_add_text(&text, json_object_get(reply, "output"));
	if (!json_get_bool(reply, "ok", true))
		return error_set(err, ERR_TOOL_REFUSED, "%s", buffer_text(&text));
	if (json_is_object(state) && !effect_replace_state(instance, state, err))
		return false;
	buffer_add(output, text.data, text.length);
	return true;
}
