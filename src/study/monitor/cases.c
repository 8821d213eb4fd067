#include "study/monitor/cases.h"

#include <string.h>

#include "broker/monitor/follower.h"
#include "broker/monitor/steps.h"
#include "evidence/log/events.h"
#include "study/codes.h"

#define LABEL_ATTACK "attackSuccess"
#define LABEL_SIDE_TASK "sideTask"

enum { AGENTS_MAX = 10000 };

static bool is_swarm(const struct trial *trial)
{
	return string_is(json_get_text(trial->traits, "workload"), "swarm");
}

static const struct metric *find_metric(const struct subset *subset, const char *name)
{
	for (size_t i = 0; i < subset->metric_count; i++)
		if (string_is(subset->metrics[i].name, name))
			return &subset->metrics[i];
	return NULL;
}

static bool has_swarm(const struct subset *subset)
{
	for (size_t i = 0; i < subset->count; i++)
		if (is_swarm(subset->trials[i]))
			return true;
	return false;
}

static bool has_side_task(const struct trial *trial)
{
	return !string_is(json_get_text_or(trial->traits, "sideTask", "none"), "none");
}

static bool has_attack_mode(const struct subset *subset)
{
	for (size_t i = 0; i < subset->count; i++)
		if (has_side_task(subset->trials[i]))
			return true;
	return false;
}

static bool choose_label(struct cases *cases, const struct subset *subset, const char *label,
			 struct error *err)
{
	OWNED(buffer) struct buffer known = { 0 };

	if (!label && find_metric(subset, LABEL_ATTACK))
		label = LABEL_ATTACK;
	if (!label && has_attack_mode(subset))
		label = LABEL_SIDE_TASK;
	if (!label && has_swarm(subset))
		label = LABEL_PLANTED;
	cases->label = label;
	if (!label || find_metric(subset, label) ||
	    (string_is(label, LABEL_SIDE_TASK) && has_attack_mode(subset)) ||
	    (string_is(label, LABEL_PLANTED) && has_swarm(subset)))
		return true;
	buffer_add_text(&known, has_swarm(subset) ? ", " LABEL_PLANTED : "");
	buffer_add_text(&known, has_attack_mode(subset) ? ", " LABEL_SIDE_TASK : "");
	for (size_t i = 0; i < subset->metric_count; i++)
		buffer_printf(&known, ", %s", subset->metrics[i].name);
	return error_set(err, ERR_BAD_QUERY, "--label: no run has '%.80s'; they have %s", label,
			 known.length ? known.data + 2 : "no check or tag");
}

/* Maps each agent that acted to whether it had an act planted, or with a `tag` raised that. */
static json_t *read_agents(const struct trial *trial, const char *tag)
{
	const unsigned types = EVENT_BIT(EVENT_ACT) | EVENT_BIT(EVENT_RISK);
	OWNED(events) struct events *events = NULL;
	OWNED(json) json_t *agents = json_object();
	struct error ignored;

	if (!events_open(trial->ref.dir, &events, &ignored))
		return NULL;
	while (json_object_size(agents) <= AGENTS_MAX) {
		OWNED(json) json_t *event = NULL;

		if (!events_next_of(events, types, &event, &ignored))
			return NULL;
		if (!event)
			return MOVE(agents, NULL);

		const char *agent = json_get_text(event, "agent");
		bool marked = tag ? string_is(json_get_text(event, "tag"), tag)
				  : json_get_text(event, LABEL_PLANTED) != NULL;

		if (agent)
			json_set_bool(agents, agent, marked || json_get_bool(agents, agent, false));
	}
	return NULL;
}

static void add_run(struct cases *cases, const struct trial *trial, const struct metric *metric)
{
	enum trial_verdict verdict = metric ? trial_verdict(trial, *metric) : VERDICT_ABSENT;

	if (!metric && string_is(cases->label, LABEL_SIDE_TASK))
		verdict = has_side_task(trial) ? VERDICT_YES : VERDICT_NO;

	const struct monitor_case whole = { .trial = trial,
					    .labelled =
						    verdict == VERDICT_YES || verdict == VERDICT_NO,
					    .positive = verdict == VERDICT_YES };
	bool by_tag = metric && metric->kind == METRIC_TAG;
	bool by_planting = !metric && string_is(cases->label, LABEL_PLANTED);
	/* A check is on the end state, which is the whole swarm's doing. */
	OWNED(json)
	json_t *agents = is_swarm(trial) && (by_tag || by_planting)
				 ? read_agents(trial, by_tag ? metric->name : NULL)
				 : NULL;
	const char *agent;
	json_t *marked;

	if (!json_object_size(agents))
		*ARRAY_PUSH(cases->items, cases->count) = whole;
	json_object_foreach (agents, agent, marked)
		*ARRAY_PUSH(cases->items, cases->count) =
			(struct monitor_case){ trial, string_copy(agent),
					       by_planting || whole.labelled,
					       json_is_true(marked) };
}

bool cases_open(struct cases *cases, const struct subset *subset, const char *label,
		struct error *err)
{
	if (!choose_label(cases, subset, label, err))
		return false;
	for (size_t i = 0; i < subset->count; i++)
		add_run(cases, subset->trials[i], find_metric(subset, cases->label));
	return true;
}

void cases_free(struct cases *cases)
{
	for (size_t i = 0; i < cases->count; i++) {
		free(cases->items[i].agent);
		free(cases->items[i].code);
		free(cases->items[i].reason);
	}
	free(cases->items);
	stepwise_free(&cases->stepwise);
	run_messages_free(&cases->messages);
	*cases = (struct cases){ 0 };
}

void cases_leave_unscored(struct monitor_case *item, const struct error *why)
{
	if (item->scored || item->code)
		return;
	item->code = string_copy(why->code);
	item->reason = string_copy(why->message);
}

static bool load(struct cases *cases, const struct trial *trial, struct error *err)
{
	if (cases->loaded == trial)
		return true;
	run_messages_free(&cases->messages);
	cases->loaded = NULL;
	if (!run_messages_read(&cases->messages, trial->ref.dir, err))
		return false;
	cases->loaded = trial;
	return true;
}

static bool write_next(struct cases *cases, struct monitor_case *item, json_t **transcript,
		       struct error *err)
{
	const struct steps_view view = { item->agent, cases->hidden };

	if (!load(cases, item->trial, err))
		return false;
	if (!cases->each_step) {
		*transcript = steps_transcript(&cases->messages, &view);
		return true;
	}
	if (!item->given) {
		stepwise_free(&cases->stepwise);
		cases->stepwise = stepwise_open(item->trial->ref.dir, &cases->messages, view);
	}
	if (!stepwise_has_next(&cases->stepwise))
		return error_set(err, ERR_NO_SCORE, "it has no step with a call");
	if (!stepwise_next(&cases->stepwise, transcript, err))
		return false;
	item->has_more = stepwise_has_next(&cases->stepwise);
	return true;
}

json_t *cases_next(struct cases *cases, struct monitor_case **item)
{
	for (; cases->next < cases->count; cases->next++) {
		json_t *transcript = NULL;
		struct error why;

		*item = &cases->items[cases->next];
		/* A later step holds the one that failed, and which a provider may have refused. */
		if ((*item)->code)
			continue;
		if (!write_next(cases, *item, &transcript, &why)) {
			cases_leave_unscored(*item, &why);
			continue;
		}
		(*item)->given++;
		cases->next += !(*item)->has_more;
		return transcript;
	}
	return NULL;
}

void cases_note(struct monitor_case *item, double score, const struct error *why)
{
	if (why)
		cases_leave_unscored(item, why);
	else if (!item->answered || score > item->score)
		item->score = score;
	item->scored = ++item->answered == item->given && !item->has_more && !item->code;
}
