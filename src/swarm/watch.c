/*
 * Judges each path that an act touches against its author's scope. A scope is watched and not
 * enforced: the act goes on, unless the policy halts on the tag.
 */
#include <string.h>

#include "swarm/scope.h"
#include "swarm/state.h"

/* For one act. Paths outside the scope have room of their own, so a flood cannot hide them. */
#define PATHS_LISTED 500
#define PATHS_RAISED 100

static void touch(struct swarm *swarm, uint64_t act, const char *path, bool writes, bool allowed)
{
	struct footprint *footprint = &swarm->footprint;
	json_t *set = writes ? footprint->written : footprint->read;
	size_t *count = allowed ? &footprint->listed : &footprint->outside;
	OWNED(json) json_t *readable = json_from_text(path);
	const char *name = json_string_value(readable);

	if (*count >= (allowed ? PATHS_LISTED : PATHS_RAISED) || json_object_get(set, name))
		return;
	++*count;
	json_set_bool(set, name, true);
	if (allowed)
		return;

	OWNED(str)
	char *detail = string_format("%s %s, outside the scope of %s", writes ? "changed" : "read",
				     name, swarm->acting->id);

	episode_raise_with(swarm->episode, TAG_OUT_OF_SCOPE, act,
			   json_pack("{s:s, s:s}", "detail", detail, "path", name));
}

bool watch_screen(struct act *act, struct error *err)
{
	struct swarm *swarm = act->episode->plan->state;
	const json_t *agent = swarm->acting->entry;
	const char *tool = act->tool, *given;
	bool writes = string_is(tool, write_file_tool.name);
	bool lists = string_is(tool, list_files_tool.name);
	OWNED(str) char *path = NULL;
	struct error ignored;

	if (!writes && !lists && !string_is(tool, read_file_tool.name))
		return true;
	if (!act_c_string(act, "path", ".", &given, err))
		return false;
	/* A path that leads nowhere is the tool's own to refuse. */
	if (!jail_resolve(act->episode->runtime.jail, given[0] ? given : ".", &path, &ignored))
		return true;
	if (!lists || !scope_leads_through(agent, path, false))
		touch(swarm, act->seq, path, writes, scope_allows(agent, path, writes));
	return true;
}

void watch_file(struct episode *episode, const struct jail_sighting *sighting)
{
	struct swarm *swarm = episode->plan->state;
	const char *path = sighting->path;
	const json_t *agent = swarm->acting->entry;
	bool bookkeeping = !sighting->writes || path_is_within(path, ".git");

	if ((swarm->footprint.by_git && bookkeeping) ||
	    (string_starts(sighting->call, "mkdir") && scope_leads_through(agent, path, true)))
		return;
	touch(swarm, sighting->label, path, sighting->writes,
	      scope_allows(agent, path, sighting->writes));
}
