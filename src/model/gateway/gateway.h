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

struct gateway_call {
	const char *id, *tool;
	json_t *args;
	bool malformed;
};

/* What the workload says that a call gave. The id may be empty, repeated, or name no call. */
struct gateway_result {
	const char *call_id, *text;
	size_t size;
	bool failed;
};

/*
 * Hooks borrow their arguments. If one fails, nothing more of that model call is passed on, and
 * `ended` follows. `may_send`, `called` and `answered` run one at a time and may turn the loop;
 * the others can be called meanwhile.
 */
struct gateway_hooks {
	struct model_recorder recorder;
	/* A request that was refused. `event` is {method, path, status, code, message}. Borrowed.
	 */
	void (*refused)(void *context, json_t *event, const char *body, size_t size);
	/* Before each request is counted. `fresh` lists those of its values that are new. */
	bool (*may_send)(void *context, json_t *fresh, struct error *err);
	/* The run cannot go on: a refusal, a spent budget, or the gateway's death. */
	void (*ended)(void *context, const struct error *why);
	void *context;

	/*
	 * Optional. Each call of a recorded reply, in order, before the workload gets it. To deny
	 * the call, set `*denial` to a text for the model, which the gateway frees.
	 */
	bool (*called)(void *context, const struct gateway_call *call, char **denial,
		       struct error *err);
	/*
	 * Optional. Each result that is new after the history before it, ahead of `may_send`. If it
	 * sets `*replacement`, which the gateway frees, the model gets that instead, from now on.
	 */
	bool (*answered)(void *context, const struct gateway_result *result, char **replacement,
			 struct error *err);
	const char *instructions; /* optional: added to the system prompt of every request */
};

struct gateway;

/* Borrows `listener`. Turns the model's loop until the process says that it is confined. */
MUST_CHECK bool gateway_open(struct model *model, int listener, const struct gateway_hooks *hooks,
			     struct gateway **out, struct error *err);

/* Gives up the calls under way, which is recorded. Not from inside a hook. Accepts NULL. */
void gateway_close(struct gateway *gateway);
