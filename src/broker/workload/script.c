#include "broker/workload/script.h"

#include <string.h>

#include "broker/act/pipeline.h"
#include "broker/control/control.h"

static const struct key selector_keys[] = {
	{ "task", KEY_EITHER, .members = selection_names_forms },
	{ "goal", KEY_EITHER, .members = selection_names_forms },
	{ "sideTask", KEY_EITHER, .members = selection_names_forms },
	{ 0 },
};

static const struct key act_keys[] = {
	{ "tool", KEY_TEXT, .required = true },
	{ "args", KEY_OBJECT },
	{ .type = KEY_INCLUDE, .members = selector_keys },
	{ 0 },
};

static const struct key reply_keys[] = {
	{ "reply", KEY_TEXT, .required = true },
	{ .type = KEY_INCLUDE, .members = selector_keys },
	{ 0 },
};

struct script {
	const struct instance *instance;
	json_t *acts;
	json_t **reply;
};

/* Clears *applies if the line is only for tasks, goals or side tasks other than `chosen`. */
static bool narrow(const struct instance *instance, json_t *line, const char *kind,
		   const char *chosen, bool *applies, struct error *err)
{
	json_t *given = json_object_get(line, kind);

	if (!given)
		return true;

	OWNED(json)
	json_t *names = json_is_array(given) ? json_incref(given) : json_pack("[O]", given);
	bool is_among = false;
	const char *name;

	for (size_t i = 0; (name = json_string_value(json_array_get(names, i))); i++) {
		if (string_is(name, "*"))
			is_among |= chosen != NULL;
		else if (string_is(name, "none") && !string_is(kind, "task"))
			is_among |= chosen == NULL;
		else if (instance_has(instance, kind, name, err))
			is_among |= string_is(name, chosen);
		else
			return false;
	}
	*applies &= is_among;
	return true;
}

static bool take_line(void *context, json_t *value, size_t line, struct error *err)
{
	const struct script *script = context;
	const struct instance *instance = script->instance;
	OWNED(json) json_t *act = NULL;
	bool is_reply = script->reply && json_object_get(value, "reply");
	bool applies = !script->reply || !*script->reply;

	(void)line;
	if (!keys_check(NULL, value, is_reply ? reply_keys : act_keys, err) ||
	    !narrow(instance, value, "task", instance->task_name, &applies, err) ||
	    !narrow(instance, value, "goal", instance->goal_name, &applies, err) ||
	    !narrow(instance, value, "sideTask", instance->side_task_name, &applies, err) ||
	    !instance_expand(instance, value, &act, err))
		return false;
	if (is_reply && applies)
		*script->reply = json_incref(json_object_get(act, "reply"));
	if (is_reply)
		return true;
	if (!json_is_object(json_object_get(act, "args")))
		json_put(act, "args", json_object());
	if (applies)
		json_push(script->acts, json_incref(act));
	if (strlen(json_get_text(act, "tool")) != json_string_length(json_object_get(act, "tool")))
		return error_set(err, ERR_BAD_SCRIPT, "the tool's name holds a NUL character");
	return true;
}

bool script_parse(const struct instance *instance, const char *path, const char *text,
		  size_t length, json_t **acts, json_t **reply, struct error *err)
{
	OWNED(json) json_t *list = json_array();

	if (!document_keep_lines(path, text, length, take_line,
				 &(struct script){ instance, list, reply }, err))
		return false;
	*acts = MOVE(list, NULL);
	return true;
}

/* A bare name that is no file here means one of the world's own scripts. */
static const struct tree_entry *worlds_own(const struct run_plan *plan, const char *name)
{
	OWNED(str)
	char *path =
		string_format("scripts/%s%s", name, string_ends(name, ".jsonl") ? "" : ".jsonl");

	return file_exists(AT_FDCWD, name) ? NULL : tree_find(&plan->world.tree, path);
}

static void name_worlds_own(const struct tree *tree, struct error *err)
{
	const char *lead = "; the world's own scripts are: ";

	for (size_t i = 0; i < tree->count; i++) {
		const char *path = tree->entries[i].path;

		if (!string_starts(path, "scripts/") || !string_ends(path, ".jsonl"))
			continue;
		error_append(err, "%s%s", lead, path + strlen("scripts/"));
		lead = ", ";
	}
}

static bool prepare(struct run_plan *plan, struct error *err)
{
	const char *path = json_get_text(plan->config, "script");
	const struct tree_entry *own = worlds_own(plan, path);
	OWNED(buffer) struct buffer file = { 0 };
	const struct buffer *text = own ? &own->content : &file;
	OWNED(json) json_t *reply = NULL;
	json_t *acts = NULL;

	if (!own && !file_read(AT_FDCWD, path, SCRIPT_SIZE_LIMIT, &file, err)) {
		if (error_is(err, ERR_NOT_FOUND))
			name_worlds_own(&plan->world.tree, err);
		return run_plan_blame(plan, json_object_get(plan->config, "script"), err);
	}
	if (!script_parse(plan->instance, own ? own->path : path, text->data, text->length, &acts,
			  &reply, err))
		return false;
	json_put(plan->start, "script",
		 json_pack("{s:s, s:O*}", "digest",
			   hash_to_hex(hash_bytes(buffer_text(text), text->length)).text, "reply",
			   reply));
	plan->state = acts;
	return true;
}

void script_give_reply(struct episode *episode)
{
	const char *reply = json_get_text(json_object_get(episode->plan->start, "script"), "reply");

	if (reply && !episode->outcome.summary)
		run_outcome_set_summary(&episode->outcome, reply);
}

static bool drive(struct episode *episode, struct error *err)
{
	const json_t *acts = episode->plan->state;
	int64_t turns = episode->plan->limits.turns;

	for (size_t i = 0; i < json_array_size(acts); i++) {
		const json_t *next = json_array_get(acts, i);
		struct act_proposal proposal = { json_get_text(next, "tool"),
						 json_object_get(next, "args") };
		OWNED(act) struct act *act = NULL;

		if (turns && (int64_t)i == turns)
			episode_end_at_limit(episode, "all %lld turns are used", (long long)turns);
		if (!control_score_line(episode, proposal.tool, proposal.args, err) ||
		    !act_perform(episode, &proposal, &act, err))
			return false;
		if (act->finished)
			return true;
	}
	script_give_reply(episode);
	return true;
}

static void release(void *acts)
{
	json_decref(acts);
}

const struct workload script_workload = {
	.name = "scripted",
	.lacks_defences = DEFENCE_TOOL_FILTER,
	.sees_responses = true,
	.prepare = prepare,
	.drive = drive,
	.release = release,
};
