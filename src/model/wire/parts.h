/* What the three wire formats share. Every value may be NULL, or of any type. */
#pragma once

#include "base/json.h"
#include "model/codes.h"
#include "model/wire/stream.h"
#include "model/wire/wire.h"

bool part_is(const json_t *object, const char *type);

/* Appends a string, or the `text` of each part of a list. */
void part_add_text(struct buffer *out, const json_t *content);

/* A count of tokens, or 0 if it is absent or absurd. */
int64_t part_tokens(const json_t *usage, const char *key);

/* Reads the two totals, and the details of the input if `details_key` names them. */
struct reply_usage part_usage(const json_t *usage, const char *input_key, const char *output_key,
			      const char *details_key);

/* {name, description, SCHEMA_KEY} for one of our tools. The caller owns it. */
json_t *part_tool(const json_t *tool, const char *schema_key);

/*
 * Adds {id, tool, args, malformed?} to the reply, under an id that is present and unused. The
 * arguments are text or an object. Returns the call, borrowed.
 */
json_t *part_add_call(struct model_reply *reply, const json_t *id, const json_t *name,
		      json_t *arguments);

/* Sets `name` and `arguments` in a call's history item to what any server can parse again. */
void part_echo_call(json_t *item, const json_t *call);

/* Appends {role, text, callId?} to `messages`, and returns it, borrowed. */
json_t *part_add_message(json_t *messages, const char *role, const json_t *content,
			 const json_t *call_id);

/* Adds a call to the assistant message at the end of `messages`, or to a new one. */
void part_describe_call(json_t *messages, const json_t *id, const json_t *name, json_t *arguments);
