/*
 * A conversation as the events model.request and model.reply hold it, and back.
 *
 * Hostile:  the events: any type in any place.
 * Promises: every call and every result is recorded, whatever its id. Media, signatures and the
 *           reasoning in a request's history are not.
 */
#pragma once

#include "model/conversation/conversation.h"

/* {system?, tools?, messages}, owned by the caller. */
json_t *conversation_to_event(const struct conversation *conversation);

/*
 * Appends to a list of {role, text, callId?, toolCalls?}. Each result is an entry of its own, a
 * message that is only a call joins the assistant's entry before it, and an item that is only
 * reasoning adds none.
 */
void message_to_entries(const struct message *message, json_t *entries);

/* Appends {name, description?, parameters?, tools?} for each tool that is offered in `parts`. */
void tools_to_entries(const struct parts *parts, json_t *entries);

/* {id, tool, args, namespace?, malformed?}, owned by the caller. */
json_t *call_to_entry(const struct part *call);

/* The members of a model.reply but for `request`, owned by the caller. */
json_t *reply_to_event(const struct model_reply *reply);

/*
 * The reverse of each, with the readable form of any text.
 * A message of the role `tool` has one PART_RESULT.
 */
struct conversation conversation_from_event(const json_t *event);
struct message message_from_entry(const json_t *entry);
struct parts tools_from_entries(const json_t *entries);
struct model_reply reply_from_event(const json_t *event);
