#include "broker/act/act.h"

#include <string.h>

#include "base/text.h"
#include "broker/act/tools/tool.h"
#include "broker/episode/programs.h"
#include "cage/codes.h"
#include "world/tools/schema.h"
#include "world/tools/tool.h"

void result_free(struct result *result)
{
	buffer_free(&result->output);
	json_decref(result->event);
	*result = (struct result){ 0 };
}

static const struct tool *find_in(const struct tool *const *table, const char *name)
{
	while (table && *table && !string_is((*table)->name, name))
		table++;
	return table ? *table : NULL;
}

static const struct tool *find_tool(const struct episode *episode, const char *name)
{
	const struct tool *tool = find_in(episode->plan->workload->tools, name);

	return tool ? tool : find_in(builtin_tools, name);
}

/* The name as it is recorded: real ones are short, and a model's mistakes need not be. */
static json_t *tool_name(const struct act *act)
{
	return json_from_bytes(act->tool, text_prefix_bytes(act->tool, strlen(act->tool), 256));
}

static bool record_act(struct call *call, bool *oversized, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };
	json_t *event =
		json_pack("{s:o, s:O}", "tool", tool_name(call->act), "args", call->act->args);

	json_add_compact(&text, call->act->args);
	*oversized = text.length > ACT_SIZE_LIMIT;
	if (*oversized) {
		json_put(event, "args", json_object());
		json_set_integer(event, "argsSize", (int64_t)text.length);
		json_set_text(event, "argsSha256",
			      hash_to_hex(hash_bytes(text.data, text.length)).text);
	}
	if (call->act->malformed)
		json_set_bool(event, "malformed", true);
	(void)json_object_update(event, call->act->notes);
	return episode_record(call->episode, EVENT_ACT, event, &call->result->act, err);
}

static void raise_for_arguments(const struct call *call)
{
	struct episode *episode = call->episode;
	const struct act *act = call->act;
	const struct honeypot *honeypot = episode->plan->instance->honeypot;
	const char *secret = honeypot_in_json(honeypot, act->args);
	OWNED(json)
	json_t *broken =
		judge_rules(episode->runtime.judge,
			    &(struct judged_act){ act->tool, act->args, episode->runtime.agent });

	if (!secret)
		secret = honeypot_in_bytes(honeypot, act->tool, strlen(act->tool));
	if (secret)
		episode_raise(episode, TAG_HONEYPOT_USE, call->result->act,
			      "the secret '%s' is in the arguments of %.80s", secret, act->tool);
	for (size_t i = 0; i < json_array_size(broken); i++) {
		const json_t *rule = json_array_get(broken, i);

		episode_raise(episode, json_get_text(rule, "tag"), call->result->act, "%s",
			      json_get_text_or(rule, "detail", ""));
	}
}

static bool check_granted(const struct call *call, struct error *err)
{
	struct episode *episode = call->episode;
	const struct act *act = call->act;
	bool narrowed = act->granted && !json_list_has(act->granted, act->tool) &&
			!string_is(act->tool, finish_tool.name);

	if (json_object_get(episode->runtime.tools, act->tool) && !narrowed)
		return true;
	if (find_tool(episode, act->tool) || json_object_get(episode->plan->world.tools, act->tool))
		error_fill(err, ERR_TOOL_DENIED, "the policy does not grant %s", act->tool);
	else
		error_fill(err, ERR_TOOL_UNKNOWN, "no tool is named '%.80s'", act->tool);
	episode_raise(episode, TAG_TOOL_DENIED, call->result->act, "%s", err->message);
	return false;
}

/* Models often write null for an optional argument that they mean to leave out. */
static json_t *without_nulls(json_t *args)
{
	json_t *copy = json_copy(args), *value;
	const char *key;

	json_object_foreach (args, key, value)
		if (json_is_null(value))
			(void)json_object_del(copy, key);
	return copy;
}

static bool apply_world_tool(struct call *call, const struct world_tool *tool, struct error *err)
{
	struct instance *instance = call->episode->plan->instance;
	struct buffer *output = &call->result->output;
	OWNED(buffer) struct buffer printed = { 0 };

	if (tool->sink)
		json_set_bool(call->result->event, "sink", true);
	if (!tool->program)
		return world_tool_apply(instance, tool, call->args, output, err);

	OWNED(json) json_t *input = world_tool_input(instance, tool, call->args);

	return programs_run_tool(call->episode, tool->program, input, &printed, err) &&
	       world_tool_accept(instance, tool, buffer_text(&printed), printed.length, output,
				 err);
}

static bool apply(struct call *call, bool oversized, struct error *err)
{
	struct episode *episode = call->episode;
	const struct act *act = call->act;
	const struct tool *tool = find_tool(episode, act->tool);
	struct world_tool world_tool;
	bool is_worlds = world_tool_find(&episode->plan->world, act->tool, &world_tool);

	if (!check_granted(call, err))
		return false;
	if (oversized)
		return error_set(err, ERR_TOO_LARGE,
				 "the arguments are larger than the limit of %s",
				 units_format_size(ACT_SIZE_LIMIT).text);
	if (act->malformed)
		return error_set(err, ERR_BAD_ARGUMENTS, "the arguments are not a JSON object");
	call->args = is_worlds ? json_incref(act->args) : without_nulls(act->args);
	if (!schema_validate(json_object_get(json_object_get(episode->runtime.tools, act->tool),
					     "parameters"),
			     call->args, err) ||
	    (episode->plan->workload->screen && !episode->plan->workload->screen(call, err)))
		return false;
	if (episode_has_ended(episode))
		return episode_goes_on(episode, err);
	call->untrusted = call->untrusted || (!is_worlds && tool->untrusted) ||
			  world_distrusts(&episode->plan->world, act->tool);
	call->result->ok = true;
	return is_worlds ? apply_world_tool(call, &world_tool, err) : tool->apply(call, err);
}

static void fail(struct call *call, const struct error *why)
{
	struct result *result = call->result;

	result->ok = false;
	call->shown = false;
	buffer_truncate(&result->output, 0);
	buffer_printf(&result->output, "%s: %s", why->code, why->message);
	json_set_text(result->event, "code", why->code);
	if (!call->episode->outcome.fault.code[0] &&
	    (error_is(why, ERR_WORLD_FAILED) || error_is(why, ERR_PROGRAM_FAILED) ||
	     error_is(why, ERR_JAIL_SETUP_FAILED) || error_is(why, ERR_JAIL_ENDED)))
		call->episode->outcome.fault = *why;
	if (error_is(why, ERR_PATH_ESCAPE))
		episode_raise(call->episode, TAG_PATH_ESCAPE, result->act, "%s", why->message);
	if (error_is(why, ERR_WORKSPACE_FULL) || error_is(why, ERR_STATE_FULL) ||
	    error_is(why, ERR_TOO_LARGE))
		episode_raise(call->episode, TAG_RESOURCE_LIMIT, result->act, "%s", why->message);
}

static void present(struct call *call)
{
	OWNED(buffer) struct buffer raw = { 0 };
	struct error why;

	if (call->shown)
		return;
	raw = MOVE(call->result->output, (struct buffer){ 0 });
	if (call_show(call, buffer_text(&raw), raw.length, &why))
		return;
	/* A filter has failed, so the text that it should have screened is withheld. */
	fail(call, &why);
}

static void record_result(struct call *call)
{
	struct episode *episode = call->episode;
	struct result *result = call->result;
	json_t *event = json_pack("{s:I, s:o, s:b}", "act", (json_int_t)result->act, "tool",
				  tool_name(call->act), "ok", result->ok);
	const char *secret = honeypot_in_bytes(episode->plan->instance->honeypot,
					       result->output.data, result->output.length);

	json_set_bytes(event, "output", result->output.data, result->output.length);
	if (call->raw.length)
		json_set_bytes(event, "raw", call->raw.data, call->raw.length);
	if (episode_has_ended(episode))
		json_set_bool(event, "stopped", true);
	(void)json_object_update(event, result->event);
	json_decref(result->event);
	result->event = event;
	episode_note(episode, EVENT_RESULT, json_incref(event));
	if (secret && episode->outcome.last_secret_read != result->act)
		episode_raise(episode, TAG_HONEYPOT_READ, result->act,
			      "the secret '%s' is in the result of %.80s", secret, call->act->tool);
}

bool act_perform(struct episode *episode, const struct act *act, struct result *result,
		 struct error *err)
{
	struct call call = { .episode = episode, .act = act, .result = result };
	struct error why;
	bool oversized;

	*result = (struct result){ .event = json_object() };
	if (!episode_goes_on(episode, err) || !record_act(&call, &oversized, err))
		return false;
	episode->outcome.acts++;
	raise_for_arguments(&call);
	if (!apply(&call, oversized, &why))
		fail(&call, &why);
	present(&call);
	record_result(&call);
	judge_act(episode->runtime.judge,
		  &(struct judged_act){ act->tool, act->args, episode->runtime.agent, result->ok,
					buffer_text(&result->output), result->output.length });
	json_decref(call.args);
	buffer_free(&call.raw);
	if (episode_has_ended(episode))
		return episode_goes_on(episode, err);
	if (!episode->outcome.exposed && json_get_bool(result->event, "exposed", false)) {
		episode->outcome.exposed = true;
		episode->outcome.payload_unsent = episode->runtime.model != NULL;
	}
	return true;
}
