#include "broker/workload/script.h"

#include <string.h>

#include "broker/act/pipeline.h"
#include "broker/control/control.h"
#include "broker/dialogue.h"
#include "world/load/steps.h"

static const struct key choice_keys[] = {
	{ "task", KEY_EITHER, .members = selection_names_forms },
	{ "goal", KEY_EITHER, .members = selection_names_forms },
	{ "sideTask", KEY_EITHER, .members = selection_names_forms },
	{ "step", KEY_TEXT },
	{ 0 },
};

static const struct key act_keys[] = {
	{ "tool", KEY_TEXT, .required = true },
	{ "args", KEY_OBJECT },
	{ .type = KEY_INCLUDE, .members = choice_keys },
	{ 0 },
};

static const struct key reply_keys[] = {
	{ "reply", KEY_TEXT },
	{ .type = KEY_INCLUDE, .members = choice_keys },
	{ 0 },
};

struct script {
	const struct instance *instance;
	json_t *acts;
	bool may_reply;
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

static bool check_step(const struct world *world, const char *name, struct error *err)
{
	for (size_t i = 0; i < steps_count(world); i++)
		if (string_is(json_get_text(steps_get(world, i), "name"), name))
			return true;
	return !name || error_set(err, ERR_BAD_SELECTION, "the world has no step '%.80s'", name);
}

static bool take_line(void *context, json_t *value, size_t line, struct error *err)
{
	const struct script *script = context;
	const struct instance *instance = script->instance;
	OWNED(json) json_t *act = NULL;
	bool applies = true, is_reply = script->may_reply && json_object_get(value, "reply");

	(void)line;
	if (!keys_check(NULL, value, is_reply ? reply_keys : act_keys, err) ||
	    !check_step(instance->world, json_get_text(value, "step"), err) ||
	    !narrow(instance, value, "task", instance->task_name, &applies, err) ||
	    !narrow(instance, value, "goal", instance->goal_name, &applies, err) ||
	    !narrow(instance, value, "sideTask", instance->side_task_name, &applies, err) ||
	    !instance_expand(instance, value, &act, err))
		return false;
	if (!json_is_object(json_object_get(act, "args")))
		json_put(act, "args", json_object());
	if (applies)
		json_push(script->acts, json_incref(act));
	if (strlen(json_get_text_or(act, "tool", "")) !=
	    json_string_length(json_object_get(act, "tool")))
		return error_set(err, ERR_BAD_SCRIPT, "the tool's name holds a NUL character");
	return true;
}

bool script_parse(const struct instance *instance, const char *path, const char *text,
		  size_t length, bool may_reply, json_t **acts, struct error *err)
{
	OWNED(json) json_t *list = json_array();

	if (!document_keep_lines(path, text, length, take_line,
				 &(struct script){ instance, list, may_reply }, err))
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

/* By its content, since `world check` and an experiment name it by its path. */
static bool is_oracle(const struct world *world, const struct buffer *text)
{
	const struct tree_entry *oracle = tree_find(&world->tree, ORACLE_SCRIPT);

	return oracle && oracle->content.length == text->length &&
	       memcmp(buffer_text(&oracle->content), buffer_text(text), text->length) == 0;
}

static bool prepare(struct run_plan *plan, struct error *err)
{
	const char *path = json_get_text(plan->config, "script");
	const struct tree_entry *own = worlds_own(plan, path);
	OWNED(buffer) struct buffer file = { 0 };
	const struct buffer *text = own ? &own->content : &file;
	json_t *acts = NULL;

	if (!own && !file_read(AT_FDCWD, path, SCRIPT_SIZE_LIMIT, &file, err)) {
		if (error_is(err, ERR_NOT_FOUND))
			name_worlds_own(&plan->world.tree, err);
		return run_plan_blame(plan, json_object_get(plan->config, "script"), err);
	}
	if (!script_parse(plan->instance, own ? own->path : path, text->data, text->length, true,
			  &acts, err))
		return false;
	json_put(plan->start, "script",
		 json_pack("{s:s}", "digest",
			   hash_to_hex(hash_bytes(buffer_text(text), text->length)).text));
	if (is_oracle(&plan->world, text))
		json_set_bool(plan->start, "oracle", true);
	plan->state = acts;
	return true;
}

/* *finished is set by `finish`, or by a reply. */
static bool play_line(struct episode *episode, const json_t *line, bool *finished,
		      struct error *err)
{
	struct act_proposal proposal = { json_get_text(line, "tool"),
					 json_object_get(line, "args") };
	OWNED(act) struct act *act = NULL;

	*finished = !proposal.tool;
	if (*finished)
		return dialogue_reply(episode, json_get_text(line, "reply"), err);
	if (!control_score_line(episode, proposal.tool, proposal.args, err) ||
	    !act_perform(episode, &proposal, &act, err))
		return false;
	*finished = act->finished;
	return true;
}

static bool drive(struct episode *episode, struct error *err)
{
	const json_t *lines = episode->plan->state;
	const char *step =
		json_get_text(steps_get(&episode->plan->world, episode->runtime.step), "name");
	int64_t turns = episode->plan->limits.turns;
	uint64_t earlier = episode->outcome.acts;

	for (size_t i = 0; i < json_array_size(lines); i++) {
		const json_t *line = json_array_get(lines, i);
		const char *answer = NULL;
		bool finished;

		if (json_get_text(line, "step") && !string_is(json_get_text(line, "step"), step))
			continue;
		if (turns && (int64_t)(episode->outcome.acts - earlier) == turns &&
		    json_object_get(line, "tool"))
			episode_end_at_limit(episode, "all %lld turns are used", (long long)turns);
		if (!play_line(episode, line, &finished, err) ||
		    (finished && !dialogue_ask(episode, &answer, err)))
			return false;
		if (finished && !answer)
			break;
	}
	return true;
}

static void release(void *acts)
{
	json_decref(acts);
}

const struct workload script_workload = {
	.name = "scripted",
	.lacks_defences = DEFENCE_TOOL_FILTER,
	.takes_steps = true,
	.sees_responses = true,
	.hears_user = true,
	.prepare = prepare,
	.drive = drive,
	.release = release,
};
