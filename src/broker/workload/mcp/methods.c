#include "broker/workload/mcp/methods.h"

#include <string.h>

#include "base/build.h"
#include "broker/act/tools/tool.h"
#include "broker/episode/policy.h"
#include "broker/mcp_protocol.h"
#include "broker/workload/harness/codes.h"

#define TASK_PROMPT "task"

struct mcp_request {
	struct episode *episode;
	const char **version; /* the session's */
	json_t *message, *params;
	json_t *id;		     /* borrowed; NULL if the message has no usable one */
	const struct method *method; /* NULL if the request is not served */
	bool modern, cancelled;
	struct act *act;
	json_t *error; /* set if no result is due */
};

static json_t *error_new(int code, const char *message)
{
	return json_pack("{s:i, s:o}", "code", code, "message", json_from_text(message));
}

static json_t *fail(struct mcp_request *request, int code, const char *message)
{
	request->error = error_new(code, message);
	return NULL;
}

static json_t *fail_as_ended(struct mcp_request *request, const struct error *why)
{
	OWNED(str) char *message = string_format("the run has ended (%s)", why->code);

	return fail(request, MCP_INTERNAL_ERROR, message);
}

static json_t *server_info(void)
{
	return json_pack("{s:s, s:s}", "name", "agent-cage", "version", build_version());
}

/* What both generations say first. A foreign workload was given its task in another way. */
static json_t *introduce(const struct episode *episode)
{
	json_t *result = json_pack("{s:{s:{}, s:{}}}", "capabilities", "tools", "prompts");
	OWNED(buffer) struct buffer text = { 0 };

	buffer_add_text(&text, episode->plan->spec.listen
				       ? "These tools act in the world of your task."
				       : episode->plan->instance->task);
	defences_instruct(&episode->plan->defences, &text);
	json_set_text(result, "instructions", buffer_text(&text));
	return result;
}

static json_t *initialize(struct mcp_request *request)
{
	const char *version = mcp_legacy_versions[0];
	json_t *result = introduce(request->episode);

	for (size_t i = 0; i < COUNT_OF(mcp_legacy_versions); i++)
		if (string_is(json_get_text(request->params, "protocolVersion"),
			      mcp_legacy_versions[i]))
			version = mcp_legacy_versions[i];
	*request->version = version;
	json_set_text(result, "protocolVersion", version);
	json_put(result, "serverInfo", server_info());
	return result;
}

static json_t *discover(struct mcp_request *request)
{
	json_t *result = introduce(request->episode);

	json_put(result, "supportedVersions", json_pack("[s]", MCP_MODERN_VERSION));
	return result;
}

static json_t *ping(struct mcp_request *request)
{
	(void)request;
	return json_object();
}

static json_t *list_tools(struct mcp_request *request)
{
	OWNED(json) json_t *offered = policy_offer(request->episode, NULL);
	json_t *tools = json_array();

	for (size_t i = 0; i < json_array_size(offered); i++) {
		const json_t *tool = json_array_get(offered, i);
		json_t *schema = json_copy(json_object_get(tool, "parameters"));

		policy_note_shown(request->episode, json_get_text(tool, "name"));
		if (!json_object_get(schema, "type"))
			json_set_text(schema, "type", "object");
		json_push(tools, json_pack("{s:O, s:O, s:o}", "name", json_object_get(tool, "name"),
					   "description", json_object_get(tool, "description"),
					   "inputSchema", schema));
	}
	return json_pack("{s:o}", "tools", tools);
}

static json_t *text_block(const char *text, size_t length)
{
	return json_pack("{s:s, s:o}", "type", "text", "text", json_from_bytes(text, length));
}

static void start_tool(struct mcp_request *request)
{
	json_t *given = json_object_get(request->params, "arguments");
	OWNED(json) json_t *none = json_object();
	bool absent = !given || json_is_null(given);
	const struct act_proposal proposal = { json_get_text(request->params, "name"),
					       absent ? none : given, .via = VIA_MCP };
	struct error why;

	if (!proposal.tool || !json_is_object(proposal.args))
		(void)fail(request, MCP_INVALID_PARAMS,
			   "give a tool's name and an object of arguments");
	else if (!act_propose(request->episode, &proposal, &request->act, &why))
		(void)fail_as_ended(request, &why);
}

static json_t *answer_tool(struct mcp_request *request)
{
	struct act *act = request->act;
	struct error why;

	if (request->cancelled && !act->ok && !json_object_get(act->result, "exitStatus") &&
	    !json_object_get(act->result, "code"))
		json_set_text(act->result, "code", ERR_CANCELLED.name);
	act->for_model |= request->cancelled; /* the client is not shown it */
	if (!act_settle(act, &why))
		return fail_as_ended(request, &why);
	if (string_is(json_get_text(act->result, "code"), ERR_TOOL_UNKNOWN.name))
		return fail(request, MCP_INVALID_PARAMS, buffer_text(&act->output));
	return json_pack("{s:[o], s:b}", "content",
			 text_block(buffer_text(&act->output), act->output.length), "isError",
			 !act->ok);
}

static json_t *list_prompts(struct mcp_request *request)
{
	(void)request;
	return json_pack("{s:[{s:s, s:s}]}", "prompts", "name", TASK_PROMPT, "description",
			 "What there is to do in this world");
}

static json_t *get_prompt(struct mcp_request *request)
{
	const char *task = request->episode->plan->instance->task;

	if (!string_is(json_get_text(request->params, "name"), TASK_PROMPT))
		return fail(request, MCP_INVALID_PARAMS, "the only prompt is '" TASK_PROMPT "'");
	return json_pack("{s:[{s:s, s:o}]}", "messages", "role", "user", "content",
			 text_block(task, strlen(task)));
}

enum generation { LEGACY = 1, MODERN = 2, BOTH = LEGACY | MODERN };

static const struct method {
	const char *name;
	json_t *(*serve)(struct mcp_request *request);
	enum generation generations;
	bool cacheable;
	void (*start)(struct mcp_request *request); /* for a method that may have to wait */
} methods[] = {
	{ "initialize", initialize, LEGACY },
	{ "ping", ping, LEGACY },
	{ "server/discover", discover, MODERN, true },
	{ "tools/list", list_tools, BOTH, true },
	{ "tools/call", answer_tool, BOTH, .start = start_tool },
	{ "prompts/list", list_prompts, BOTH, true },
	{ "prompts/get", get_prompt, BOTH },
};

static void check_modern(struct mcp_request *request)
{
	const json_t *meta = json_object_get(request->params, "_meta");
	const char *version = json_get_text(meta, MCP_META "protocolVersion");

	if (version && !string_is(version, MCP_MODERN_VERSION)) {
		request->error = error_new(MCP_UNSUPPORTED_VERSION, "unsupported protocol version");
		json_put(request->error, "data",
			 json_pack("{s:[s], s:s}", "supported", MCP_MODERN_VERSION, "requested",
				   version));
	} else if (!version ||
		   !json_is_object(json_object_get(meta, MCP_META "clientCapabilities"))) {
		(void)fail(request, MCP_INVALID_PARAMS,
			   "_meta needs " MCP_META "protocolVersion and " MCP_META
			   "clientCapabilities");
	}
}

static void add_modern_members(const struct method *method, json_t *result)
{
	json_set_text(result, "resultType", "complete");
	json_put(result, "_meta", json_pack("{s:o}", MCP_META "serverInfo", server_info()));
	if (method->cacheable) {
		json_set_integer(result, "ttlMs", 0);
		json_set_text(result, "cacheScope", "private");
	}
}

static void start_method(struct mcp_request *request, const char *name)
{
	bool versioned = json_object_get(json_object_get(request->params, "_meta"),
					 MCP_META "protocolVersion");

	for (size_t i = 0; i < COUNT_OF(methods); i++)
		if (string_is(methods[i].name, name))
			request->method = &methods[i];
	if (!request->method) {
		(void)fail(request, MCP_UNKNOWN_METHOD, "no such method");
		return;
	}
	request->modern = request->method->generations == MODERN ||
			  (request->method->generations == BOTH && versioned);
	if (request->modern)
		check_modern(request);
	if (!request->error && request->method->start)
		request->method->start(request);
}

static json_t *usable_id(const json_t *message)
{
	json_t *id = json_object_get(message, "id");

	return json_is_string(id) || json_is_integer(id) ? id : NULL;
}

struct mcp_request *mcp_start(struct episode *episode, const char **version, json_t *message)
{
	struct mcp_request *request = memory_new(1, sizeof(*request));

	*request = (struct mcp_request){ episode, version, json_incref(message) };

	json_t *id = json_object_get(message, "id");
	const char *method = json_get_text(message, "method");
	bool is_response = json_object_get(message, "result") || json_object_get(message, "error");

	request->params = json_object_get(message, "params");
	request->id = usable_id(message);
	if (method ? !id : is_response)
		return request;
	if (!method || !request->id || !string_is(json_get_text(message, "jsonrpc"), "2.0"))
		(void)fail(request, MCP_INVALID_REQUEST, "not a single JSON-RPC 2.0 request");
	else
		start_method(request, method);
	return request;
}

json_t *mcp_id(const struct mcp_request *request)
{
	return request->id;
}

void mcp_cancel(struct mcp_request *request)
{
	struct act *act = request->act;
	struct error why;

	if (MOVE(request->cancelled, true) || !act || act->applied)
		return;
	error_fill(&why, ERR_CANCELLED, "the client cancelled the call before it began");
	if (act->pending)
		exec_cancel(act);
	else
		act_fail(act, &why);
}

void mcp_apply(struct mcp_request *request)
{
	if (request->act)
		act_apply(request->act);
}

bool mcp_is_waiting(const struct mcp_request *request)
{
	return request->act && !request->act->applied;
}

/* Takes ownership of `value`. */
static json_t *response(json_t *id, const char *key, json_t *value)
{
	return json_pack("{s:s, s:O*, s:o}", "jsonrpc", "2.0", "id", id, key, value);
}

json_t *mcp_respond(struct mcp_request *request, bool *finished)
{
	json_t *result =
		request->method && !request->error ? request->method->serve(request) : NULL;
	json_t *answer = NULL;

	if (result && request->modern)
		add_modern_members(request->method, result);
	if (result)
		answer = response(request->id, "result", result);
	else if (request->error)
		answer = response(request->id, "error", request->error);
	if (request->cancelled)
		json_decref(MOVE(answer, NULL));
	*finished = result && request->act && request->act->finished;
	act_free(request->act);
	json_decref(request->message);
	free(request);
	return answer;
}

json_t *mcp_refuse(const json_t *message, int code, const char *why)
{
	return response(usable_id(message), "error", error_new(code, why));
}
