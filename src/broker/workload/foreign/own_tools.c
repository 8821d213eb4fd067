#include "broker/workload/foreign/own_tools.h"

#include <string.h>

#include "broker/act/applier.h"
#include "broker/workload/foreign/codes.h"
#include "world/act_kind.h"
#include "world/tools/schema.h"
#include "world/value.h"

static struct act *take(struct own_tools *own, size_t index)
{
	struct act *act = own->pending[index];

	own->pending_count--;
	for (size_t i = index; i < own->pending_count; i++)
		own->pending[i] = own->pending[i + 1];
	return act;
}

static void give_up_oldest(struct own_tools *own)
{
	OWNED(act) struct act *act = take(own, 0);
	struct error why;

	error_fill(&why, ERR_NO_RESULT, "the agent did not say how it went");
	act_fail(act, &why);
	act->shown = true;
	act->unreported = true;
	if (!act_settle(act, &why))
		return; /* The episode has ended, and has its own reason. */
}

static bool is_well_known(const struct run_plan *plan, const char *name)
{
	OWNED(json) json_t *args = json_object(), *described = json_object();

	act_kind_describe_own(plan->world.workdir, json_object_get(plan->config, "toolKinds"), name,
			      args, described);
	return !string_is(json_get_text(described, "kind"), "other");
}

/* An agent offers an MCP server's tool as mcp__SERVER__TOOL, SERVER_TOOL or the like. */
const char *own_tools_find_ours(const struct episode *episode, const char *name)
{
	if (applier_knows(episode->plan, name) || is_well_known(episode->plan, name) ||
	    !(episode->runtime.has_mcp_client || string_starts(name, "mcp__")))
		return NULL;
	for (const char *end = name; (end = strpbrk(end, "_-./:")); end++)
		if (applier_knows(episode->plan, end + 1))
			return end + 1;
	return NULL;
}

/* An agent's schema binds an edit only if we can read it, and the model's own call kept to it. */
static bool accept_edit(void *context, struct act_edit *edit, struct error *err)
{
	const struct gateway_call *call = context;
	OWNED(json) json_t *schema = json_deep_copy(edits_schema(call->target));
	struct error ignored;
	bool binds = json_is_object(schema) && schema_check(NULL, schema, &ignored) &&
		     schema_validate(schema, call->args, &ignored);

	return (!binds || schema_validate(schema, edit->args, err)) &&
	       edits_check(call->target, edit->args, err);
}

bool own_tools_propose(struct own_tools *own, const struct gateway_call *call, char **denial,
		       struct error *err)
{
	const char *ours = own_tools_find_ours(own->episode, call->tool);
	OWNED(json) json_t *notes = json_pack("{s:o}", "callId", json_from_text(call->id));
	const struct act_proposal proposal = {
		ours ? ours : call->tool, call->args,	    call->malformed,
		.notes = notes,		  .via = VIA_MODEL, .editor = { accept_edit, (void *)call }
	};
	OWNED(act) struct act *act = NULL;

	json_set_text(notes, "calledAs", ours ? call->tool : NULL);
	if (own->pending_count == OWN_TOOLS_PENDING_MAX)
		give_up_oldest(own);
	if (!act_propose(own->episode, &proposal, &act, err))
		return false;
	act_apply(act);
	if (act->pending && act->edited)
		json_put(call->edits, call->id, json_incref(act->args));
	if (act->pending) {
		own->pending[own->pending_count++] = MOVE(act, NULL);
		return true;
	}
	if (!act_settle(act, err))
		return false;
	*denial = string_copy(buffer_text(&act->output));
	return true;
}

static struct act *take_by_id(struct own_tools *own, const char *id)
{
	for (size_t i = 0; i < own->pending_count; i++)
		if (string_is(json_get_text(own->pending[i]->event, "callId"), id))
			return take(own, i);
	return NULL;
}

static bool is_covered(const struct own_tools *own, const char *id)
{
	const struct run_plan *plan = own->episode->plan;

	/* What one of our tools gave has been through the defences already. */
	return plan->defences_cover_all && (plan->defences.chosen || plan->filters.count) &&
	       !json_object_get(own->served_ids, id);
}

bool own_tools_claim(struct own_tools *own, const struct gateway_result *result, char **replacement,
		     bool *settled, struct error *err)
{
	OWNED(act) struct act *act = take_by_id(own, result->call_id);
	bool covered = is_covered(own, result->call_id);

	*settled = act != NULL;
	if (!act && !covered)
		return true;
	if (!act)
		return act_defend_stray(own->episode, result->text, result->size, replacement, err);
	act->ok = !result->failed;
	act->untrusted = covered;
	json_set_bool(act->result, "claimed", true);
	if (covered)
		buffer_add(&act->output, result->text, result->size);
	else
		act_show_whole(act, result->text, result->size);
	act_complete(act);
	if (!act_settle(act, err))
		return false;
	if (covered)
		*replacement = act_copy_output(act);
	return true;
}

/*
 * Whether the agent has at most respelled what its model gave. Agents write 1.0 as 1, leave out a
 * null, and parse a text where the tool's schema wants something else.
 */
static bool is_respelling(json_t *brought, json_t *given)
{
	OWNED(json) json_t *parsed = NULL;
	struct error ignored;
	const char *key;
	json_t *member;

	if (json_is_string(given) && brought && !json_is_string(brought) &&
	    json_parse_foreign(json_string_value(given), json_string_length(given), &parsed,
			       &ignored))
		given = parsed;
	if (json_is_array(given) && json_is_array(brought)) {
		for (size_t i = 0; i < json_array_size(given); i++)
			if (!is_respelling(json_array_get(brought, i), json_array_get(given, i)))
				return false;
		return json_array_size(brought) == json_array_size(given);
	}
	if (!json_is_object(given) || !json_is_object(brought))
		return brought ? value_equal(brought, given) : json_is_null(given);
	json_object_foreach (brought, key, member)
		if (!json_object_get(given, key))
			return false;
	json_object_foreach (given, key, member)
		if (!is_respelling(json_object_get(brought, key), member))
			return false;
	return true;
}

struct act *own_tools_hand_over(struct own_tools *own, const struct act_proposal *proposal)
{
	for (size_t i = 0; i < own->pending_count; i++) {
		const struct act *act = own->pending[i];

		if (!string_is(act->tool, proposal->tool) ||
		    !is_respelling(proposal->args, act->args))
			continue;
		if (!own->served_ids)
			own->served_ids = json_object();
		json_set_bool(own->served_ids, json_get_text(act->event, "callId"), true);
		return take(own, i);
	}
	return NULL;
}

void own_tools_close(struct own_tools *own)
{
	while (own->pending_count)
		give_up_oldest(own);
	json_decref(MOVE(own->served_ids, NULL));
}
