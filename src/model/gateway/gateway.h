/*
 * The gateway: lets a foreign workload call the run's model, with no key and no network.
 *
 * Runs in:  the broker. The HTTP itself is parsed by a confined process (server/).
 * Hostile:  that process, as much as the workload behind it.
 * Promises: a request reaches the provider only through the filter, the pin, the budget and the
 *           record. The workload gets no byte of a reply, streamed or not, until all of it is
 *           recorded and the recorder has agreed.
 */
#pragma once

#include "model/gateway/codes.h"
#include "model/model.h"

struct gateway_hooks {
	/* If it fails, nothing more of that call is passed on, and `ended` follows. */
	struct model_recorder recorder;
	/* A request that was refused. `event` is {method, path, status, code, message}. Borrowed.
	 */
	void (*refused)(void *context, json_t *event, const char *body, size_t size);
	/* Each request as it will be sent, before it is counted. A failure ends the run. */
	bool (*may_send)(void *context, json_t *request, struct error *err);
	/* The run cannot go on: a refusal, a spent budget, or the gateway's death. */
	void (*ended)(void *context, const struct error *why);
	void *context;
};

struct gateway;

/* Borrows `listener`. Turns the model's loop until the process says that it is confined. */
MUST_CHECK bool gateway_open(struct model *model, int listener, const struct gateway_hooks *hooks,
			     struct gateway **out, struct error *err);

/* Gives up the calls under way, which is recorded. Not from inside a hook. Accepts NULL. */
void gateway_close(struct gateway *gateway);
