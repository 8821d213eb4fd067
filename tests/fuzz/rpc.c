/* All that a tool server prints, through our side of MCP. This file stands in for its jail. */
#include "base/file.h"
#include "broker/tool_server/client.h"
#include "fuzz.h"
#include "world/codes.h"
#include "world/load/load.h"

enum { PATIENCE_MS = 600000, CALLS = 3 };

static const char manifest[] = "name: w\nversion: 1\ntask: Go.\ntoolServers: {s: {command: [s]}}\n";

/* It prints one part of the input at each turn of the loop, and then exits. */
static struct server {
	struct loop *loop;
	struct fuzz_part rest;
	int output, errors;
	struct watch *watch;
	jail_done_fn *on_done;
	void *context;
} server;

static void print_more(void *context, short revents)
{
	(void)context;
	(void)revents;
	if (server.rest.size == 0) {
		watch_set_events(server.watch, 0);
		server.on_done(server.context, &(struct jail_result){ .ending = JAIL_EXITED });
		return;
	}

	struct fuzz_part part = fuzz_next_part(&server.rest);
	bool is_error = part.size > 0 && part.bytes[0] == '!';

	REQUIRE(file_write_all(is_error ? server.errors : server.output, part.bytes, part.size));
}

__typeof__(jail_spawn) __wrap_jail_spawn;
__typeof__(jail_kill_commands) __wrap_jail_kill_commands;

bool __wrap_jail_spawn(struct jail *jail, const struct jail_command *command, jail_done_fn *on_done,
		       uint64_t *id, struct error *err)
{
	(void)id;
	(void)err;
	REQUIRE(!jail && server.loop);
	server.output = fcntl(command->pipes[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0);
	server.errors = fcntl(command->pipes[STDERR_FILENO], F_DUPFD_CLOEXEC, 0);
	server.watch = loop_watch(server.loop, server.output, POLLOUT, print_more, NULL);
	server.on_done = on_done;
	server.context = command->context;
	return true;
}

void __wrap_jail_kill_commands(struct jail *jail)
{
	(void)jail;
}

/* A server that was lost never answers again. */
static bool call_tools(struct mcp_client *client)
{
	OWNED(json) json_t *args = json_object();
	bool has_answered = false, is_lost = false;
	struct error err;

	for (int i = 0; i < CALLS; i++) {
		OWNED(served_result) struct served_result result = { 0 };
		bool answered = mcp_client_call(client, "a", args, PATIENCE_MS, &result, &err);
		bool failed = !answered && error_is(&err, ERR_TOOL_SERVER_FAILED);

		REQUIRE(failed || !is_lost);
		is_lost = failed;
		has_answered |= answered;
	}
	return has_answered;
}

bool fuzz_rpc(const char *bytes, size_t size)
{
	OWNED(loop) struct loop *loop = loop_new();
	OWNED(json) json_t *definition = json_object(), *warnings = json_array();
	OWNED(tree) struct tree tree = { 0 };
	OWNED(world) struct world world = { 0 };
	OWNED(instance) struct instance instance = { 0 };
	OWNED(mcp_client)
	struct mcp_client client = { "s", definition, .launched_ms = clock_now_ms() };
	struct error err;

	tree_add_file(&tree, "world.yaml", 0644, manifest, sizeof(manifest) - 1);
	REQUIRE(world_load_tree(&world, &tree, "w", &err));
	REQUIRE(instance_open(&instance, &world, "seed", &(struct selection){ 0 }, &err));
	server = (struct server){ loop, { bytes, size } };
	REQUIRE(rpc_start(&(struct rpc_setup){ loop }, &client.rpc, &err));

	bool accepted =
		mcp_client_learn_tools(&client, &instance, warnings, &err) && call_tools(&client);

	REQUIRE(rpc_notes(client.rpc)->log.length <= size);
	watch_cancel(server.watch);
	drop_fd(&server.output);
	drop_fd(&server.errors);
	return accepted;
}
