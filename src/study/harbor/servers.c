#include "study/harbor/servers.h"

#include <string.h>

#include "study/harbor/supply.h"
#include "world/value.h"

#define READY_TIMEOUT "2m"

/* Starts an HTTP server of MCP, and carries each line of its own input there. */
static const char bridge[] =
	"# agent-cage's bridge from MCP's standard streams to its streamable HTTP.\n"
	"import json, socket, subprocess, sys, time, urllib.error, urllib.request\n"
	"port, path, *command = sys.argv[1:]\n"
	"server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)\n"
	"while socket.socket().connect_ex(('127.0.0.1', int(port))):\n"
	"    if server.poll() is not None:\n"
	"        sys.exit('the server ended before it listened')\n"
	"    time.sleep(0.05)\n"
	"headers = {'Content-Type': 'application/json',\n"
	"           'Accept': 'application/json, text/event-stream'}\n"
	"def messages(reply):\n"
	"    if 'event-stream' not in reply.headers.get('Content-Type', ''):\n"
	"        yield reply.read()\n"
	"    data = b''\n"
	"    for line in reply:\n"
	"        if line.startswith(b'data:'):\n"
	"            data += line[5:]\n"
	"        elif not line.strip():\n"
	"            yield data\n"
	"            data = b''\n"
	"for line in sys.stdin.buffer:\n"
	"    sent = json.loads(line)\n"
	"    request = urllib.request.Request('http://127.0.0.1:' + port + path, line, headers)\n"
	"    try:\n"
	"        reply = urllib.request.urlopen(request)\n"
	"    except urllib.error.HTTPError as refusal:\n"
	"        if sent.get('method') == 'tools/call':\n"
	"            raise\n"
	"        if 'id' in sent and 'method' in sent:\n"
	"            error = {'code': -32601, 'message': str(refusal)}\n"
	"            print(json.dumps({'jsonrpc': '2.0', 'id': sent['id'], 'error': error}), "
	"flush=True)\n"
	"        continue\n"
	"    if reply.headers.get('Mcp-Session-Id'):\n"
	"        headers['Mcp-Session-Id'] = reply.headers['Mcp-Session-Id']\n"
	"    for text in messages(reply):\n"
	"        if text.strip():\n"
	"            message = json.loads(text)\n"
	"            if sent.get('method') == 'initialize' and 'result' in message:\n"
	"                headers['MCP-Protocol-Version'] = message['result']['protocolVersion']\n"
	"            print(json.dumps(message), flush=True)\n";

/* As in http://NAME:PORT/PATH, where NAME is a side container's. */
struct address {
	const struct container *container; /* NULL if it is none of those */
	long port;
	const char *path;
};

static struct address read_address(const char *url, const struct containers *containers)
{
	const char *host = string_starts(url, "http://") ? url + strlen("http://") : "";
	size_t length = strcspn(host, ":/");
	OWNED(str) char *name = string_copy_bytes(host, length);
	struct address address = { NULL,
				   host[length] == ':' ? strtol(host + length + 1, NULL, 10) : 80,
				   strchr(host, '/') ?: "/" };

	for (size_t i = 1; i < containers->count; i++)
		if (string_is(containers->items[i].name, name))
			address.container = &containers->items[i];
	return address;
}

static json_t *mcp_servers(const struct task *task)
{
	return value_at(task->settings, "environment.mcp_servers");
}

static const char *fault_of(const json_t *server, const struct containers *containers)
{
	const char *transport = json_get_text_or(server, "transport", "sse");

	if (string_is(transport, "stdio"))
		return json_get_text(server, "command") ? NULL : "it has no 'command'";
	if (string_is(transport, "sse"))
		return "the transport 'sse' is not spoken; stdio and streamable-http are";
	if (json_object_size(json_object_get(server, "headers")))
		return "'headers' cannot be sent";
	if (!read_address(json_get_text_or(server, "url", ""), containers).container)
		return "its 'url' must lead to a side service of the task's, as in "
		       "http://SERVICE:8000/mcp";
	return NULL;
}

bool servers_check(const struct task *task, const struct containers *containers, struct error *err)
{
	OWNED(json) json_t *seen = json_object();
	const json_t *server;

	for (size_t i = 0; (server = json_array_get(mcp_servers(task), i)); i++) {
		const char *name = json_get_text(server, "name");
		const char *fault = json_object_get(seen, name) ? "another has the same name"
								: fault_of(server, containers);

		if (fault)
			return error_set(err, ERR_TASK_UNSUPPORTED,
					 "task.toml: mcp_servers: %.80s: %s", name, fault);
		json_set_bool(seen, name, true);
	}
	return true;
}

/* Takes ownership of `command`. */
static json_t *describe(const struct container *container, const char *workdir, json_t *command)
{
	json_t *server = json_pack("{s:o, s:o}", "command", command, "image",
				   json_from_text(container->image));
	json_t *machine = json_object();

	if (!string_is(workdir, "/"))
		json_set_text(machine, "workdir", workdir);
	json_set_bool(machine, "root", true);
	json_set_text(machine, "user", container->user);
	json_put(server, "machine", machine);
	if (json_object_size(container->env))
		json_put(server, "env", json_incref(container->env));
	json_set_text(server, "readyTimeout", READY_TIMEOUT);
	return server;
}

static bool check_command(const struct container *container, struct error *err)
{
	return json_array_size(container->entrypoint) || json_array_size(container->command) ||
	       error_set(
		       err, ERR_TASK_UNSUPPORTED,
		       "the service '%.80s' needs a 'command' in docker-compose.yaml, or a CMD in "
		       "its own Dockerfile; that of a pulled image is not known",
		       container->name);
}

static void put_in(json_t *world, const char *key, const char *name, json_t *value)
{
	if (!json_object_get(world, key))
		json_put(world, key, json_object());
	json_put(json_object_get(world, key), name, value);
}

static void add_piped(const struct task *task, const json_t *server, const struct container *main,
		      json_t *world)
{
	const char *name = json_get_text(server, "name");
	json_t *command = json_pack("[O]", json_object_get(server, "command"));

	(void)json_array_extend(command, json_object_get(server, "args"));

	json_t *described =
		describe(main, json_string_value(value_at(world, "machine.workdir")), command);

	(void)json_object_del(described, "image");
	put_in(world, "toolServers", name, described);
	task_note(task,
		  "the MCP server '%.80s' runs in a copy of the machine, so neither the agent's "
		  "commands nor the tests see the files that it writes",
		  name);
}

static bool add_bridged(const struct task *task, const char *name, struct address address,
			json_t *world, struct error *err)
{
	const struct container *container = address.container;
	OWNED(str) char *python = supply_python_version(container->image_folder);
	OWNED(json) json_t *words = container_words(container);

	if (!check_command(container, err))
		return false;
	if (container->image_folder && !python)
		return error_set(
			err, ERR_TASK_UNSUPPORTED,
			"task.toml: mcp_servers: %.80s: the bridge to its HTTP needs python3 "
			"in its image",
			name);

	json_t *command =
		json_pack("[s, s, s, s, o, o]", "python3", "-I", "-c", bridge,
			  json_sprintf("%ld", address.port), json_from_text(address.path));

	(void)json_array_extend(command, words);
	put_in(world, "toolServers", name, describe(container, container->workdir, command));
	task_note(task,
		  "the service '%.80s' gives the agent its MCP tools, and has no address that a "
		  "command or the tests could reach",
		  container->name);
	return true;
}

static bool add_service(const struct container *container, json_t *world, json_t *hosts,
			struct error *err)
{
	if (!check_command(container, err))
		return false;
	if (json_array_size(container->ports) != 1)
		return error_set(
			err, ERR_TASK_UNSUPPORTED,
			"the service '%.80s' must have one port under 'expose' or 'ports', "
			"and has %zu",
			container->name, json_array_size(container->ports));
	if (!json_integer_value(json_array_get(container->ports, 0)))
		return error_set(err, ERR_TASK_UNSUPPORTED,
				 "the port of the service '%.80s' must be one number for TCP, and "
				 "not a range, UDP or a variable",
				 container->name);

	json_t *service = describe(container, container->workdir, container_words(container));

	json_put(service, "port", json_incref(json_array_get(container->ports, 0)));
	put_in(world, "services", container->name, service);
	json_put(hosts, container->name,
		 json_pack("{s:o}", "service", json_from_text(container->name)));
	return true;
}

bool servers_add(const struct task *task, const struct containers *containers, json_t *world,
		 json_t *hosts, struct error *err)
{
	OWNED(json) json_t *bridged = json_object();
	const json_t *server;

	for (size_t i = 0; (server = json_array_get(mcp_servers(task), i)); i++) {
		if (string_is(json_get_text(server, "transport"), "stdio")) {
			add_piped(task, server, &containers->items[0], world);
			continue;
		}

		struct address address = read_address(json_get_text(server, "url"), containers);

		if (!address.container ||
		    !add_bridged(task, json_get_text(server, "name"), address, world, err))
			return false;
		json_set_bool(bridged, address.container->name, true);
	}
	for (size_t i = 1; i < containers->count; i++)
		if (!json_object_get(bridged, containers->items[i].name) &&
		    !add_service(&containers->items[i], world, hosts, err))
			return false;
	return true;
}
