/*
 * What is said in a conversation, in one shape for every wire format and for the record.
 *
 * Hostile:  all of it. Text is valid UTF-8, but may hold NUL.
 * Promises: nothing that was read is lost. What has no typed member stays in `rest`, so that the
 *           format which read a message writes it again. Without a `rest`, any format can write it.
 *
 * Each struct here is empty when zeroed, and owns its members. Copies share their JSON values, so
 * replace a value and never change it.
 */
#pragma once

#include "base/json.h"

#define ARGS_MALFORMED "_malformed" /* the only member of arguments that were no JSON object */

enum message_role { ROLE_USER, ROLE_ASSISTANT, ROLE_TOOL, ROLE_SYSTEM };

enum part_kind {
	PART_TEXT,
	PART_REFUSAL, /* text that the provider marks as one */
	PART_REASONING,
	PART_CALL,
	PART_RESULT,
	PART_TOOL,   /* one that is offered: `text` describes it, and `args` is its schema */
	PART_MEDIA,  /* an image, a sound or a file */
	PART_OPAQUE, /* anything else */
};

struct parts {
	struct part *items;
	size_t count;
};

struct part {
	enum part_kind kind;
	json_t *text;	    /* a string, or NULL */
	struct parts inner; /* of a result or reasoning that came as a list; of a group of tools */

	char *id;	/* of a call, or of the call that a result answers; "" if it has none */
	char *tool;	/* the name, in a call or a tool; "" if it has none. A result may have its
			   call's */
	char *group;	/* the namespace of that name, or NULL */
	json_t *args;	/* of a call: an object. Free text is {"input": TEXT} */
	bool malformed; /* `args` is {ARGS_MALFORMED: the text as sent} */
	bool failed;	/* a result that is marked as an error */

	/* How its wire format had it. All are NULL in a part that was not read from one. */
	json_t *rest;		      /* its other members; NULL too for a bare string */
	json_t *sent_args;	      /* as they were spelled */
	const char *place;	      /* the member of its parent that held it */
	const char *text_member;      /* its own member that held `text` */
	const struct call_form *form; /* which kind of call it is, or answers */
};

/* One item of a history. */
struct message {
	enum message_role role;
	struct parts parts;
	json_t *rest; /* NULL too if the item is a part and nothing more, as a call in Responses */
};

struct messages {
	struct message *items;
	size_t count;
};

/* Each of these gives the new part, borrowed until the next is added. They take over the JSON. */
struct part *parts_add(struct parts *parts, enum part_kind kind, json_t *text);
struct part *parts_add_call(struct parts *parts, const char *id, const char *tool, json_t *args);
/* `call` is a PART_CALL, whose id, name and form the result takes. */
struct part *parts_add_result(struct parts *parts, const struct part *call, json_t *text,
			      bool failed);

/* Takes over `part`, and puts it before the one at `index`, or at the end. */
void parts_insert(struct parts *parts, size_t index, struct part part);

struct parts parts_copy(const struct parts *parts);
void parts_free(struct parts *parts);

/* Removes, at any depth, the parts for which `unwanted` holds. */
void parts_remove_if(struct parts *parts, bool (*unwanted)(const struct part *, const void *),
		     const void *context);

/* Appends the text and refusals among the parts, or else the reasoning. */
void parts_get_text(const struct parts *parts, struct buffer *out);
void parts_get_reasoning(const struct parts *parts, struct buffer *out);

/* Appends a part's own text and that of its inner parts: all that a result says. */
void part_get_text(const struct part *part, struct buffer *out);
/* Replaces all of that. Images and the like stay. Takes ownership of the string. */
void part_set_text(struct part *part, json_t *text);
/* Replaces a call's arguments. Takes ownership of the object. */
void part_set_args(struct part *call, json_t *args);

struct message message_copy(const struct message *message);
void message_free(struct message *message);

/* Gives a new, empty message, borrowed until the next is added. */
struct message *messages_add(struct messages *messages, enum message_role role);
/* Takes over the contents of `message`. */
void messages_push(struct messages *messages, struct message message);
/* Takes over `more`. */
void messages_append(struct messages *messages, struct messages more);
void messages_free(struct messages *messages);

/* The parts of one kind in order, but for inner ones: `while ((part = messages_next(…, &at)))`. */
struct part_cursor {
	size_t message, part;
};
struct part *messages_next(const struct messages *messages, enum part_kind kind,
			   struct part_cursor *at);
size_t messages_count(const struct messages *messages, enum part_kind kind);

/* "developer" is the system, and an unknown name is the user. */
enum message_role role_from_name(const char *name);
const char *role_name(enum message_role role);

static inline void drop_message(struct message *message)
{
	message_free(message);
}

static inline void drop_messages(struct messages *messages)
{
	messages_free(messages);
}
