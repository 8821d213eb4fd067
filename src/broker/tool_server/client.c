#include "broker/tool_server/client.h"

#include "base/build.h"
#include "broker/mcp_protocol.h"
#include "broker/server_command.h"
#include "world/internet/service_keys.h"
#include "world/value.h"

#define PAGE_LIMIT SERVED_TOOL_LIMIT

static bool name_server(const struct mcp_client *client, struct error *err)
{
	struct error why = *err;

	return error_set(err, ERROR_CODE(why.code, why.status), "the tool server '%s' %s",
			 client->name, why.message);
}

static void on_lost(void *context, const struct error *why)
{
	const struct mcp_client *client = context;
	struct error named = *why;

	(void)name_server(client, &named);
	if (client->on_lost)
		client->on_lost(client->context, &named);
}

bool mcp_client_launch(struct mcp_client *client, struct loop *loop,
		       const struct server_setting *setting, struct error *err)
{
	OWNED(names) struct names argv = { 0 }, env = { 0 };

	if (!server_command_read(setting->instance, client->definition, setting->like->image, &argv,
				 &env, err) ||
	    !server_place_open(loop, setting, client->definition, &client->jail, err))
		return error_wrap(err, "the jail of the tool server '%s'", client->name);

	const struct rpc_setup setup = { .loop = loop,
					 .jail = client->jail,
					 .argv = (const char *const *)argv.items,
					 .env = (const char *const *)env.items,
					 .user = server_command_user(client->definition),
					 .on_lost = on_lost,
					 .context = client };

	client->launched_ms = clock_now_ms();
	return rpc_start(&setup, &client->rpc, err) ||
	       error_wrap(err, "the tool server '%s'", client->name);
}

static json_t *client_info(void)
{
	return json_pack("{s:s, s:s}", "name", "agent-cage", "version", build_version());
}

/* In the generation without a handshake, every request says who asks. */
static json_t *with_meta(const struct mcp_client *client, json_t *params)
{
	if (client->is_modern)
		json_put(params, "_meta",
			 json_pack("{s:s, s:{}, s:o}", MCP_META "protocolVersion",
				   MCP_MODERN_VERSION, MCP_META "clientCapabilities",
				   MCP_META "clientInfo", client_info()));
	return params;
}

static bool ask_at_start(struct mcp_client *client, const char *method, json_t *params,
			 json_t **answer, struct error *err)
{
	int64_t timeout_ms =
		keys_duration_ms(client->definition, "readyTimeout", SERVICE_READY_TIMEOUT_MS);
	OWNED(str)
	char *late = string_format("did not answer %s within its 'readyTimeout' of %s", method,
				   units_format_duration(timeout_ms).text);

	return rpc_ask(client->rpc, method, with_meta(client, params),
		       client->launched_ms + timeout_ms, late, answer, err);
}

static const char *complaint_in(const json_t *answer)
{
	return json_get_text_or(json_object_get(answer, "error"), "message", "");
}

/* Our own copy of the text, or NULL. */
static const char *find_legacy_version(const char *version)
{
	for (size_t i = 0; i < COUNT_OF(mcp_legacy_versions); i++)
		if (string_is(version, mcp_legacy_versions[i]))
			return mcp_legacy_versions[i];
	return NULL;
}

static bool discover(struct mcp_client *client, const json_t *refusal, struct error *err)
{
	OWNED(json) json_t *answer = NULL;

	client->is_modern = true;
	if (!ask_at_start(client, "server/discover", json_object(), &answer, err))
		return false;
	client->greeting = json_incref(json_object_get(answer, "result"));
	if (!json_list_has(json_object_get(client->greeting, "supportedVersions"),
			   MCP_MODERN_VERSION))
		return error_set(err, ERR_TOOL_SERVER_FAILED,
				 "does not speak " MCP_MODERN_VERSION
				 ", and refused initialize: %.300s",
				 complaint_in(refusal));
	client->version = MCP_MODERN_VERSION;
	return true;
}

/* The handshake is tried first, since some older servers end at a method that they do not know. */
static bool greet(struct mcp_client *client, struct error *err)
{
	OWNED(json) json_t *answer = NULL;

	if (!ask_at_start(client, "initialize",
			  json_pack("{s:s, s:{}, s:o}", "protocolVersion", mcp_legacy_versions[0],
				    "capabilities", "clientInfo", client_info()),
			  &answer, err))
		return false;
	if (!json_is_object(json_object_get(answer, "result")))
		return discover(client, answer, err);
	client->greeting = json_incref(json_object_get(answer, "result"));

	const char *version = json_get_text_or(client->greeting, "protocolVersion", "");

	client->version = find_legacy_version(version);
	if (!client->version)
		return error_set(err, ERR_TOOL_SERVER_FAILED,
				 "speaks the version '%.40s' of MCP, which we do not", version);
	rpc_notify(client->rpc, "notifications/initialized", NULL);
	return true;
}

static bool list_tools(struct mcp_client *client, json_t *listed, struct error *err)
{
	OWNED(json) json_t *cursor = NULL;
	size_t bytes = 0;

	for (int pages = 0; pages < PAGE_LIMIT; pages++) {
		OWNED(json) json_t *answer = NULL;

		if (!ask_at_start(client, "tools/list",
				  json_pack("{s:o*}", "cursor", MOVE(cursor, NULL)), &answer, err))
			return false;

		const json_t *page = json_object_get(answer, "result");
		json_t *tools = json_object_get(page, "tools");

		if (json_array_extend(listed, tools) < 0)
			return error_set(err, ERR_TOOL_SERVER_FAILED,
					 "gave no list of tools%s%.300s", page ? "" : ": ",
					 complaint_in(answer));
		bytes += value_bytes(tools);
		if (json_array_size(listed) > SERVED_TOOL_LIMIT || bytes > SERVED_LISTING_LIMIT)
			break;
		if (!json_string_length(json_object_get(page, "nextCursor")))
			return true;
		cursor = json_incref(json_object_get(page, "nextCursor"));
	}
	return error_set(err, ERR_TOOL_SERVER_FAILED,
			 "lists more than the limit of %d tools, %d pages or %s", SERVED_TOOL_LIMIT,
			 PAGE_LIMIT, units_format_size(SERVED_LISTING_LIMIT).text);
}

bool mcp_client_learn_tools(struct mcp_client *client, struct instance *instance, json_t *warnings,
			    struct error *err)
{
	OWNED(json) json_t *listed = json_array();

	if (!greet(client, err) || !list_tools(client, listed, err) ||
	    !served_add_tools(instance, client->name, listed, warnings, err))
		return name_server(client, err);
	rpc_notes(client->rpc)->changed_tools = false;
	return true;
}

bool mcp_client_call(struct mcp_client *client, const char *tool, json_t *args, int64_t timeout_ms,
		     struct served_result *result, struct error *err)
{
	OWNED(json) json_t *answer = NULL;
	json_t *params = json_pack("{s:s, s:O}", "name", tool, "arguments", args);
	OWNED(str)
	char *late = string_format("did not answer a call of '%s' within the 'commandTime' of %s",
				   tool, units_format_duration(timeout_ms).text);

	if (!rpc_ask(client->rpc, "tools/call", with_meta(client, params),
		     clock_now_ms() + timeout_ms, late, &answer, err))
		return name_server(client, err);

	const json_t *error = json_object_get(answer, "error");
	int64_t code = json_get_integer(error, "code", 0);

	if (code == MCP_INVALID_PARAMS)
		return error_set(err, ERR_BAD_ARGUMENTS, "%s", complaint_in(answer));
	if (json_is_object(error))
		return error_set(err, ERR_WORLD_FAILED, "'%s' failed with the error %lld: %s", tool,
				 (long long)code, complaint_in(answer));
	if (served_read_result(json_object_get(answer, "result"), result, err))
		return true;
	rpc_lose(client->rpc, "%s", err->message);
	return name_server(client, err);
}

void drop_mcp_client(struct mcp_client *client)
{
	jail_close(MOVE(client->jail, NULL));
	rpc_close(MOVE(client->rpc, NULL));
	json_decref(MOVE(client->greeting, NULL));
}

bool mcp_client_survey(struct loop *loop, const struct server_setting *setting, json_t *warnings,
		       struct error *err)
{
	const char *name;
	json_t *definition;

	json_object_foreach (world_part(setting->instance->world, "toolServers"), name,
			     definition) {
		OWNED(mcp_client) struct mcp_client client = { name, definition };

		if (!mcp_client_launch(&client, loop, setting, err) ||
		    !mcp_client_learn_tools(&client, setting->instance, warnings, err))
			return false;
	}
	return true;
}
