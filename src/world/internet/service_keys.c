#include "world/internet/service_keys.h"

#include <string.h>

#include "world/template.h"
#include "world/value.h"

#define FIRST_PUBLIC_PORT 1024
#define NAME_CHARACTERS "0123456789_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

static const char *const protocols[] = { "http", "tcp", NULL };

static const struct key service_keys[] = {
	{ "command", KEY_LIST, "The server, which must stay in the foreground", .required = true,
	  .item = &keys_scalar_item },
	{ "port", KEY_INTEGER, "Where it listens, on 127.0.0.1", .required = true, .min = 1,
	  .max = UINT16_MAX },
	{ "protocol", KEY_TEXT, "http or tcp (default: each connection's first bytes tell)",
	  .choices = protocols },
	{ "env", KEY_MAP, "Its variables, with slots and secrets filled in",
	  .item = &keys_scalar_item },
	{ "image", KEY_TEXT, "The name of the image to run on (default: the run's)" },
	{ "machine", KEY_OBJECT,
	  "With this it gets its image's files and variables, and not the world's",
	  .members = world_machine_keys },
	{ "readyTimeout", KEY_DURATION, "How soon its port must accept (default 30s)" },
	{ 0 },
};

const struct key service_item = { .type = KEY_OBJECT, .members = service_keys };

bool service_check_env(const struct world *world, json_t *service, struct error *err)
{
	OWNED(json) json_t *placeholders = world_placeholders(world);
	json_t *env = json_object_get(service, "env"), *value;
	const char *name;

	json_object_foreach (env, name, value)
		if (name[0] <= '9' || name[strspn(name, NAME_CHARACTERS)] ||
		    string_is(name, "AGENT_CAGE_SANDBOX"))
			return world_fail(world, env, name, err, "'%.80s' cannot be set in 'env'",
					  name);
	return template_check(placeholders, &world->document, env, err);
}

bool service_check_place(const struct world *world, json_t *server, struct error *err)
{
	json_t *machine = json_object_get(server, "machine");
	bool is_root = json_get_bool(machine, "root", false);

	if (strchr(json_get_text_or(server, "image", ""), '/'))
		return world_fail(world, server, "image", err,
				  "a server's 'image' must be a name, and not a path");
	if (is_root && !json_get_bool(world_part(world, "machine"), "root", false))
		return world_fail(world, machine, "root", err,
				  "a server can be root only in a world whose own 'machine' is");
	if (!is_root && json_object_get(machine, "user"))
		return world_fail(world, machine, "user", err, "'user' needs 'root'");
	if (!is_root && json_get_integer(server, "port", UINT16_MAX) < FIRST_PUBLIC_PORT)
		return document_fail(&world->document, server, "port", err, ERR_BAD_VALUE,
				     "'port' must be at least %d, unless its 'machine' has 'root'",
				     FIRST_PUBLIC_PORT);
	return service_check_env(world, server, err);
}

bool service_check_world(struct world *world, struct error *err)
{
	json_t *services = world_part(world, "services"), *service;
	const char *name;

	if (json_object_size(services) && !json_object_get(world->root, "internet"))
		return world_fail(world, world->root, "services", err,
				  "a service is reached through a host, as in "
				  "internet: {hosts: {wiki.example: {service: wiki}}}");
	if (json_object_size(services) > SERVICE_LIMIT)
		return world_fail(world, world->root, "services", err,
				  "more than the limit of %d services", SERVICE_LIMIT);
	json_object_foreach (services, name, service) {
		if (!json_array_size(json_object_get(service, "command")))
			return world_fail(world, services, name, err,
					  "a service's 'command' cannot be empty");
		if (!service_check_place(world, service, err))
			return false;
	}
	return world_check_names(world, services, err);
}

bool service_check_host(const struct world *world, const struct document *document,
			json_t *definition, struct error *err)
{
	const char *name = json_get_text(definition, "service");
	json_t *services = world_part(world, "services");

	if (!name && json_object_get(definition, "port"))
		return document_fail(document, definition, "port", err, ERR_BAD_VALUE,
				     "'port' is only for a host with a 'service'");
	if (!name || json_object_get(services, name))
		return true;

	OWNED(str) char *known = value_list_keys(services);

	return document_fail(document, definition, "service", err, ERR_BAD_VALUE,
			     "'%.80s' is not under the world's 'services', which are: %s", name,
			     known);
}
