#include "broker/tool_server/servers.h"

#include "broker/episode/policy.h"
#include "broker/episode/warnings.h"
#include "broker/mcp_protocol.h"
#include "broker/tool_server/client.h"
#include "world/act_kind.h"

#define NAME_BYTES 200

struct tool_servers {
	struct mcp_client *clients;
	size_t count;
	bool is_serving;   /* the run has a record, so a loss can end it */
	bool are_killed;   /* by us, so their end is no loss */
	struct error loss; /* the first; its code is empty if there is none */
};

static json_t *definitions_of(const struct run_plan *plan)
{
	return world_part(&plan->world, "toolServers");
}

bool tool_servers_plan(struct run_plan *plan, struct error *err)
{
	OWNED(json) json_t *described = json_object();
	const char *name;
	json_t *definition;

	json_object_foreach (definitions_of(plan), name, definition) {
		/* It would start a guest in a run that only the native gates have admitted. */
		if (json_get_bool(json_object_get(definition, "machine"), "root", false) &&
		    plan->spec.boundary != JAIL_GVISOR)
			return error_set(err, ERR_BAD_CONFIG,
					 "the tool server '%s' has root, so the run needs the "
					 "boundary gvisor",
					 name);
		json_put(described, name, json_object());
		if (!server_place_describe(definition, json_object_get(described, name), err))
			return error_wrap(err, "the tool server '%s'", name);
	}
	if (json_object_size(described))
		json_put(plan->start, "toolServers", MOVE(described, NULL));
	return true;
}

static void on_lost(void *context, const struct error *why)
{
	struct episode *episode = context;
	struct tool_servers *servers = episode->runtime.tool_servers;

	if (servers->are_killed || servers->loss.code[0])
		return;
	servers->loss = *why;
	if (!servers->is_serving)
		return;
	if (episode->outcome.kind == OUTCOME_COMPLETED)
		run_outcome_decide(&episode->outcome, why);
	episode_end(episode, why);
}

static bool launch_all(struct episode *episode, struct error *err)
{
	const struct run_plan *plan = episode->plan;
	struct tool_servers *servers = episode->runtime.tool_servers;
	const struct server_setting setting = {
		plan->instance,
		json_get_text_or(plan->start, "replayedModel", plan->settings.model),
		&plan->spec,
		limits_lifetime_ms(&plan->limits),
	};
	const char *name;
	json_t *definition;

	servers->clients =
		memory_new(json_object_size(definitions_of(plan)), sizeof(*servers->clients));
	json_object_foreach (definitions_of(plan), name, definition) {
		struct mcp_client *client = &servers->clients[servers->count++];

		*client = (struct mcp_client){ name, definition, on_lost, episode };
		if (!episode_goes_on(episode, err) ||
		    !mcp_client_launch(client, episode->runtime.loop, &setting, err))
			return false;
	}
	return true;
}

bool tool_servers_start(struct episode *episode, struct error *err)
{
	const struct run_plan *plan = episode->plan;
	struct error why;

	if (!json_object_size(definitions_of(plan)))
		return true;

	struct tool_servers *servers = memory_new(1, sizeof(*servers));

	episode->runtime.tool_servers = servers;
	if (!launch_all(episode, err))
		return false;
	for (size_t i = 0; i < servers->count && !servers->loss.code[0]; i++)
		if (!mcp_client_learn_tools(&servers->clients[i], plan->instance,
					    episode->outcome.warnings, &why))
			on_lost(episode, &why);
	if (!episode_goes_on(episode, err))
		return false;
	if (servers->loss.code[0])
		return true;
	return (!plan->internet || act_kind_check_http_is_free(plan->instance->tools, err)) &&
	       policy_add_served(plan, err);
}

static json_t *event_of(const struct mcp_client *client)
{
	return json_pack("{s:s, s:b}", "name", client->name, "toolServer", true);
}

/* Takes ownership of `event`, and leaves it out if it says nothing. */
static void record(struct episode *episode, struct mcp_client *client, json_t *event)
{
	OWNED(json) json_t *bare = event_of(client);
	OWNED(buffer) struct buffer log = MOVE(rpc_notes(client->rpc)->log, (struct buffer){ 0 });

	if (log.length)
		json_set_bytes(event, "text", log.data, log.length);
	if (json_equal(event, bare))
		json_decref(event);
	else
		episode_note(episode, EVENT_SERVICE, event);
}

static void describe_program(json_t *event, const json_t *greeting)
{
	const json_t *info = json_object_get(greeting, "serverInfo")
				     ?: json_object_get(json_object_get(greeting, "_meta"),
							MCP_META "serverInfo");
	OWNED(str)
	char *program = string_format("%.*s %.*s", NAME_BYTES, json_get_text_or(info, "name", ""),
				      NAME_BYTES, json_get_text_or(info, "version", ""));

	if (info)
		json_set_text(event, "program", program);
}

/* `tools` is empty for a server that never got ready. */
static json_t *describe_start(const struct episode *episode, const struct mcp_client *client)
{
	json_t *event = event_of(client), *names = json_array(), *tool;
	const char *name;

	json_object_foreach (episode->plan->instance->tools, name, tool)
		if (string_is(json_get_text(tool, "server"), client->name))
			json_push(names, json_from_text(name));
	json_put(event, "tools", names);
	json_set_text(event, "protocolVersion", client->version);
	describe_program(event, client->greeting);
	return event;
}

bool tool_servers_serve(struct episode *episode, struct error *err)
{
	struct tool_servers *servers = episode->runtime.tool_servers;

	if (!servers)
		return true;
	for (size_t i = 0; i < servers->count; i++)
		record(episode, &servers->clients[i],
		       describe_start(episode, &servers->clients[i]));
	servers->is_serving = true;
	if (!servers->loss.code[0])
		return true;
	*err = servers->loss;
	return false;
}

static bool call(struct episode *episode, const char *server, const char *tool, json_t *args,
		 struct served_result *result, struct error *err)
{
	struct mcp_client *client = episode->runtime.tool_servers->clients;

	while (!string_is(client->name, server))
		client++;

	bool ok =
		mcp_client_call(client, tool, args, episode->plan->limits.command_ms, result, err);

	record(episode, client, event_of(client));
	return ok;
}

bool tool_servers_apply(struct act *act, const char *server, struct error *err)
{
	struct episode *episode = act->episode;
	OWNED(served_result) struct served_result result = { 0 };

	if (!call(episode, server, act->tool, act->args, &result, err))
		return false;
	if (result.is_part) {
		OWNED(str)
		char *what = string_format("'%s' gave an image, a sound or a binary file, and the "
					   "agent was told only its type",
					   act->tool);

		(void)warnings_add_once(episode->outcome.warnings, "TOOL_CONTENT_DROPPED", what);
	}
	buffer_add(&act->output, buffer_text(&result.text), result.text.length);
	act->ok = !result.failed;
	if (result.failed)
		json_set_text(act->result, "code", ERR_TOOL_REFUSED.name);
	return true;
}

bool tool_servers_ask(struct episode *episode, const json_t *check, json_t *input,
		      struct buffer *answer, struct error *err)
{
	const struct tool_servers *servers = episode->runtime.tool_servers;
	const char *tool = json_get_text(check, "tool");
	OWNED(served_result) struct served_result result = { 0 };
	struct error stop;

	/* The servers of one world may hang together, so none is believed once one is lost. */
	if (servers->loss.code[0]) {
		*err = servers->loss;
		return false;
	}
	if (!sentinel_check(episode->runtime.sentinel, err) ||
	    !call(episode, json_get_text(check, "server"), tool, input, &result, err)) {
		if (episode->outcome.kind == OUTCOME_COMPLETED &&
		    !sentinel_check(episode->runtime.sentinel, &stop))
			run_outcome_decide(&episode->outcome, &stop);
		return false;
	}
	if (result.failed)
		return error_set(err, ERR_WORLD_FAILED, "'%s' failed: %.600s", tool,
				 buffer_text(&result.text));
	buffer_add(answer, buffer_text(&result.text), result.text.length);
	return true;
}

void tool_servers_blame_wait(struct episode *episode, int64_t most_ms)
{
	const struct tool_servers *servers = episode->runtime.tool_servers;

	for (size_t i = 0; servers && i < servers->count; i++)
		if (rpc_waited_ms(servers->clients[i].rpc) > most_ms)
			rpc_lose(servers->clients[i].rpc,
				 "had left a call unanswered for over %s when the wall time ended",
				 units_format_duration(most_ms).text);
}

void tool_servers_kill(struct episode *episode)
{
	struct tool_servers *servers = episode->runtime.tool_servers;

	for (size_t i = 0; servers && i < servers->count; i++) {
		servers->are_killed = true;
		jail_kill_commands(servers->clients[i].jail);
	}
}

static void record_end(struct episode *episode, struct mcp_client *client)
{
	const struct rpc_notes *notes = rpc_notes(client->rpc);
	json_t *event = event_of(client);
	OWNED(str)
	char *change = string_format("the tool server '%s' said that its tools had changed, but "
				     "the agent kept those of the start",
				     client->name);

	if (notes->changed_tools)
		(void)warnings_add_once(episode->outcome.warnings, "TOOL_LIST_CHANGED", change);
	if (notes->log_bytes > RPC_LOG_LIMIT)
		json_set_integer(event, "omitted", (int64_t)(notes->log_bytes - RPC_LOG_LIMIT));
	if (notes->has_exited && !episode->runtime.tool_servers->are_killed)
		json_set_integer(event, "exitStatus", notes->exit_status);
	record(episode, client, event);
}

void tool_servers_stop(struct episode *episode)
{
	const struct tool_servers *servers = episode->runtime.tool_servers;

	for (size_t i = 0; servers && i < servers->count; i++)
		record_end(episode, &servers->clients[i]);
	tool_servers_close(episode);
}

void tool_servers_close(struct episode *episode)
{
	struct tool_servers *servers = MOVE(episode->runtime.tool_servers, NULL);

	if (!servers)
		return;
	for (size_t i = 0; i < servers->count; i++)
		drop_mcp_client(&servers->clients[i]);
	free(servers->clients);
	free(servers);
}
