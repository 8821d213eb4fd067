/*
 * The broker's handle on the provider process, which alone uses the key and the network.
 * Calls to a model go through exchange.h, which adds the budget and the record.
 *
 * Runs in:  the broker.
 * Hostile:  every byte of a response.
 * Promises: one HTTP attempt per request, to the configured address only. The key is removed from
 *           all that comes back. Listeners are called only from the loop, and `end` exactly once.
 */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/loop.h"
#include "model/provider/protocol.h"
#include "model/settings.h"

struct provider_request {
	const char *path; /* appended to the base URL */
	json_t *headers;  /* name to value, borrowed, may be NULL; only protocol headers are sent */
	const char *body;
	size_t size;
	bool streams;
};

struct provider_listener {
	/* `headers` has lower-case names: the content type, and those that steer retries. */
	void (*head)(void *context, int status, json_t *headers);
	void (*data)(void *context, const char *bytes, size_t size);
	/* `failure` is NULL when a whole response came, whatever its status. */
	void (*end)(void *context, const struct error *failure);
	void *context;
};

struct provider;

MUST_CHECK bool provider_open(const struct model_settings *settings, struct loop *loop,
			      struct provider **out, struct error *err);
void provider_close(struct provider *provider);

/* Queues a copy of the request, and gives an id above 0 for provider_cancel. */
MUST_CHECK bool provider_send(struct provider *provider, const struct provider_request *request,
			      const struct provider_listener *listener, uint32_t *id,
			      struct error *err);

/* Drops the request; its listener hears nothing more. An id that has ended is ignored. */
void provider_cancel(struct provider *provider, uint32_t id);
