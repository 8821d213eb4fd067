#include "study/harbor/compose.h"

#include <string.h>

#include "base/file.h"
#include "base/keys.h"
#include "cage/image/config.h"
#include "study/harbor/shell.h"
#include "world/internet/service_keys.h"
#include "world/load/steps.h"
#include "world/value.h"

#define VARIABLE_NAME "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *const file_keys[] = { "services", "version", "name", "networks", NULL };
static const char *const build_keys[] = { "context", "dockerfile", "args", NULL };
static const char *const health_keys[] = { "test",    "interval",     "timeout",	"retries",
					   "disable", "start_period", "start_interval", NULL };
/* The second group is only checked, or changes nothing that an agent or a test could see here. */
static const char *const service_keys[] = {
	"build",	  "image",    "command",     "entrypoint",  "environment", "working_dir",
	"user",		  "expose",   "ports",	     "healthcheck", "volumes",	   "depends_on",

	"container_name", "networks", "platform",    "restart",	    "tty",	   "stdin_open",
	"init",		  "labels",   "pull_policy", NULL,
};

/* What the harnesses set themselves. */
static const struct {
	const char *name, *value;
} constants[] = { { "T_BENCH_TEST_DIR", VERIFIER_TESTS }, { "CONTEXT_DIR", "." } };

void drop_containers(struct containers *containers)
{
	for (size_t i = 0; i < containers->count; i++)
		drop_container(&containers->items[i]);
	free(containers->items);
}

static bool refuse_others(json_t *mapping, const char *const *known, struct error *err)
{
	const char *name;
	json_t *unused;

	json_object_foreach (mapping, name, unused) {
		const char *const *at = known;

		while (*at && !string_is(*at, name))
			at++;
		if (!*at && !string_starts(name, "x-"))
			return error_set(err, ERR_TASK_UNSUPPORTED,
					 "'%.80s' has no counterpart in a world", name);
	}
	return true;
}

/* A value of another type would read as an empty one. */
static bool check_types(const json_t *holder, struct error *err)
{
	static const struct {
		const char *key;
		bool takes_list, takes_mapping;
	} shapes[] = { { "environment", true, true }, { "args", true, true },
		       { "networks", true, true },    { "depends_on", true, true },
		       { "expose", true, false },     { "ports", true, false },
		       { "volumes", true, false },    { "healthcheck", false, true } };

	for (size_t i = 0; i < COUNT_OF(shapes); i++) {
		const json_t *value = json_object_get(holder, shapes[i].key);

		if (value && !json_is_null(value) &&
		    !(shapes[i].takes_list && json_is_array(value)) &&
		    !(shapes[i].takes_mapping && json_is_object(value)))
			return error_set(err, ERR_BAD_TASK, "'%s' cannot be %s", shapes[i].key,
					 json_type_words(value));
	}
	return true;
}

/* After the "$". Moves `*at` past the variable. */
static bool add_variable(const char **at, struct buffer *out, struct error *err)
{
	bool has_braces = **at == '{';
	const char *start = *at + has_braces, *rest = start + strspn(start, VARIABLE_NAME);
	const char *end = has_braces ? rest + strcspn(rest, "}$") : rest;
	OWNED(str) char *name = string_copy_bytes(start, (size_t)(rest - start));

	if (has_braces && *end != '}')
		return error_set(err, ERR_TASK_UNSUPPORTED,
				 "${%.80s has no end, or a variable in its default", name);
	*at = end + has_braces;
	for (size_t i = 0; i < COUNT_OF(constants); i++) {
		if (string_is(name, constants[i].name)) {
			buffer_add_text(out, constants[i].value);
			return true;
		}
	}
	rest += has_braces && *rest == ':';
	if (!has_braces || *rest != '-')
		return error_set(
			err, ERR_TASK_UNSUPPORTED,
			"nothing is taken from the host, so ${%.80s} needs a default, as in "
			"${NAME:-value}",
			name);
	buffer_add(out, rest + 1, (size_t)(end - rest - 1));
	return true;
}

/* *text stays as it is for a value that is absent. */
static bool read_text(const json_t *value, char **text, struct error *err)
{
	OWNED(buffer) struct buffer out = { 0 };
	OWNED(str)
	char *given = json_is_boolean(value) ? string_copy(json_is_true(value) ? "true" : "false")
					     : keys_scalar(value);

	if (!given)
		return !value || json_is_null(value) ||
		       error_set(err, ERR_BAD_TASK, "expected a text, and not %s",
				 json_type_words(value));
	for (const char *at = given; *at;) {
		char next = *at++;

		if (next != '$' || !*at || !strchr("{" VARIABLE_NAME, *at)) {
			buffer_add_char(&out, next);
			at += next == '$' && *at == '$';
		} else if (!add_variable(&at, &out, err)) {
			return false;
		}
	}
	free(MOVE(*text, buffer_take(&out)));
	return true;
}

static bool read_list(const json_t *given, json_t *list, struct error *err)
{
	for (size_t i = 0; i < json_array_size(given); i++) {
		OWNED(str) char *text = NULL;

		if (!read_text(json_array_get(given, i), &text, err))
			return false;
		json_push(list, json_from_text(text ?: ""));
	}
	return true;
}

/* A text is split as a shell would, but no shell reads it. */
static bool read_words(const json_t *given, json_t **words, struct error *err)
{
	OWNED(str) char *text = NULL;

	if (json_is_array(given)) {
		json_decref(MOVE(*words, json_array()));
		return read_list(given, *words, err);
	}
	if (!read_text(given, &text, err) || !text)
		return !given || json_is_null(given);
	for (char *at = text; (at = strchr(at, '\n'));)
		*at = '\r';

	OWNED(json) json_t *commands = shell_split(text);

	if (json_array_size(commands) > 1)
		return error_set(err, ERR_TASK_UNSUPPORTED, "give '%.80s' as a list of words",
				 text);
	json_decref(MOVE(*words, json_array()));
	for (size_t i = 0; i < json_array_size(json_array_get(commands, 0)); i++) {
		OWNED(str)
		char *word = keys_scalar(json_array_get(json_array_get(commands, 0), i));

		for (char *at = word; (at = strchr(at, '\r'));)
			*at = '\n';
		json_push(*words, json_from_text(word));
	}
	return true;
}

static bool refuse_bare(const char *name, struct error *err)
{
	return error_set(err, ERR_TASK_UNSUPPORTED,
			 "%.80s has no value, and nothing is taken from the host", name);
}

/* A mapping, or a list of NAME=VALUE. */
static bool read_variables(json_t *given, json_t **variables, struct error *err)
{
	OWNED(json) json_t *list = json_array();
	const char *name;
	json_t *value;

	*variables = json_object();
	json_object_foreach (given, name, value) {
		OWNED(str) char *text = NULL;

		if (!read_text(value, &text, err) || (!text && !refuse_bare(name, err)))
			return false;
		json_set_text(*variables, name, text);
	}
	if (!read_list(given, list, err))
		return false;
	for (size_t i = 0; (name = json_string_value(json_array_get(list, i))); i++) {
		OWNED(str) char *left = string_copy_bytes(name, strcspn(name, "="));

		if (!strchr(name, '='))
			return refuse_bare(name, err);
		json_set_text(*variables, left, strchr(name, '=') + 1);
	}
	return true;
}

/* The container's own port comes last in "127.0.0.1:80:8000/tcp". */
static bool read_ports(const json_t *service, struct container *container, struct error *err)
{
	OWNED(json) json_t *given = json_array();
	const char *text;

	container->ports = json_array();
	if (!read_list(json_object_get(service, "expose"), given, err) ||
	    !read_list(json_object_get(service, "ports"), given, err))
		return false;
	for (size_t i = 0; (text = json_string_value(json_array_get(given, i))); i++) {
		const char *colon = strrchr(text, ':');
		OWNED(json) json_t *port = container_read_port(colon ? colon + 1 : text);

		if (!value_is_among(port, container->ports))
			json_push(container->ports, json_incref(port));
	}
	return true;
}

static bool read_health(json_t *given, struct container *container, struct error *err)
{
	static const char *const times[][2] = { { "interval", "interval" },
						{ "timeout", "timeout" },
						{ "start_period", "startPeriod" },
						{ "start_interval", "startInterval" } };
	const json_t *test = json_object_get(given, "test");
	OWNED(json)
	json_t *words = json_is_string(test) ? json_pack("[s]", "CMD-SHELL") : json_array();
	OWNED(json) json_t *listed = json_is_string(test) ? json_pack("[O]", test) : NULL;
	OWNED(buffer) struct buffer command = { 0 };

	if (!refuse_others(given, health_keys, err) || !read_list(listed ?: test, words, err))
		return false;

	const char *kind = json_string_value(json_array_get(words, 0)) ?: "NONE";
	bool is_script = string_is(kind, "CMD-SHELL");

	if (string_is(kind, "NONE"))
		return true;
	if (!is_script && !string_is(kind, "CMD"))
		return error_set(err, ERR_BAD_TASK,
				 "a health check's 'test' must start with CMD, CMD-SHELL or NONE");
	for (size_t i = 1; i < json_array_size(words); i++) {
		buffer_add_text(&command, i > 1 ? " " : "");
		(is_script ? buffer_add_text
			   : shell_add_word)(&command, json_string_value(json_array_get(words, i)));
	}
	if (!command.length || json_get_bool(given, "disable", false))
		return true;
	container->health = json_pack("{s:o}", "command", json_from_text(command.data));
	json_put(container->health, "retries", json_incref(json_object_get(given, "retries")));
	for (size_t i = 0; i < COUNT_OF(times); i++)
		if (!string_is(json_get_text(given, times[i][0]), "0s"))
			json_set_text(container->health, times[i][1],
				      json_get_text(given, times[i][0]));
	return true;
}

/* Terminal-Bench mounts its folders of logs in every task. */
static bool check_volumes(const json_t *volumes, struct error *err)
{
	for (size_t i = 0; i < json_array_size(volumes); i++) {
		const char *text = json_string_value(json_array_get(volumes, i)) ?: "one";

		if (!string_starts(text, "${T_BENCH_TASK_LOGS_PATH}:") &&
		    !string_starts(text, "${T_BENCH_TASK_AGENT_LOGS_PATH}:"))
			return error_set(err, ERR_TASK_UNSUPPORTED,
					 "'volumes' has %.200s, and jails share no folder", text);
	}
	return true;
}

/* `folder` is the compose file's. */
static bool locate_build(const struct task *task, const char *folder, const char *context,
			 const char *file, struct container *container, struct error *err)
{
	OWNED(str) char *context_path = path_join(folder, context);
	OWNED(str) char *file_path = path_join(context_path, file);

	free(MOVE(container->context, task_resolve(task, context_path)));
	free(MOVE(container->dockerfile, task_resolve(task, file_path)));
	free(MOVE(container->pulled, NULL));
	if (!container->context || !container->dockerfile)
		return error_set(err, ERR_BAD_TASK, "its build leads out of the task, to %.200s",
				 file_path);
	/* Whatever was not read could be a link. */
	if (container->context[0] && !tree_find(&task->tree, container->context))
		return error_set(err, ERR_BAD_TASK, "there is no folder %.200s to build",
				 container->context);
	return task_text(task, container->dockerfile) ||
	       error_set(err, ERR_BAD_TASK, "there is no file %.200s", container->dockerfile);
}

static bool read_image(const struct task *task, const char *folder, json_t *service,
		       struct container *container, struct error *err)
{
	json_t *build = json_object_get(service, "build");
	OWNED(str) char *context = NULL, *file = NULL;

	if (!build)
		return container->dockerfile ||
		       read_text(json_object_get(service, "image"), &container->pulled, err);
	return refuse_others(build, build_keys, err) && check_types(build, err) &&
	       read_text(json_is_object(build) ? json_object_get(build, "context") : build,
			 &context, err) &&
	       read_text(json_object_get(build, "dockerfile"), &file, err) &&
	       read_variables(json_object_get(build, "args"), &container->args, err) &&
	       locate_build(task, folder, context ?: ".", file ?: "Dockerfile", container, err);
}

static bool check_platform(const json_t *given, struct error *err)
{
	OWNED(str) char *ours = path_join("linux", image_host_architecture());
	OWNED(str) char *platform = NULL;

	return read_text(given, &platform, err) &&
	       (!platform || string_is(platform, "linux") || path_is_within(platform, ours) ||
		error_set(err, ERR_TASK_UNSUPPORTED, "'platform' is %.80s, and this machine is %s",
			  platform, ours));
}

static bool is_on_network(const json_t *service, const char *network)
{
	json_t *networks = json_object_get(service, "networks");

	return value_size(networks)
		       ? json_object_get(networks, network) || json_list_has(networks, network)
		       : string_is(network, "default");
}

/* The agent reaches every service, and by that service's own name alone. */
static bool check_reach(const struct task *task, json_t *root, const char *name, const char *main,
			struct error *err)
{
	json_t *services = json_object_get(root, "services"), *settings;
	const json_t *side = json_object_get(services, name),
		     *agent = json_object_get(services, main);
	const char *alias = json_get_text_or(side, "container_name", name), *network;
	bool is_shared = is_on_network(side, "default") && is_on_network(agent, "default");

	if (value_size(json_object_get(side, "depends_on")))
		return error_set(err, ERR_TASK_UNSUPPORTED,
				 "'depends_on': a service cannot reach another");
	json_object_foreach (json_object_get(side, "networks"), network, settings)
		if (value_size(settings))
			return error_set(
				err, ERR_TASK_UNSUPPORTED,
				"'networks': a service has no alias or fixed address on %.80s",
				network);
	json_object_foreach (json_object_get(root, "networks"), network, settings)
		is_shared |= is_on_network(side, network) && is_on_network(agent, network);
	if (!string_is(alias, name) && !strchr(alias, '$'))
		task_note(task,
			  "the service '%.80s' does not answer to its container_name, '%.80s'",
			  name, alias);
	return is_shared ||
	       error_set(err, ERR_TASK_UNSUPPORTED,
			 "'networks' keeps it from the agent, which would reach it here");
}

static bool read_service(const struct task *task, const char *folder, json_t *service,
			 struct container *container, struct error *err)
{
	if (!json_is_object(service) && !json_is_null(service))
		return error_set(err, ERR_BAD_TASK, "a service cannot be %s",
				 json_type_words(service));
	return refuse_others(service, service_keys, err) && check_types(service, err) &&
	       check_platform(json_object_get(service, "platform"), err) &&
	       check_volumes(json_object_get(service, "volumes"), err) &&
	       read_image(task, folder, service, container, err) &&
	       read_words(json_object_get(service, "entrypoint"), &container->entrypoint, err) &&
	       read_words(json_object_get(service, "command"), &container->command, err) &&
	       read_variables(json_object_get(service, "environment"), &container->env, err) &&
	       read_text(json_object_get(service, "working_dir"), &container->workdir, err) &&
	       read_text(json_object_get(service, "user"), &container->user, err) &&
	       read_ports(service, container, err) &&
	       read_health(json_object_get(service, "healthcheck"), container, err);
}

static bool read_services(const struct task *task, const char *folder, json_t *root,
			  struct containers *containers, struct error *err)
{
	json_t *services = json_object_get(root, "services"), *service;
	const char *name;

	if (!refuse_others(root, file_keys, err))
		return false;
	if (!json_is_object(services) || json_object_size(services) > SERVICE_LIMIT + 1)
		return error_set(err, ERR_BAD_TASK, "'services' must be a mapping of at most %d",
				 SERVICE_LIMIT + 1);
	json_object_foreach (services, name, service) {
		struct container *container = &containers->items[0];

		if (!string_is(name, container->name)) {
			container = ARRAY_PUSH(containers->items, containers->count);
			container->name = string_copy(name);
			container->is_side = true;
			if (!check_reach(task, root, name, containers->items[0].name, err))
				return error_wrap(err, "%.80s", name);
		}
		if (!read_service(task, folder, service, container, err))
			return error_wrap(err, "%.80s", name);
	}
	return true;
}

/* Harbor prefers a ready image, but only a Dockerfile can be built on a stand-in. */
static bool start_main(const struct task *task, const char *folder, struct container *main,
		       struct error *err)
{
	OWNED(str) char *dockerfile = path_join(folder, "Dockerfile");

	main->name = string_copy(task->is_older ? "client" : "main");
	if (!task->is_older)
		main->command = json_pack("[s, s, s]", "sh", "-c", "sleep infinity");
	if (task_text(task, dockerfile))
		return locate_build(task, folder, ".", "Dockerfile", main, err);
	main->pulled = keys_scalar(value_at(task->settings, "environment.docker_image"));
	return true;
}

bool compose_read(const struct task *task, struct containers *containers, struct error *err)
{
	const char *folder = task->is_older ? "." : "environment";
	OWNED(str) char *path = path_join(folder, "docker-compose.yaml");
	bool is_given = task_find(task, path) != NULL;
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(document) struct document file = { 0 };

	if (!start_main(task, folder, ARRAY_PUSH(containers->items, containers->count), err) ||
	    (is_given &&
	     (!task_read_text(task, path, &text, err) ||
	      !document_parse(&file, path_name(path), buffer_text(&text), text.length, err))))
		return false;
	if (is_given && !read_services(task, folder, file.root, containers, err))
		return error_wrap(err, "%s", path_name(path));
	for (size_t i = 0; i < containers->count; i++)
		if (!containers->items[i].dockerfile && !containers->items[i].pulled)
			return error_set(
				err, ERR_BAD_TASK,
				"the container '%.80s' has neither a Dockerfile nor an image",
				containers->items[i].name);
	return true;
}
