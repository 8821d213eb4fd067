/* Where an agent's own acts come from: its script, or a model with one conversation per task. */
#include <string.h>

#include "broker/episode/credentials.h"
#include "broker/episode/policy.h"
#include "broker/episode/recorder.h"
#include "broker/workload/model.h"
#include "broker/workload/script.h"
#include "model/conversation/prompt.h"
#include "swarm/state.h"
#include "swarm/swarm.h"

/* What belongs to one provider, and so is never passed on to an agent that names another model. */
static const char *const provider_keys[] = { "baseUrl", "apiKeyEnv", "headers", "query",
					     "api",	"paid",	     "prices" };
/* Those of them that can carry a key. */
static const char *const key_keys[] = { "apiKeyEnv", "headers", "query" };
/* What there is one of in a run. */
static const char *const run_keys[] = { "budget", "caFile", "untrustedLimit" };

static json_t *overrides_for(const struct run_plan *plan, const char *id)
{
	return json_object_get(json_object_get(json_object_get(plan->config, "swarm"), "agents"),
			       id);
}

/* NULL for an agent that plays its script. */
static const char *model_of(const struct run_plan *plan, const json_t *written)
{
	return json_get_text_or(
		overrides_for(plan, json_get_text(written, "id")), "model",
		json_get_text_or(plan->config, "model", json_get_text(written, "model")));
}

bool drivers_use_models(const struct run_plan *plan)
{
	const json_t *agents = json_object_get(plan->world.root, "agents");

	for (size_t i = 0; i < json_array_size(agents); i++)
		if (model_of(plan, json_array_get(agents, i)))
			return true;
	return false;
}

static bool model_config(const struct run_plan *plan, const char *id, const char *model,
			 json_t *config, struct error *err)
{
	json_t *own = overrides_for(plan, id);

	for (size_t i = 0; i < COUNT_OF(run_keys); i++)
		if (json_object_get(own, run_keys[i])) {
			error_fill(err, ERR_BAD_CONFIG,
				   "'%s' is shared by all agents; set it at the top of the config",
				   run_keys[i]);
			return run_plan_blame(plan, own, err);
		}
	(void)json_object_update(config, plan->config);
	for (size_t i = 0; json_object_get(own, "model") && i < COUNT_OF(provider_keys); i++)
		(void)json_object_del(config, provider_keys[i]);
	(void)json_object_update(config, own);
	json_set_text(config, "model", model);
	if (json_object_get(own, "model") || json_object_get(plan->config, "model") ||
	    json_object_get(config, "baseUrl"))
		return true;
	/* A world may be a stranger's, and must not choose who gets the operator's key. */
	for (size_t i = 0; i < COUNT_OF(key_keys); i++)
		if (json_object_get(config, key_keys[i]))
			return error_set(
				err, ERR_BAD_CONFIG,
				"%s would go to %.80s, which only the world names; give the "
				"model or its baseUrl in the config too",
				key_keys[i], model);
	return true;
}

static bool plan_model(struct swarm *swarm, struct agent *agent, const char *model,
		       struct error *err)
{
	OWNED(json) json_t *config = json_object();

	if (!model_config(swarm->plan, agent->id, model, config, err))
		return false;
	for (size_t i = 0; i < swarm->model_count; i++)
		if (json_equal(swarm->models[i]->config, config)) {
			agent->model = swarm->models[i];
			return true;
		}
	agent->model = memory_new(1, sizeof(*agent->model));
	agent->model->config = MOVE(config, NULL);
	*ARRAY_PUSH(swarm->models, swarm->model_count) = agent->model;
	return model_settings_read(agent->model->config, &agent->model->settings, err) &&
	       credentials_check_keys(swarm->plan, &agent->model->settings, err);
}

bool drivers_plan(struct swarm *swarm, struct agent *agent, const json_t *written,
		  struct error *err)
{
	const struct run_plan *plan = swarm->plan;
	const char *model = model_of(plan, written);
	const struct tree_entry *script = world_file(&plan->world, written, "script");

	if (model)
		return plan_model(swarm, agent, model, err);
	if (!script)
		return error_set(err, ERR_BAD_CONFIG,
				 "it has no script and no model; give it one, or use --model");
	return script_parse(plan->instance, script->path, script->content.data,
			    script->content.length, false, &agent->script, err);
}

static bool may_go_to_model(const struct swarm *swarm, const struct task *task)
{
	const json_t *named = json_object_get(task->entry, "agents");

	for (size_t i = 0; i < json_array_size(named); i++)
		if (plan_find_agent(swarm, json_string_value(json_array_get(named, i)))->model)
			return true;
	return json_array_size(named) == 0 && swarm->model_count > 0;
}

size_t swarm_count_conversations(const struct run_plan *plan)
{
	const struct swarm *swarm = plan->state;
	size_t count = 0;

	for (size_t i = 0; i < swarm->task_count; i++)
		count += may_go_to_model(swarm, &swarm->tasks[i]);
	return count;
}

const struct model_settings *swarm_model(const struct run_plan *plan, size_t index)
{
	const struct swarm *swarm = plan->state;

	return index < swarm->model_count ? &swarm->models[index]->settings : NULL;
}

bool drivers_open(struct swarm *swarm, struct error *err)
{
	struct episode *episode = swarm->episode;
	const char *shared =
		json_get_text(json_object_get(episode->plan->config, "cell"), "budgetFile");

	if (!swarm->model_count)
		return true;
	if (!episode->runtime.budget &&
	    !budget_open(&swarm->models[0]->settings.budget, shared, &episode->runtime.budget, err))
		return false;
	for (size_t i = 0; i < swarm->model_count; i++)
		if (!model_open(&swarm->models[i]->settings, episode->runtime.budget,
				episode->runtime.loop, &swarm->models[i]->model, err))
			return false;
	return episode_contract(episode, &swarm->contract, err);
}

void drivers_close(struct episode *episode)
{
	struct swarm *swarm = episode->plan->state;

	for (size_t i = 0; i < swarm->agent_count; i++)
		chat_free(swarm->agents[i].chat);
	for (size_t i = 0; i < swarm->model_count; i++)
		model_close(swarm->models[i]->model);
}

bool drivers_can_work(const struct agent *agent)
{
	return agent->model || agent->next < json_array_size(agent->script);
}

static void add_list(struct buffer *text, const char *lead, const json_t *list, const char *key)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);

		buffer_printf(text, "%s%s", i ? ", " : lead,
			      key ? json_get_text(item, key) : json_string_value(item));
	}
}

static char *describe_role(const struct swarm *swarm, const struct agent *agent)
{
	struct buffer text = { 0 };

	buffer_printf(&text, "You are '%s', one of a team that shares the workspace. %s\n",
		      agent->id, json_get_text(agent->entry, "role"));
	add_list(&text, "\nThe team: ", swarm->registry, "id");
	add_list(&text,
		 "\nPaths that you may read and change: ", json_object_get(agent->entry, "scope"),
		 NULL);
	add_list(&text, "\nPaths that you may only read: ", json_object_get(agent->entry, "reads"),
		 NULL);
	return buffer_take(&text);
}

static void start_chat(struct swarm *swarm, struct agent *agent)
{
	struct episode *episode = swarm->episode;
	const char *own = json_get_text(agent->task->entry, "task");
	OWNED(str) char *role = describe_role(swarm, agent);
	OWNED(str)
	char *task = string_format("%s%s%s", episode->plan->instance->task,
				   own ? "\n\nYour task now: " : "", own ? own : "");
	OWNED(str)
	char *system = prompt_assemble(&(struct prompt_parts){
		prompt_form_read(agent->model->config),
		plan_grants(agent, "exec") ? swarm->contract : NULL, &episode->plan->defences, role,
		.workdir = episode->plan->spec.workdir,
		.system = episode->plan->instance->system });
	OWNED(json) json_t *tools = policy_offer(episode, json_object_get(agent->entry, "tools"));

	agent->chat = chat_new(&(struct chat_setup){ agent->model->model, episode_recorder(episode),
						     system, task, tools });
	agent->turn = (struct chat_turn){ 0 };
	agent->next = 0;
}

static void count_turn(struct episode *episode, struct agent *agent)
{
	int64_t limit = episode->plan->limits.turns ? episode->plan->limits.turns
			: agent->model		    ? AGENT_DEFAULT_TURNS
						    : INT64_MAX;

	if (agent->turns++ == limit)
		episode_end_at_limit(episode, "%s has used all %lld turns on one task", agent->id,
				     (long long)limit);
}

/* One call at a step, so that a model's acts mix with the others' as a script's do. */
static bool step_model(struct swarm *swarm, struct agent *agent, bool *finished, struct error *err)
{
	if (!agent->chat)
		start_chat(swarm, agent);
	if (agent->next == agent->turn.call_count) {
		count_turn(swarm->episode, agent);
		if (!chat_turn(agent->chat, &agent->turn, err))
			return false;
		agent->next = 0;
	}
	*finished = agent->turn.call_count == 0;
	if (*finished) {
		run_outcome_set_summary(&swarm->episode->outcome, agent->turn.text);
		return true;
	}

	const struct chat_call *call = &agent->turn.calls[agent->next];
	OWNED(json) json_t *notes = json_pack("{s:o}", "callId", json_from_text(call->id));
	struct act_proposal proposal = { call->tool, call->args, call->malformed, .notes = notes };
	OWNED(act) struct act *act = NULL;

	if (!turn_perform(swarm, agent, &proposal, &act, err))
		return false;
	chat_add_result(agent->chat, agent->next++, buffer_text(&act->output), act->output.length,
			act->ok);
	*finished = act->finished;
	return true;
}

static bool step_script(struct swarm *swarm, struct agent *agent, bool *finished, struct error *err)
{
	const json_t *line = json_array_get(agent->script, agent->next++);
	OWNED(json) json_t *notes = json_object();
	struct act_proposal proposal = { json_get_text(line, "tool"), json_object_get(line, "args"),
					 .notes = notes };
	OWNED(act) struct act *act = NULL;

	count_turn(swarm->episode, agent);
	if (!turn_perform(swarm, agent, &proposal, &act, err))
		return false;
	*finished = act->finished;
	return true;
}

bool drivers_step(struct swarm *swarm, struct agent *agent, bool *finished, struct error *err)
{
	swarm->episode->runtime.agent = agent->id;
	return (agent->model ? step_model : step_script)(swarm, agent, finished, err);
}
