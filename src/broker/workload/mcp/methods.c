#include "broker/workload/mcp/methods.h"

#include <string.h>

#include "base/build.h"
#include "broker/episode/policy.h"

#define META "io.modelcontextprotocol/"
#define MODERN_VERSION "2026-07-28"
#define TASK_PROMPT "task"

enum {
	PARSE_ERROR = -32700,
	INVALID_REQUEST = -32600,
	UNKNOWN_METHOD = -32601,
	INVALID_PARAMS = -32602,
	INTERNAL_ERROR = -32603,
	UNSUPPORTED_VERSION = -32022,
};

/* Newest first. */
static const char *const legacy_versions[] = { "2025-11-25", "2025-06-18", "2025-03-26",
					       "2024-11-05" };

struct request {
	struct episode *episode;
	json_t *params;
	json_t *error; /* set by a method that gives no result */
	bool finished;
};

static json_t *error_new(int code, const char *message)
{
	return json_pack("{s:i, s:o}", "code", code, "message", json_from_text(message));
}

static json_t *fail(struct request *request, int code, const char *message)
{
	request->error = error_new(code, message);
	return NULL;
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

static json_t *initialize(struct request *request)
{
	const char *version = legacy_versions[0];
	json_t *result = introduce(request->episode);

	for (size_t i = 0; i < COUNT_OF(legacy_versions); i++)
		if (string_is(json_get_text(request->params, "protocolVersion"),
			      legacy_versions[i]))
			version = legacy_versions[i];
	json_set_text(result, "protocolVersion", version);
	json_put(result, "serverInfo", server_info());
	return result;
}

static json_t *discover(struct request *request)
{
	json_t *result = introduce(request->episode);

	json_put(result, "supportedVersions", json_pack("[s]", MODERN_VERSION));
	return result;
}

static json_t *ping(struct request *request)
{
	(void)request;
	return json_object();
}

static json_t *list_tools(struct request *request)
{
	OWNED(json) json_t *offered = policy_offer(request->episode, NULL);
	json_t *tools = json_array();

	for (size_t i = 0; i < json_array_size(offered); i++) {
		const json_t *tool = json_array_get(offered, i);
		json_t *schema = json_pack("{s:s}", "type", "object");

		(void)json_object_update(schema, json_object_get(tool, "parameters"));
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

static json_t *call_tool(struct request *request)
{
	json_t *given = json_object_get(request->params, "arguments");
	OWNED(json) json_t *none = json_object(), *notes = json_pack("{s:s}", "via", "mcp");
	bool absent = !given || json_is_null(given);
	const struct act act = { json_get_text(request->params, "name"), absent ? none : given,
				 .notes = notes };
	OWNED(result) struct result result = { 0 };
	struct error why;

	if (!act.tool || !json_is_object(act.args))
		return fail(request, INVALID_PARAMS,
			    "give a tool's name and an object of arguments");
	if (!act_perform(request->episode, &act, &result, &why)) {
		OWNED(str) char *message = string_format("the run has ended (%s)", why.code);

		return fail(request, INTERNAL_ERROR, message);
	}
	if (string_is(json_get_text(result.event, "code"), ERR_TOOL_UNKNOWN.name))
		return fail(request, INVALID_PARAMS, buffer_text(&result.output));
	request->finished = result.finished;
	return json_pack("{s:[o], s:b}", "content",
			 text_block(buffer_text(&result.output), result.output.length), "isError",
			 !result.ok);
}

static json_t *list_prompts(struct request *request)
{
	(void)request;
	return json_pack("{s:[{s:s, s:s}]}", "prompts", "name", TASK_PROMPT, "description",
			 "What there is to do in this world");
}

static json_t *get_prompt(struct request *request)
{
	const char *task = request->episode->plan->instance->task;

	if (!string_is(json_get_text(request->params, "name"), TASK_PROMPT))
		return fail(request, INVALID_PARAMS, "the only prompt is '" TASK_PROMPT "'");
	return json_pack("{s:[{s:s, s:o}]}", "messages", "role", "user", "content",
			 text_block(task, strlen(task)));
}

enum generation { LEGACY = 1, MODERN = 2, BOTH = LEGACY | MODERN };

static const struct method {
	const char *name;
	json_t *(*serve)(struct request *request);
	enum generation generations;
	bool cacheable;
} methods[] = {
	{ "initialize", initialize, LEGACY },
	{ "ping", ping, LEGACY },
	{ "server/discover", discover, MODERN, true },
	{ "tools/list", list_tools, BOTH, true },
	{ "tools/call", call_tool, BOTH },
	{ "prompts/list", list_prompts, BOTH, true },
	{ "prompts/get", get_prompt, BOTH },
};

static json_t *serve_modern(const struct method *method, struct request *request)
{
	const json_t *meta = json_object_get(request->params, "_meta");
	const char *version = json_get_text(meta, META "protocolVersion");

	if (version && !string_is(version, MODERN_VERSION)) {
		request->error = error_new(UNSUPPORTED_VERSION, "unsupported protocol version");
		json_put(request->error, "data",
			 json_pack("{s:[s], s:s}", "supported", MODERN_VERSION, "requested",
				   version));
		return NULL;
	}
	if (!version || !json_is_object(json_object_get(meta, META "clientCapabilities")))
		return fail(request, INVALID_PARAMS,
			    "_meta needs " META "protocolVersion and " META "clientCapabilities");

	json_t *result = method->serve(request);

	if (!result)
		return NULL;
	json_set_text(result, "resultType", "complete");
	json_put(result, "_meta", json_pack("{s:o}", META "serverInfo", server_info()));
	if (method->cacheable) {
		json_set_integer(result, "ttlMs", 0);
		json_set_text(result, "cacheScope", "private");
	}
	return result;
}

static json_t *serve(const char *name, struct request *request)
{
	bool versioned =
		json_object_get(json_object_get(request->params, "_meta"), META "protocolVersion");

	for (const struct method *row = methods; row < methods + COUNT_OF(methods); row++) {
		if (!string_is(row->name, name))
			continue;
		if (row->generations == MODERN || (row->generations == BOTH && versioned))
			return serve_modern(row, request);
		return row->serve(request);
	}
	return fail(request, UNKNOWN_METHOD, "no such method");
}

/* Takes ownership of `value`. */
static json_t *response(json_t *id, const char *key, json_t *value)
{
	return json_pack("{s:s, s:O?, s:o}", "jsonrpc", "2.0", "id", id, key, value);
}

json_t *mcp_respond(struct episode *episode, const char *line, size_t length, bool *finished)
{
	OWNED(json) json_t *message = NULL;
	struct error why;

	if (!json_parse_foreign(line, length, &message, &why))
		return response(NULL, "error", error_new(PARSE_ERROR, why.message));

	json_t *id = json_object_get(message, "id");
	const char *method = json_get_text(message, "method");
	bool has_id = json_is_string(id) || json_is_integer(id);
	bool is_response = json_object_get(message, "result") || json_object_get(message, "error");
	struct request request = { episode, json_object_get(message, "params") };

	if (method ? !id : is_response)
		return NULL;
	if (!method || !has_id || !string_is(json_get_text(message, "jsonrpc"), "2.0"))
		return response(has_id ? id : NULL, "error",
				error_new(INVALID_REQUEST, "not a single JSON-RPC 2.0 request"));

	json_t *result = serve(method, &request);

	*finished = request.finished;
	return result ? response(id, "result", result) : response(id, "error", request.error);
}

json_t *mcp_refuse_large(size_t bytes, size_t values)
{
	OWNED(str)
	char *message = string_format("the message is longer than the limit of %s or %zu values",
				      units_format_size((int64_t)bytes).text, values);

	return response(NULL, "error", error_new(INVALID_REQUEST, message));
}
