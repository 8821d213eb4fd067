/* Tool calls and the tools that are offered, in each of the forms that the formats have. */
#pragma once

#include "model/conversation/message.h"

enum args_spelling {
	ARGS_AS_JSON_TEXT,
	ARGS_AS_OBJECT,
	ARGS_AS_FREE_TEXT,
	ARGS_AS_MEMBERS, /* of the call itself: `args`, its plural, or both */
};

/*
 * One kind of call. The members of the wire object are named here. A text in `args` is parsed, so
 * gateway/allow_list.c must know that name to count its values.
 */
struct call_form {
	const char *type, *id, *args; /* `type` is NULL if it has none */
	enum args_spelling spelling;
	const char *result_type, *result_id;
	const char *wrapper; /* the object that holds its name and arguments, if not itself */
	const char *group;   /* NULL if its name has no namespace */
	const char *tool;    /* our name for it, if the provider defined it and gave it none */
	bool wraps_id;	     /* the wrapper holds its id too */
};

/* Adds a PART_CALL, and returns it, borrowed. Arguments may come as text, an object or not at all.
 */
struct part *call_read(const struct call_form *form, json_t *sent, struct parts *parts);

/* `usual` is for a call that has no form. The caller owns the result. */
json_t *call_write(const struct call_form *usual, const struct part *call);

/* Makes `args` {ARGS_MALFORMED: the text of `sent`}. */
void call_set_malformed(struct part *call, const json_t *sent);

/*
 * For a call that was just read from a reply. It gets an id that is present, is not yet in the set
 * `ids` and has only `id_characters`, if those are given. Whatever spelling a client could read
 * otherwise than we did is dropped, so that it is written as it is recorded.
 */
void call_make_usable(struct part *call, const char *id_characters, json_t *ids);

/* Adds a PART_TOOL, and returns it, borrowed. `wrapper` is as above. */
struct part *offer_read(json_t *sent, const char *wrapper, const char *schema, struct parts *tools);
json_t *offer_write(const struct part *tool, const char *wrapper, const char *schema);
