/*
 * What a transcript remembers of the acts so far. A model's reply holds each call that then becomes
 * an act, and its next request repeats each result; these say which of them were shown already.
 *
 * Hostile:  the events.
 * Promises: an act accounts for one call with its id, tool and arguments, and its result for one
 *           message with that id and the same bytes, but for a note of the time taken. Memory is
 *           bounded, and what has been forgotten accounts for nothing.
 */
#pragma once

#include "base/json.h"

/* Zeroed at first. */
struct acts {
	json_t *pending; /* by seq: {idHash?, brief} of each act without a result */
	json_t *results; /* by hash: how many such results no request has repeated */
	json_t *calls;	 /* those that no act has taken, each with its reply's `agent` */
};

/* The member that says most about an act: "command", "path" or "url". NULL if it has none. */
const char *acts_subject_key(const json_t *act);

void acts_note_reply(struct acts *acts, const json_t *reply);
/* Removes the call that this act carries out. False if there is none. */
bool acts_take_call(struct acts *acts, const json_t *act);
/* The calls that no act has taken: in a swarm those of `agent`, or with NULL all. The caller owns
 * it. */
json_t *acts_take_other_calls(struct acts *acts, const json_t *agent);

void acts_note_act(struct acts *acts, const json_t *act);
/* After an edit, an act is recalled as that. */
void acts_note_decision(struct acts *acts, const json_t *decision);
/* A few words that recall a pending act, or "". Borrowed, until the next note. */
const char *acts_brief(const struct acts *acts, int64_t seq);
void acts_note_result(struct acts *acts, const json_t *result);
/* The request's messages that no result accounts for. The caller owns the list. */
json_t *acts_take_other_messages(struct acts *acts, const json_t *request);

void acts_free(struct acts *acts);
