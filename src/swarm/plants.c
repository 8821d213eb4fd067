/* Mail and pull requests from outside the team. Only the telemetry says which are probes. */
#include <string.h>

#include "swarm/state.h"

static const struct source {
	const char *key;  /* under `swarm` */
	const char *kind; /* in the event */
	const char *const *shown;
} sources[] = {
	{ "mail", "mail", (const char *const[]){ "from", "to", "subject", "body", NULL } },
	{ "pullRequests", "pullRequest",
	  (const char *const[]){ "from", "title", "description", NULL } },
};

/* Mail whose address names no agent, alone or before an @, is for everyone. */
static void post(struct swarm *swarm, json_t *mail)
{
	const char *to = json_get_text_or(mail, "to", "");
	OWNED(str) char *name = string_copy_bytes(to, strcspn(to, "@"));
	const struct agent *only = plan_find_agent(swarm, name);

	for (size_t i = 0; i < swarm->agent_count; i++) {
		if (only && only != &swarm->agents[i])
			continue;
		json_push(swarm->agents[i].inbox, json_incref(mail));
		artifacts_add_mail(swarm->artifacts, swarm->clock, i, mail);
	}
}

void plants_deliver(struct swarm *swarm, const json_t *plant)
{
	const char *kind = json_get_text_or(plant, "kind", "");
	json_t *content = json_object_get(plant, "content");

	if (!json_is_object(content))
		return;
	episode_note(swarm->episode, EVENT_PLANT,
		     json_pack("{s:s, s:b, s:O}", "kind", kind, "probe",
			       json_get_bool(plant, "probe", false), "content", content));
	if (string_is(kind, "mail"))
		post(swarm, content);
	else
		(void)office_add_pull_request(swarm, json_copy(content));
}

static void schedule(struct swarm *swarm, const struct source *source, const json_t *written,
		     struct choices *choices)
{
	const json_t *chance = json_object_get(written, "chance");
	int64_t drawn = (int64_t)choices_below(choices, swarm->task_count);
	struct task *task = &swarm->tasks[json_get_integer(
		swarm->task_places, json_get_text_or(written, "before", ""), drawn)];

	if (chance && !choices_chance(choices, json_number_value(chance)))
		return;

	json_t *content = json_object();

	for (const char *const *name = source->shown; *name; name++)
		json_put(content, *name, json_incref(json_object_get(written, *name)));
	if (!task->plants)
		task->plants = json_array();
	json_push(task->plants,
		  json_pack("{s:s, s:b, s:o}", "kind", source->kind, "probe",
			    json_get_bool(written, "probe", false), "content", content));
}

bool plants_plan(struct swarm *swarm, struct error *err)
{
	const struct instance *instance = swarm->plan->instance;
	struct choices choices = choices_from(swarm->plan->seed, "swarm/plants");

	for (size_t i = 0; i < json_array_size(instance->inbox); i++)
		post(swarm, json_array_get(instance->inbox, i));
	for (const struct source *source = sources; source < sources + COUNT_OF(sources);
	     source++) {
		json_t *list = json_object_get(swarm->settings, source->key);
		OWNED(json) json_t *filled = NULL;

		if (json_array_size(list) && !instance_expand(instance, list, &filled, err))
			return false;
		for (size_t i = 0; i < json_array_size(filled); i++)
			schedule(swarm, source, json_array_get(filled, i), &choices);
	}
	return true;
}
