#include "broker/internet/services.h"

#include <string.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "broker/codes.h"
#include "broker/internet/names.h"
#include "broker/server_command.h"
#include "cage/image/image.h"
#include "internet/relay/protocol.h"
#include "world/internet/service_keys.h"
#include "world/internet/upstream.h"

#define REQUESTS_AT_ONCE 48
#define RELAY_SIZE_MAX (16 * MIB)
#define OUTPUT_RECORDED_MAX MIB
#define OUTPUT_QUOTED_MAX 300
#define LOG_DELAY_MS 1000

static bool describe_images(struct run_plan *plan, struct error *err)
{
	OWNED(json) json_t *images = json_object();
	const char *name;
	json_t *definition;

	json_object_foreach (world_part(&plan->world, "services"), name, definition) {
		OWNED(str) char *folder = NULL;
		json_t *description = NULL;

		if (!server_command_image(definition, &folder, err) ||
		    !image_describe(folder, &description, err))
			return error_wrap(err, "the service '%s'", name);
		json_put(images, name, description);
	}
	if (json_object_size(images))
		json_put(plan->start, "serviceImages", json_incref(images));
	return true;
}

bool services_plan(struct run_plan *plan, struct error *err)
{
	OWNED(json) json_t *names = names_declared(plan->internet);
	json_t *services = world_part(&plan->world, "services"), *definition;
	struct jail_spec *spec = &plan->spec;
	const char *host;

	json_object_foreach (json_object_get(plan->internet, "hosts"), host, definition) {
		const json_t *service =
			json_object_get(services, json_get_text_or(definition, "service", ""));
		int64_t port =
			json_get_integer(definition, "port", json_get_integer(service, "port", 0));

		if (host[0] == '*' && json_object_get(definition, "port"))
			return error_set(err, ERR_BAD_VALUE,
					 "%s is a pattern, so it cannot have a 'port'", host);
		if (!service || host[0] == '*' || port == HTTP_PORT || port == HTTPS_PORT)
			continue;
		if (spec->port_count == JAIL_MAX_PORTS)
			return error_set(err, ERR_TOO_LARGE,
					 "more than the limit of %d hosts with a service's port",
					 JAIL_MAX_PORTS - 2);
		spec->ports[spec->port_count++] =
			(struct jail_port){ names_assign(names, host), (uint16_t)port };
	}
	return describe_images(plan, err);
}

/* Takes ownership of `event`. */
static void record(struct service *service, json_t *event)
{
	json_set_text(event, "name", service->name);
	if (service->unlogged.length)
		json_set_bytes(event, "text", service->unlogged.data, service->unlogged.length);
	buffer_free(&service->unlogged);
	if (json_object_size(event) > 1)
		episode_note(service->backend.internet->episode, EVENT_SERVICE, json_incref(event));
	json_decref(event);
}

static void on_log_timer(void *service, short revents)
{
	(void)revents;
	record(service, json_object());
}

static void on_output(void *context, int stream, const char *bytes, size_t size)
{
	struct service *service = context;
	struct buffer *last = &service->last_output;

	(void)stream;
	if (service->output_bytes < OUTPUT_RECORDED_MAX) {
		size_t room = OUTPUT_RECORDED_MAX - service->output_bytes;

		if (!service->unlogged.length)
			watch_set_deadline(service->log_timer, clock_now_ms() + LOG_DELAY_MS);
		buffer_add(&service->unlogged, bytes, size < room ? size : room);
	}
	service->output_bytes += size;
	buffer_add(last, bytes, size);
	if (last->length > OUTPUT_QUOTED_MAX)
		buffer_consume(last, last->length - OUTPUT_QUOTED_MAX);
}

static void explain(const struct service *service, const char *what, struct error *err)
{
	OWNED(buffer) struct buffer quoted = { 0 };
	const char *text = buffer_text(&service->last_output);
	size_t length = service->last_output.length;

	while (length > 0 && text[length - 1] == '\n')
		length--;
	text_add_printable(&quoted, text, length, TEXT_ONE_LINE);
	error_fill(err, ERR_SERVICE_FAILED, "%s %s; %s%s", service->title, what,
		   length ? "its last output: " : "it printed nothing", buffer_text(&quoted));
}

static void on_end(void *context, struct jail_result *result)
{
	struct service *service = context;
	OWNED(str) char *what = string_format("ended with status %d", result->exit_status);
	json_t *event = json_object();

	service->has_settled = true;
	if (service->output_bytes > OUTPUT_RECORDED_MAX)
		json_set_integer(event, "omitted",
				 (int64_t)(service->output_bytes - OUTPUT_RECORDED_MAX));
	if (result->ending != JAIL_KILLED ||
	    !episode_has_ended(service->backend.internet->episode)) {
		explain(service, what, &service->loss);
		backend_note_fault(&service->backend, &service->loss);
		json_set_integer(event, "exitStatus", result->exit_status);
	}
	record(service, event);
}

static void on_ready(void *context, struct jail_result *result)
{
	struct service *service = context;

	if (service->has_settled || result->ending != JAIL_EXITED)
		return;
	service->has_settled = true;
	if (result->exit_status != 0)
		explain(service, "lost the process that waits for its port", &service->loss);
}

static bool launch(struct service *service, const json_t *definition, struct error *err)
{
	const struct run_plan *plan = service->backend.internet->episode->plan;
	OWNED(names) struct names argv = { 0 }, env = { 0 };

	if (!server_command_read(plan->instance, definition, plan->image, &argv, &env, err))
		return false;

	const struct jail_command server = { .argv = (const char *const *)argv.items,
					     .env = (const char *const *)env.items,
					     .user = server_command_user(definition),
					     .on_output = on_output,
					     .context = service };
	const struct jail_command waiter = {
		.argv = (const char *const[]){ RELAY_PATH, RELAY_WAIT, service->port, NULL },
		.context = service,
	};

	return jail_spawn(service->backend.jail, &server, on_end, NULL, err) &&
	       jail_spawn(service->backend.jail, &waiter, on_ready, NULL, err);
}

static struct service *add_service(struct internet *internet, const char *name,
				   const json_t *definition)
{
	struct service *service = &internet->services[internet->service_count++];
	char *title = string_format("the service '%s'", name);

	*service = (struct service){
		.backend = { internet, title, REQUESTS_AT_ONCE },
		.name = name,
		.protocol = json_get_text(definition, "protocol"),
		.title = title,
		.port = string_format("%d", (int)json_get_integer(definition, "port", 0)),
		.log_timer =
			loop_watch(internet->episode->runtime.loop, -1, 0, on_log_timer, service),
	};
	return service;
}

static bool open_place(struct service *service, const json_t *definition,
		       const struct tree *cage_files, struct error *err)
{
	const struct run_plan *plan = service->backend.internet->episode->plan;
	OWNED(tree) struct tree files = { 0 };
	OWNED(str) char *image = NULL;

	if (!server_command_image(definition, &image, err))
		return false;

	struct jail_spec spec = { .image = image ?: plan->image,
				  .cage_files = cage_files,
				  .hidden = plan->hidden };

	return server_command_furnish(plan->instance, definition, &spec, &files, err) &&
	       backend_open(&service->backend, spec, &files, err);
}

static bool launch_all(struct internet *internet, json_t *definitions, struct error *err)
{
	OWNED(tree) struct tree cage_files = { 0 };
	OWNED(str) char *relay = NULL;
	const char *name;
	json_t *definition;

	if (!paths_helper(RELAY_HELPER, &relay, err) ||
	    !file_read(AT_FDCWD, relay, RELAY_SIZE_MAX,
		       &tree_add(&cage_files, RELAY_FILE, TREE_FILE, 0755)->content, err))
		return false;
	internet->services = memory_new(json_object_size(definitions), sizeof(struct service));
	json_object_foreach (definitions, name, definition) {
		struct service *service = add_service(internet, name, definition);

		if (!episode_goes_on(internet->episode, err) ||
		    !open_place(service, definition, &cage_files, err) ||
		    !launch(service, definition, err))
			return false;
	}
	return true;
}

bool services_start(struct internet *internet, struct error *err)
{
	struct episode *episode = internet->episode;
	json_t *definitions = world_part(&episode->plan->world, "services");

	if (json_object_size(definitions) && !launch_all(internet, definitions, err))
		return false;

	int64_t started_ms = clock_now_ms();

	for (size_t i = 0; i < internet->service_count; i++) {
		struct service *service = &internet->services[i];
		int64_t timeout_ms = keys_duration_ms(json_object_get(definitions, service->name),
						      "readyTimeout", SERVICE_READY_TIMEOUT_MS);
		OWNED(str)
		char *late = string_format("did not listen on 127.0.0.1:%s within %s",
					   service->port, units_format_duration(timeout_ms).text);

		if (!loop_wait(episode->runtime.loop, &service->has_settled,
			       started_ms + timeout_ms))
			explain(service, late, &service->loss);
		if (!episode_goes_on(episode, err))
			return false;
		if (service->loss.code[0]) {
			*err = service->loss;
			return false;
		}
	}
	return true;
}

struct service *services_find(const struct internet *internet, const json_t *definition)
{
	for (size_t i = 0; i < internet->service_count; i++)
		if (string_is(internet->services[i].name, json_get_text(definition, "service")))
			return &internet->services[i];
	return NULL;
}

bool services_answer(struct exchange *exchange)
{
	struct service *service = services_find(exchange->internet, exchange->definition);
	OWNED(buffer) struct buffer request = { 0 };

	if (!service || string_is(service->protocol, "tcp"))
		return false;
	if (!upstream_write(&exchange->request, &request)) {
		web_respond_text(&exchange->response, 400, "Bad Request");
		exchange_finish(exchange);
		return true;
	}
	backend_ask(&service->backend, exchange,
		    &(struct jail_command){
			    .argv = (const char *const[]){ RELAY_PATH, RELAY_REQUEST, service->port,
							   NULL },
			    .input = request.data,
			    .input_size = request.length,
		    });
	return true;
}

void services_stop(struct internet *internet)
{
	for (size_t i = 0; i < internet->service_count; i++)
		jail_kill_commands(internet->services[i].backend.jail);
	for (size_t i = 0; i < internet->service_count; i++)
		backend_stop(&internet->services[i].backend);
}

void services_close(struct internet *internet)
{
	for (size_t i = 0; i < internet->service_count; i++) {
		struct service *service = &internet->services[i];

		jail_close(service->backend.jail);
		watch_cancel(service->log_timer);
		buffer_free(&service->unlogged);
		buffer_free(&service->last_output);
		free(service->title);
		free(service->port);
	}
	free(internet->services);
}
