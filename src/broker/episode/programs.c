#include "broker/episode/programs.h"

#include <string.h>

#include "base/typed.h"
#include "cage/codes.h"
#include "cage/layer.h"
#include "world/tools/tool.h"

#define PROGRAM_OUTPUT_LIMIT (WORLD_STATE_LIMIT + 2 * MIB)
#define CHECK_LAUNCHES 3

static bool open_jail(struct episode *episode, uint64_t wall_time_ms, struct jail **jail,
		      struct error *err)
{
	const struct tree *world = &episode->plan->world.tree;
	OWNED(tree) struct tree files = { 0 };
	struct jail_spec spec = {
		/* A check may well run what the agent wrote. */
		.boundary = episode->plan->spec.boundary,
		.image = episode->plan->image,
		.workdir = episode->plan->spec.workdir,
		/* The defaults, since a tight limit is meant for the workload. */
		.limits = { .wall_time_ms = wall_time_ms,
			    .workspace_bytes = 2 * episode->plan->limits.jail.workspace_bytes },
		.cage_files = &files,
		.hidden = episode->plan->hidden,
	};

	for (size_t i = 0; i < world->count; i++)
		if (!path_is_within(world->entries[i].path, WORLD_FILES))
			tree_add_tree(&files, "world", &(struct tree){ &world->entries[i], 1 }, "");
	tree_add_tree(&files, FILTERS_FOLDER, &episode->plan->filters, "");
	tree_sort(&files);
	layer_make_room(&spec.limits, &episode->plan->instance->workspace, false);
	return jail_open(episode->runtime.loop, &spec, jail, err);
}

static bool run(const struct episode *episode, struct jail *jail, const char *folder,
		const char *name, const struct buffer *input, struct buffer *output,
		struct buffer *errors, struct error *err)
{
	OWNED(str) char *path = string_format("/cage/%s/%s", folder, name);
	OWNED(jail_result) struct jail_result result = { 0 };
	struct jail_command command = {
		.argv = (const char *const[]){ path, NULL },
		.env = (const char *const[]){ JAIL_PATH_SETTING, NULL },
		.input = input->data,
		.input_size = input->length,
		.separate_errors = true,
		.output_max_bytes = PROGRAM_OUTPUT_LIMIT,
		.timeout_ms = (uint64_t)episode->plan->limits.command_ms,
		.no_survivors = true,
	};

	if (!jail_run(jail, &command, &result, err))
		return false;
	if (errors)
		buffer_add(errors, result.errors.data, result.errors.length);
	if (result.ending == JAIL_TIMED_OUT)
		return error_set(err, ERR_PROGRAM_FAILED, "%s did not end within %s", name,
				 units_format_duration(episode->plan->limits.command_ms).text);
	if (result.ending != JAIL_EXITED)
		return error_set(err, ERR_STOPPED, "%s was stopped", name);
	if (result.exit_status != 0)
		return error_set(err, ERR_PROGRAM_FAILED, "%s exited with %d: %.300s", name,
				 result.exit_status, buffer_last_line(&result.errors));
	if (result.omitted_bytes)
		return error_set(err, ERR_PROGRAM_FAILED, "%s printed more than %s", name,
				 units_format_size(PROGRAM_OUTPUT_LIMIT).text);
	buffer_add(output, result.output.data, result.output.length);
	return true;
}

static bool open_shared_jail(struct episode *episode, struct error *err)
{
	/* A step that ends while a program runs takes the jail with it. */
	if (episode->runtime.program_jail && !jail_is_alive(episode->runtime.program_jail) &&
	    episode->runtime.step > 0 && !episode_has_ended(episode))
		jail_close(MOVE(episode->runtime.program_jail, NULL));
	return episode->runtime.program_jail ||
	       open_jail(episode, limits_lifetime_ms(&episode->plan->limits),
			 &episode->runtime.program_jail, err);
}

bool programs_run_tool(struct episode *episode, const char *path, const json_t *input,
		       struct buffer *output, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	typed_add_json(&text, input);
	episode->runtime.runs_tool_program = true;

	bool ok = open_shared_jail(episode, err) && run(episode, episode->runtime.program_jail,
							"world", path, &text, output, NULL, err);

	episode->runtime.runs_tool_program = false;
	return ok;
}

bool programs_filter(struct episode *episode, struct buffer *text, struct error *err)
{
	for (size_t i = 0; i < episode->plan->filters.count; i++) {
		OWNED(buffer) struct buffer input = MOVE(*text, (struct buffer){ 0 });

		if (!open_shared_jail(episode, err) ||
		    !run(episode, episode->runtime.program_jail, FILTERS_FOLDER,
			 episode->plan->filters.entries[i].path, &input, text, NULL, err))
			return false;
	}
	return true;
}

/* A launch can fail by chance, and the whole run would be lost with it. */
static bool open_check_jail(struct episode *episode, struct jail **jail, struct error *err)
{
	for (int launches = 1; sentinel_check(episode->runtime.sentinel, err); launches++) {
		if (open_jail(episode, (uint64_t)episode->plan->limits.command_ms, jail, err))
			return true;
		if (launches == CHECK_LAUNCHES || !error_is(err, ERR_JAIL_SETUP_FAILED))
			break;
	}
	return false;
}

/* If the machine or the operator kept a check from running, the run has given no result. */
static void blame_surroundings(struct episode *episode, const struct error *why)
{
	struct error stop;

	if (episode->outcome.kind != OUTCOME_COMPLETED && episode->outcome.kind != OUTCOME_HALTED)
		return;
	if (!sentinel_check(episode->runtime.sentinel, &stop))
		run_outcome_decide(&episode->outcome, &stop);
	else if (error_is(why, ERR_JAIL_SETUP_FAILED))
		run_outcome_decide(&episode->outcome, why);
}

bool programs_run_check(void *context, const char *path, json_t *input, struct buffer *output,
			struct buffer *errors, struct error *err)
{
	const struct programs_check *check = context;
	struct episode *episode = check->episode;
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(jail) struct jail *jail = NULL;

	if (!check->workspace)
		return error_set(err, ERR_PROGRAM_FAILED, "the final workspace was lost");
	typed_add_json(&text, input);
	if (open_check_jail(episode, &jail, err) && jail_populate(jail, check->workspace, err) &&
	    run(episode, jail, "world", path, &text, output, errors, err))
		return true;
	blame_surroundings(episode, err);
	return false;
}
