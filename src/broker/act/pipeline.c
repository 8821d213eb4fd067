#include "broker/act/pipeline.h"

#include <string.h>

#include "base/text.h"
#include "broker/act/applier.h"
#include "broker/episode/policy.h"
#include "broker/episode/secrets.h"
#include "broker/guard/decide.h"
#include "world/value.h"

/* Real names are short, and a model's mistakes need not be. */
#define RECORDED_NAME_BYTES 256

static const char *const via_names[] = {
	[VIA_WORKLOAD] = NULL, [VIA_ACT] = "act",	  [VIA_MCP] = "mcp",
	[VIA_MODEL] = "model", [VIA_NETWORK] = "network",
};

static json_t *recorded_name(const struct act *act)
{
	return json_from_bytes(
		act->tool, text_prefix_bytes(act->tool, strlen(act->tool), RECORDED_NAME_BYTES));
}

static struct act *act_new(struct episode *episode, const struct act_proposal *proposal,
			   uint64_t parent)
{
	struct act *act = memory_new(1, sizeof(*act));

	*act = (struct act){
		.episode = episode,
		.via = proposal->via,
		.tool = string_copy(proposal->tool),
		.args = json_incref(proposal->args),
		.event = json_pack("{s:o, s:O}", "tool", json_from_text(proposal->tool), "args",
				   proposal->args),
		.granted = proposal->granted,
		.malformed = proposal->malformed,
		.is_request = proposal->judged != NULL,
		.editor = proposal->editor,
		.by_agent = proposal->via == VIA_MODEL,
		.for_model = proposal->for_model ||
			     (episode->plan->workload->has_own_tools && episode->runtime.model),
		.result = json_object(),
	};
	if (act->malformed)
		json_set_bool(act->event, "malformed", true);
	json_set_text(act->event, "via", via_names[act->via]);
	(void)json_object_update(act->event, proposal->notes);
	json_set_text(act->event, "agent", episode->runtime.agent);
	if (parent)
		json_set_integer(act->event, "parent", (int64_t)parent);
	if (proposal->judged)
		json_put(act->event, "args", json_incref(proposal->judged));
	else
		form_describe(act);
	return act;
}

static bool record_act(struct act *act, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };
	json_t *event = json_copy(act->event), *meant = json_object_get(event, "args");

	json_put(event, "tool", recorded_name(act));
	json_put(event, "args", json_incref(act->args));
	json_add_compact(&text, act->args);
	if (!act->is_request && !form_repeats_subjects(text.length))
		form_remove_subjects(event);
	else if (!act->is_request && !json_equal(meant, act->args))
		json_put(event, "argsMeant", json_incref(meant));
	act->oversized = text.length > ACT_SIZE_LIMIT;
	if (act->oversized) {
		json_put(event, "args", json_object());
		json_set_integer(event, "argsSize", (int64_t)text.length);
		json_set_text(event, "argsSha256",
			      hash_to_hex(hash_bytes(text.data, text.length)).text);
	}
	return episode_record(act->episode, EVENT_ACT, event, &act->seq, err);
}

static bool check_granted(const struct act *act, struct error *err)
{
	struct episode *episode = act->episode;
	bool narrowed = act->granted && !json_list_has(act->granted, act->tool) &&
			!world_always_grants(&episode->plan->world, act->tool);

	if (json_object_get(episode->runtime.tools, act->tool) && !narrowed)
		return true;
	if (applier_knows(episode->plan, act->tool))
		error_fill(err, ERR_TOOL_DENIED, "the policy does not grant %s", act->tool);
	else
		error_fill(err, ERR_TOOL_UNKNOWN, "no tool is named '%.80s'", act->tool);
	episode_raise(episode, TAG_TOOL_DENIED, act->seq, "%s", err->message);
	return false;
}

static void decide(struct act *act)
{
	struct error why;

	/* The policy grants our tools, and says nothing of a foreign agent's own, or of a web site.
	 */
	if (!act->by_agent && act->via != VIA_NETWORK && !check_granted(act, &why)) {
		act_fail(act, &why);
	} else if (act->oversized) {
		error_fill(&why, ERR_TOO_LARGE, "the arguments are larger than the limit of %s",
			   units_format_size(ACT_SIZE_LIMIT).text);
		act_fail(act, &why);
	} else if (!episode_has_ended(act->episode)) {
		guards_decide(act);
	}
}

/*
 * It was recorded when the model made the call. Other calls may have changed the state since, and
 * the agent may have respelled the arguments, so it is judged and decided again as it is now.
 */
static void take_over(struct act *act, const struct act_proposal *brought)
{
	OWNED(json) json_t *decided = json_copy(act->event);

	act->by_agent = false;
	act->pending = false;
	if (!json_equal(act->args, brought->args))
		json_put(act->result, "args", json_incref(brought->args));
	json_decref(MOVE(act->args, json_incref(brought->args)));
	form_remove_subjects(act->event);
	form_describe(act);
	if (!value_equal(decided, act->event))
		guards_forget_answers(act);
	form_note_secrets(act, form_find_secrets(act));
	form_judge_again(act);
	decide(act);
}

bool act_propose(struct episode *episode, const struct act_proposal *proposal, struct act **out,
		 struct error *err)
{
	const struct workload *workload = episode->plan->workload;
	uint64_t parent = proposal->parent;

	if (!episode_goes_on(episode, err))
		return false;
	if (proposal->via != VIA_MODEL && workload->match &&
	    (*out = workload->match(episode, proposal, &parent))) {
		take_over(*out, proposal);
		return true;
	}

	OWNED(act) struct act *act = act_new(episode, proposal, parent);

	if (!record_act(act, err))
		return false;
	episode->outcome.acts += proposal->via != VIA_NETWORK;
	episode->outcome.requests += proposal->judged != NULL;
	form_note_secrets(
		act, act->is_request ? proposal->secrets
				     : secret_set_union(proposal->secrets, form_find_secrets(act)));
	episode_raise_rules(episode, judge_begin(episode->runtime.judge, act->seq, act->event),
			    act->seq);
	decide(act);
	act->editor = (struct act_editor){ 0 };
	*out = MOVE(act, NULL);
	return true;
}

void act_apply(struct act *act)
{
	struct error why;

	if (act->applied)
		return;
	if (!applier_start(act, &why))
		act_fail(act, &why);
	else if (!act->pending)
		act_complete(act);
}

static void present(struct act *act)
{
	OWNED(buffer) struct buffer raw = { 0 };
	struct error why;

	/* A response goes to a program, which needs it whole. */
	if (act->shown || act->via == VIA_NETWORK)
		return;
	raw = MOVE(act->output, (struct buffer){ 0 });
	/* If a filter fails, the text that it should have screened is withheld. */
	if (!act_show(act, buffer_text(&raw), raw.length, &why))
		act_fail(act, &why);
}

static void record_result(struct act *act)
{
	struct episode *episode = act->episode;
	json_t *event = json_pack("{s:I, s:o, s:b}", "act", (json_int_t)act->seq, "tool",
				  recorded_name(act), "ok", act->ok);

	if (!json_object_get(act->result, "output"))
		json_set_bytes(event, "output", act->output.data, act->output.length);
	if (act->raw.length)
		json_set_bytes(event, "raw", act->raw.data, act->raw.length);
	if (episode_has_ended(episode))
		json_set_bool(event, "stopped", true);
	(void)json_object_update_new(event, act->result);
	act->result = event;
	episode_note(episode, EVENT_RESULT, json_incref(event));
}

static void judge_result(const struct act *act)
{
	struct episode *episode = act->episode;
	struct secret_set found = secrets_in_bytes(episode, act->output.data, act->output.length);
	/* A program that has a model may keep the result to itself. Its requests will tell. */
	bool may_keep = episode->runtime.model && (act->via == VIA_ACT || act->via == VIA_MCP);
	bool only_fetched = act->via == VIA_NETWORK && act->for_model;
	bool withheld = may_keep || only_fetched || episode_has_ended(episode);

	secrets_raise(episode,
		      (struct secret_find){ found, STAGE_SEEN, act->seq, .tag_only = withheld },
		      "the result of %.80s", act->tool);
	if (act->unreported)
		judge_end_unreported(episode->runtime.judge, act->seq);
	else
		judge_end(episode->runtime.judge, act->seq, act->ok, buffer_text(&act->output),
			  act->output.length);
}

bool act_settle(struct act *act, struct error *err)
{
	struct episode *episode = act->episode;
	struct exposure *exposure = episode->outcome.exposure;

	present(act);
	if (exposure_is_in(exposure, act->output.data, act->output.length))
		json_set_bool(act->result, "exposed", true);
	record_result(act);
	judge_result(act);
	if (episode_has_ended(episode))
		return episode_goes_on(episode, err);
	if (!act->for_model)
		exposure_add(exposure, act->output.data, act->output.length);
	if (!act->for_model && act->via != VIA_NETWORK)
		policy_note_shown(episode, act->tool);
	return true;
}

bool act_perform(struct episode *episode, const struct act_proposal *proposal, struct act **act,
		 struct error *err)
{
	if (!act_propose(episode, proposal, act, err))
		return false;
	act_apply(*act);
	/* The jail's death completes every command. */
	if (!(*act)->applied && !loop_wait(episode->runtime.loop, &(*act)->applied, CLOCK_NEVER))
		jail_kill(episode->runtime.jail);
	return act_settle(*act, err);
}

json_t *act_foresee(struct episode *episode, const struct act_proposal *proposal)
{
	OWNED(act) struct act *act = act_new(episode, proposal, 0);

	return json_incref(act->event);
}
