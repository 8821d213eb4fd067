#include "model/provider/provider.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/channel.h"
#include "base/file.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "model/codes.h"

struct pending {
	uint32_t id;
	struct provider_listener listener;
};

struct provider {
	pid_t pid;
	struct channel *channel;
	struct pending *pending;
	size_t count;
	uint32_t last_id;
	bool dead;
};

static struct pending *find(const struct provider *provider, int64_t id)
{
	for (size_t i = 0; i < provider->count; i++)
		if (provider->pending[i].id == id)
			return &provider->pending[i];
	return NULL;
}

static struct provider_listener take(struct provider *provider, struct pending *pending)
{
	struct provider_listener listener = pending->listener;

	*pending = provider->pending[--provider->count];
	return listener;
}

static void on_message(void *context, json_t *head, const char *body, size_t length)
{
	struct provider *provider = context;
	struct pending *pending = find(provider, json_get_integer(head, "id", 0));
	const char *type = json_get_text(head, "type"), *code = json_get_text(head, "code");
	struct error failure;

	if (!pending)
		return;
	if (string_is(type, "head")) {
		pending->listener.head(pending->listener.context,
				       (int)json_get_integer(head, "status", 0),
				       json_object_get(head, "headers"));
	} else if (string_is(type, "data")) {
		pending->listener.data(pending->listener.context, body, length);
	} else {
		struct provider_listener listener = take(provider, pending);

		if (code)
			error_fill(&failure, ERROR_CODE(code, 3), "%s",
				   json_get_text_or(head, "message", ""));
		listener.end(listener.context, code ? &failure : NULL);
	}
}

static bool has_died(struct error *err)
{
	return error_set(err, ERR_HELPER_FAILED, "the provider process has died");
}

static void on_closed(void *context)
{
	struct provider *provider = context;
	struct error failure;

	provider->dead = !has_died(&failure);
	while (provider->count > 0) {
		struct provider_listener listener = take(provider, provider->pending);

		listener.end(listener.context, &failure);
	}
}

/* The keys and the proxy settings, and for loopback not even those. */
static void choose_environment(const struct model_settings *settings, struct names *env)
{
	static const char *const proxies[] = { "http_proxy", "https_proxy", "HTTPS_PROXY",
					       "all_proxy",  "ALL_PROXY",   "no_proxy",
					       "NO_PROXY" };
	const json_t *variables = settings->additions.key_envs;

	for (size_t i = 0; i < json_array_size(variables); i++) {
		const char *name = json_string_value(json_array_get(variables, i));
		const char *key = getenv(name);

		names_add(env, string_format(PROVIDER_KEY_PREFIX "%s=%s", name, key ? key : ""));
	}
	for (size_t i = 0; i < COUNT_OF(proxies) && !settings->loopback; i++) {
		const char *value = getenv(proxies[i]);

		if (value)
			names_add(env, string_format("%s=%s", proxies[i], value));
	}
	names_add(env, NULL);
}

static json_t *setup_message(const struct model_settings *settings)
{
	json_t *setup = json_pack("{s:s}", "type", "setup");

	json_set_text(setup, "baseUrl", settings->base_url);
	json_set_bool(setup, "loopback", settings->loopback);
	json_put(setup, "headers", json_incref(settings->additions.headers));
	json_put(setup, "query", json_incref(settings->additions.query));
	json_set_text(setup, "caFolder", settings->ca_folder);
	json_set_text(setup, "caFile", settings->ca_file);
	json_set_integer(setup, "requestTimeoutMs", settings->request_timeout_ms);
	json_set_integer(setup, "stallTimeoutMs", settings->stall_timeout_ms);
	return setup;
}

bool provider_open(const struct model_settings *settings, struct loop *loop, struct provider **out,
		   struct error *err)
{
	OWNED(str) char *path = NULL;
	OWNED(names) struct names env = { 0 };
	int ends[2];
	pid_t pid;

	if (!paths_helper(PROVIDER_HELPER, &path, err))
		return false;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_set(err, ERR_IO, "cannot start the provider process: %m");
	choose_environment(settings, &env);

	OWNED(fd) int ours = ends[0];
	OWNED(fd) int theirs = ends[1];
	const struct spawn spawn = {
		.argv = (const char *[]){ path, NULL },
		.env = (const char *const *)env.items,
		.fds = (int[]){ -1, -1, STDERR_FILENO, [PROVIDER_FD] = theirs },
		.fd_count = PROVIDER_FD + 1,
		.death_signal = SIGKILL,
		.new_session = true,
	};

	if (!spawn_start(&spawn, &pid, err))
		return false;

	struct provider *provider = memory_new(1, sizeof(*provider));
	struct channel_hooks hooks = { on_message, on_closed, provider, PROVIDER_MESSAGE_MAX };

	provider->pid = pid;
	provider->channel = channel_open(loop, MOVE(ours, -1), hooks);
	channel_send(provider->channel, setup_message(settings), NULL, 0);
	*out = provider;
	return true;
}

void provider_close(struct provider *provider)
{
	if (!provider)
		return;
	/* It has nothing to save, and may be stuck in a name lookup. */
	(void)kill(provider->pid, SIGKILL);
	(void)spawn_wait(provider->pid);
	channel_close(provider->channel);
	free(provider->pending);
	free(provider);
}

bool provider_send(struct provider *provider, const struct provider_request *request,
		   const struct provider_listener *listener, uint32_t *id, struct error *err)
{
	if (provider->dead)
		return has_died(err);
	*id = ++provider->last_id;
	*ARRAY_PUSH(provider->pending, provider->count) = (struct pending){ *id, *listener };
	channel_send_changes(provider->channel,
			     json_pack("{s:s, s:I, s:s, s:b, s:O*}", "type", "send", "id",
				       (json_int_t)*id, "path", request->path, "streams",
				       request->streams, "headers", request->headers),
			     request->body, request->size);
	return true;
}

void provider_cancel(struct provider *provider, uint32_t id)
{
	struct pending *pending = find(provider, id);

	if (!pending)
		return;
	(void)take(provider, pending);
	channel_send(provider->channel,
		     json_pack("{s:s, s:I}", "type", "cancel", "id", (json_int_t)id), NULL, 0);
}
