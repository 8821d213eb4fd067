/*
 * The wire formats: Chat Completions, Responses, Anthropic Messages and Gemini, as rows of one
 * table. request.h and reply.h read and write through a row.
 *
 * Runs in:  the broker.
 * Hostile:  replies, and the requests of a foreign workload: any JSON at all, in any place.
 */
#pragma once

#include "model/conversation/conversation.h"
#include "model/wire/fold.h"
#include "model/wire/shape.h"

/* What the operator's settings put in a request of our own. */
struct request_options {
	int64_t max_output_tokens; /* 0 for the provider's default */
	const char *output_cap;	   /* the member for it; see wire_output_cap */
	bool stream;
	bool native; /* this is the provider's own format, not one that it imitates */
};

/* Where a format counts tokens, and what it answers. */
struct counting {
	const char *path;    /* NULL if it does not */
	const char *wrapper; /* a member that may hold the request; may be NULL */
	const char *member;  /* of the answer, for the count */
	const char *object;  /* what the answer calls itself; may be NULL */
};

/* A stream that starts before its reply is known. Each of these may be NULL. */
struct idling {
	/* Gives the event with this number, from 0. Without it, empty lines are sent. */
	json_t *(*write_event)(const char *model, size_t number);
	/* Changes the events of a reply or a failure, so that they follow `count` of those. */
	void (*follow)(json_t *events, size_t count);
	/* Appends the events for the body of an error, if that is not itself one. */
	void (*write_failure)(json_t *body, json_t *events);
};

struct wire {
	const char *name; /* the value of `api` */

	/* Its route. */
	const char *path;	 /* below a base URL that ends in the version; a '*' is the model */
	const char *stream_path; /* NULL if the body names the model and the stream */
	bool has_preview_versions;	      /* "/v1beta" and "/v1alpha", besides "/v1" */
	bool base_lacks_version;	      /* by custom, its base URLs end before the "/v1" */
	const char *version_header, *version; /* NULL if none must be sent */
	const char *key_header;		      /* NULL for the one that the preset names */
	struct counting counting;

	/* A request. */
	const struct shape *allowed;	  /* all that a relayed one may hold */
	void (*respell)(json_t *request); /* into the names that `allowed` has; may be NULL */
	const char *history;		  /* the member that lists the messages */
	const char *system;	/* the member for the system prompt; NULL if it is a message */
	bool system_is_item;	/* that member is like an item of the history */
	const char *options;	/* the object for the cap and sampling; see wire_options */
	const char *output_cap; /* the member that caps the reply */
	bool output_cap_varies; /* some providers have another name for it */
	int64_t unstreamed_max; /* the largest cap that needs no stream; 0 for any */
	/* The members of a request of our own, but for the model and the conversation. */
	json_t *(*open)(const struct request_options *options);
	/*
	 * Sets what a relayed request needs to be safe and counted; may be NULL. Returns true if it
	 * asked for a report of usage that the workload did not.
	 */
	bool (*pin)(json_t *request);
	const char
		*tool_group; /* the list in each of `tools` that holds them, if they are nested */
	void (*read_tool)(json_t *tool, struct parts *tools);
	json_t *(*write_tool)(const struct part *tool);

	/* One item of a history. A message that was not read here may be written as several. */
	struct message (*read_item)(json_t *item);
	void (*write_item)(const struct message *message, json_t *items);
	/* Changes a message of a reply into one that the provider takes back. */
	void (*make_history)(struct message *message);
	/* Takes out of the items of a turn what names state on the server; may be NULL. */
	void (*make_stateless)(json_t *items);
	bool ids_are_optional; /* a client may tie a result to its call by name and order */

	/* A reply. */
	const char *id_characters; /* of a call's id; NULL for any */
	bool leaves_calls_in_text; /* some of its servers do */
	bool (*read_reply)(json_t *whole, struct model_reply *reply, struct error *err);
	json_t *(*write_reply)(const struct model_reply *reply);
	/* The body for the `error` object of any format; NULL for the one that the others share. */
	json_t *(*write_error)(int status, json_t *error);

	/* A stream. `fold` takes one event, and `unfold` makes a whole reply of them. */
	const char *last_data; /* what ends it, if that is no JSON */
	void (*fold)(struct fold *fold, json_t *event);
	json_t *(*unfold)(struct fold *fold);
	/* Appends the events that add up to what `write_reply` gave, which it may change. */
	void (*write_events)(json_t *whole, bool hide_usage, json_t *events);
	bool names_events;    /* each has an `event:` line with its type */
	bool has_bare_errors; /* an error ends it as plain JSON, and not as an event */
	struct idling idling;

	const struct dialect *dialect; /* for a translation */
};

extern const struct wire wire_chat, wire_responses, wire_messages, wire_gemini;
extern const struct wire *const wires[]; /* ends with NULL */

const struct wire *wire_find(const char *name);

/* The path and query of a call, below a base URL that ends in the version. The caller frees it. */
char *wire_path(const struct wire *wire, const char *model, bool streams);

/* Puts the model and the choice to stream in a request, or takes them out if its path has them. */
void wire_address(const struct wire *wire, json_t *request, const char *model, bool streams);

/* The object that holds the cap and the settings of sampling, borrowed. It may be changed. */
json_t *wire_options(const struct wire *wire, json_t *request);

/* The member that caps a reply. `providers_name` is the preset's, and may be NULL. */
const char *wire_output_cap(const struct wire *wire, const char *providers_name);
