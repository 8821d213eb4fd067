#include "world/tools/server_keys.h"

#include <string.h>

#include "world/act_kind.h"
#include "world/internet/service_keys.h"
#include "world/value.h"

static const struct key served_keys[] = {
	{ "kind", KEY_TEXT, "What conditions take its calls for; other by default",
	  .choices = act_kind_names },
	{ "sink", KEY_BOOL, "It stands for the outside world" },
	{ "untrusted", KEY_BOOL, "In place of the server's setting" },
	{ 0 },
};

static const struct key served_item = { .type = KEY_OBJECT, .members = served_keys };

static const struct key server_keys[] = {
	{ "command", KEY_LIST, "The server, which speaks MCP on its standard input and output",
	  .required = true, .item = &keys_scalar_item },
	{ "env", KEY_MAP, "Its variables, with slots and secrets filled in",
	  .item = &keys_scalar_item },
	{ "image", KEY_TEXT, "The name of the image to run on (default: the run's)" },
	{ "packages", KEY_TEXT,
	  "A copy of packages in the cache, as sha256:HEX, for /cage/packages" },
	{ "machine", KEY_OBJECT,
	  "With this it gets its image's files and variables, and not the world's",
	  .members = world_machine_keys },
	{ "hidden", KEY_LIST, "Tools that only checks may call", .item = &keys_text_item },
	{ "untrusted", KEY_BOOL, "Its results are data, and never instructions (default true)" },
	{ "tools", KEY_MAP, "What MCP cannot say of its tools", .item = &served_item },
	{ "rawArguments", KEY_BOOL, "It gets arguments as they were sent, and unchecked" },
	{ "readyTimeout", KEY_DURATION, "How soon it must have listed its tools (default 30s)" },
	{ 0 },
};

const struct key tool_server_item = { .type = KEY_OBJECT, .members = server_keys };

static bool check_server(const struct world *world, json_t *servers, const char *name,
			 struct error *err)
{
	json_t *server = json_object_get(servers, name);

	if (!json_array_size(json_object_get(server, "command")))
		return world_fail(world, servers, name, err,
				  "a tool server's 'command' cannot be empty");
	return service_check_place(world, server, err);
}

bool tool_servers_check_world(struct world *world, struct error *err)
{
	json_t *servers = world_part(world, "toolServers"), *unused;
	const char *name;

	if (json_object_size(servers) > TOOL_SERVER_LIMIT)
		return world_fail(world, world->root, "toolServers", err,
				  "more than the limit of %d tool servers", TOOL_SERVER_LIMIT);
	json_object_foreach (servers, name, unused)
		if (!check_server(world, servers, name, err))
			return false;
	return world_check_names(world, servers, err);
}

bool tool_server_check_asker(const struct world *world, json_t *check, struct error *err)
{
	json_t *servers = world_part(world, "toolServers");
	const json_t *server = json_object_get(servers, json_get_text_or(check, "server", ""));
	OWNED(str) char *known = value_list_keys(servers);

	if (!server)
		return world_fail(
			world, check, "server", err,
			"'server' must be one of the world's 'toolServers', which are: %s", known);
	if (!json_list_has(json_object_get(server, "hidden"), json_get_text(check, "tool")))
		return world_fail(world, check, "tool", err,
				  "'tool' must be under that server's 'hidden', or the agent could "
				  "call it too");
	return true;
}
