/*
 * The wire formats: Chat Completions, Responses and Anthropic Messages, as rows of one table.
 *
 * Runs in:  the broker.
 * Hostile:  replies, and the requests of a foreign workload: any JSON at all, in any place.
 */
#pragma once

#include <jansson.h>

#include "model/settings.h"
#include "model/wire/reply.h"

struct fold;

struct wire_result {
	const char *id;
	json_t *text;
	bool ok;
};

struct wire {
	const char *name;    /* the value of `api` */
	const char *path;    /* below a base URL that ends in the version */
	const char *history; /* the member of a request that lists the conversation */

	/* Writing. `open` gives a request whose history holds at most the system message. */
	json_t *(*open)(const struct model_settings *settings, const char *system, json_t *tools);
	void (*add_results)(json_t *items, const struct wire_result *results, size_t count);

	/* Reading. `fold` takes one event of a stream; `unfold` makes a whole reply of them. */
	void (*fold)(struct fold *fold, json_t *event);
	json_t *(*unfold)(struct fold *fold);
	bool (*read)(json_t *whole, struct model_reply *reply, struct error *err);

	/* Appends one history item of anyone's request to `messages`, as wire_describe does. */
	void (*describe)(json_t *item, json_t *messages);
};

extern const struct wire wire_chat, wire_responses, wire_messages;
extern const struct wire *const wires[]; /* ends with NULL */

const struct wire *wire_find(const char *name);

/*
 * Anyone's request as {system?, tools?, messages}, owned by the caller. `tools` is
 * [{name, description?, parameters?}]. `messages` has the rest of the history in order, each as
 * {role, text, callId?, toolCalls?}, where a role is user, assistant, tool or system.
 */
json_t *wire_describe(const struct wire *wire, json_t *request);
