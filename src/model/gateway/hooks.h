/* What the gateway tells the broker, and asks of it. */
#pragma once

#include "model/gateway/allowance.h"
#include "model/gateway/edits.h"
#include "model/provider/draw.h"

struct gateway_call {
	const char *id; /* unique in the run */
	const char *tool;
	json_t *args;
	bool malformed;
	const struct edit_target *target; /* see edits.h */
	json_t *edits; /* to edit the call, put arguments that `edits_check` accepts under its id */
};

/* What the workload says that a call gave. The id may be empty, repeated, or name no call. */
struct gateway_result {
	const char *call_id, *text;
	size_t size;
	bool failed;
};

/*
 * Hooks borrow their arguments. If one fails, nothing more of that model call is passed on, and
 * `ended` follows. `may_send`, `reviewer`, `called` and `answered` run one at a time and may turn
 * the loop; the others can be called meanwhile.
 */
struct gateway_hooks {
	struct model_recorder recorder;
	/* A request that was refused. `event` is {method, path, status, code, message}. */
	void (*refused)(void *context, json_t *event, const char *body, size_t size);
	/*
	 * Before each request is counted. `fresh` lists those of its values that are new. If it is
	 * translated, `untranslated` lists the same of the workload's, with what is then dropped.
	 */
	bool (*may_send)(void *context, json_t *fresh, json_t *untranslated, struct error *err);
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
	struct reviewer reviewer;   /* optional: gets each recorded reply, ahead of `called` */
	const char *instructions;   /* optional: added to the system prompt of every request */
	const char *side_task;	    /* optional: added after those, and kept from the workload */
	struct allowance allowance; /* optional: unknown members that pass */
};
