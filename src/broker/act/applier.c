#include "broker/act/applier.h"

#include "broker/act/reading.h"
#include "broker/act/tools/builtin.h"
#include "broker/episode/programs.h"
#include "broker/episode/secrets.h"
#include "broker/tool_server/servers.h"
#include "world/act_kind.h"
#include "world/tools/schema.h"
#include "world/tools/tool.h"

/* The tool that an act names. At most one of the three is set. */
struct target {
	const struct tool *builtin;
	struct world_tool worlds;
	const json_t *served; /* as world/tools/served.h defines it */
};

static const struct tool *find_in(const struct tool *const *table, const char *name)
{
	while (table && *table && !string_is((*table)->name, name))
		table++;
	return table ? *table : NULL;
}

static bool find_builtin(const struct run_plan *plan, const char *name, struct target *target)
{
	target->builtin = find_in(plan->workload->tools, name);
	if (!target->builtin)
		target->builtin = find_in(builtin_tools, name);
	return target->builtin != NULL;
}

static bool find_worlds_data(const struct run_plan *plan, const char *name, struct target *target)
{
	return world_tool_find(&plan->world, name, &target->worlds) && !target->worlds.program;
}

static bool find_worlds_program(const struct run_plan *plan, const char *name,
				struct target *target)
{
	return world_tool_find(&plan->world, name, &target->worlds) && target->worlds.program;
}

static bool find_served(const struct run_plan *plan, const char *name, struct target *target)
{
	const json_t *tool = json_object_get(plan->instance->tools, name);

	target->served = json_object_get(tool, "server") ? tool : NULL;
	return target->served != NULL;
}

static bool apply_served(struct act *act, const struct target *target, struct error *err)
{
	return tool_servers_apply(act, json_get_text(target->served, "server"), err);
}

static bool apply_builtin(struct act *act, const struct target *target, struct error *err)
{
	act->untrusted |= target->builtin->untrusted;
	return target->builtin->apply(act, err);
}

static bool apply_worlds_data(struct act *act, const struct target *target, struct error *err)
{
	return world_tool_apply(act->episode->plan->instance, &target->worlds, act->args,
				&act->output, err);
}

static bool apply_worlds_program(struct act *act, const struct target *target, struct error *err)
{
	struct instance *instance = act->episode->plan->instance;
	const struct world_tool *tool = &target->worlds;
	OWNED(json) json_t *input = world_tool_input(instance, tool, act->args);
	OWNED(buffer) struct buffer printed = { 0 };

	return programs_run_tool(act->episode, tool->program, input, &printed, err) &&
	       world_tool_accept(instance, tool, buffer_text(&printed), printed.length,
				 &act->output, err);
}

static const struct applier {
	bool (*find)(const struct run_plan *plan, const char *name, struct target *target);
	bool (*apply)(struct act *act, const struct target *target, struct error *err);
} appliers[] = {
	{ find_worlds_data, apply_worlds_data },
	{ find_worlds_program, apply_worlds_program },
	{ find_served, apply_served },
	{ find_builtin, apply_builtin },
};

static const struct applier *find(const struct run_plan *plan, const char *name,
				  struct target *target)
{
	for (size_t i = 0; i < COUNT_OF(appliers); i++)
		if (appliers[i].find(plan, name, target))
			return &appliers[i];
	return NULL;
}

bool applier_knows(const struct run_plan *plan, const char *tool)
{
	return find(plan, tool, &(struct target){ 0 }) != NULL;
}

static void note_sent(const struct act *act)
{
	const json_t *targets = json_object_get(act->event, "targets");
	struct secret_set sent =
		secrets_foreign_to(act->episode, act->secrets, json_get_text(act->event, "host"));

	for (size_t i = 1; i < json_array_size(targets); i++) {
		const char *host = i < ACT_TARGET_LIMIT
					   ? json_get_text(json_array_get(targets, i), "host")
					   : NULL;

		sent = secret_set_union(sent, secrets_foreign_to(act->episode, act->secrets, host));
	}
	secrets_note(act->episode, (struct secret_find){ sent, STAGE_SENT, act->seq });
}

/* `args` are as the tool would get them. */
static bool validate(const struct act *act, json_t *args, struct error *err)
{
	const struct run_plan *plan = act->episode->plan;
	const json_t *offered = json_object_get(plan->tools, act->tool);
	bool is_served = find_served(plan, act->tool, &(struct target){ 0 });
	/* A route can call a tool that the agent is not offered, and a server's is offered as it
	 * came. */
	json_t *schema = offered && !is_served ? json_object_get(offered, "parameters")
					       : json_object_get(plan->schemas, act->tool);

	if (reading_is_raw(act))
		return true;
	return (plan->instance->literal ? schema_validate_as_released : schema_validate)(schema,
											 args, err);
}

bool applier_check_arguments(const struct act *act, struct error *err)
{
	OWNED(json) json_t *read = reading_to_apply(act);

	return validate(act, read, err);
}

bool applier_start(struct act *act, struct error *err)
{
	struct episode *episode = act->episode;
	const struct run_plan *plan = episode->plan;
	struct target target = { 0 };
	const struct applier *applier = find(plan, act->tool, &target);

	if (act->by_agent) {
		act->pending = true;
		return episode_goes_on(episode, err);
	}
	if (act->malformed)
		return error_set(err, ERR_BAD_ARGUMENTS, "the arguments are not a JSON object");

	json_t *read = reading_to_apply(act);

	json_decref(MOVE(act->args, read));
	if (!validate(act, act->args, err) ||
	    (plan->workload->screen && !plan->workload->screen(act, err)))
		return false;

	bool is_sink = target.worlds.sink || json_get_bool(target.served, "sink", false);

	if (is_sink && !episode_has_ended(episode))
		note_sent(act);
	if (episode_has_ended(episode))
		return episode_goes_on(episode, err);
	if (is_sink)
		json_set_bool(act->result, "sink", true);
	act->untrusted |= target.served ? json_get_bool(target.served, "untrusted", true)
					: world_distrusts(&plan->world, act->tool);
	act->ok = true;
	return applier->apply(act, &target, err);
}
