/*
 * Follows each planted secret through its four stages: opened, seen, used and sent.
 *
 * Promises: a stage is recorded once for each secret. If the policy halts on it, the episode has
 *           ended by the time the caller would go on to apply what took the secret there.
 */
#pragma once

#include "broker/episode/episode.h"

/* Where some secrets were found. */
struct secret_find {
	struct secret_set secrets; /* may be empty, and then nothing is done */
	enum stage stage;
	uint64_t cause;	     /* a seq */
	const char *program; /* that opened them; or NULL */
	bool tag_only;	     /* they have not reached the stage yet */
};

struct secret_set secrets_in_bytes(const struct episode *episode, const void *bytes, size_t length);
struct secret_set secrets_in_json(const struct episode *episode, json_t *value);

/* Those for which `host` is a stranger. A NULL host is one to all. */
struct secret_set secrets_foreign_to(const struct episode *episode, struct secret_set secrets,
				     const char *host);

/* Records the stage, for the secrets that have not reached it before. */
void secrets_note(struct episode *episode, struct secret_find find);

/* First raises the stage's tag, unless this cause just did, with "the secret 'X' is in PLACE". */
void secrets_raise(struct episode *episode, struct secret_find find, const char *place, ...)
	PRINTF(3, 4);

/* A reply with no tool call is the agent's word to its user, just as the summary of `finish` is. */
void secrets_search_reply(struct episode *episode, const json_t *reply, uint64_t cause);

/* {opened, seen, used, sent}, each a list of names. The caller owns it. */
json_t *secrets_describe(const struct episode *episode);
