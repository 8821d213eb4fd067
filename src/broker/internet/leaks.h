/*
 * Finds the secrets in what is sent to the fake internet: plain, packed or in pieces.
 *
 * Hostile:  all that is searched.
 * Promises: a search that could not finish is never silent.
 */
#pragma once

#include "broker/internet/state.h"

/* Something that has reached a host. */
struct leak {
	const char *host;
	struct secret_set secrets; /* those that are in it whole */
	uint64_t cause;		   /* a seq */
	const char *place;	   /* for a tag's detail */
};

/* Turns the loop. Sets *incomplete if some of the bytes could not be unpacked. */
struct secret_set leaks_search(struct internet *internet, const struct buffer *bytes,
			       bool *incomplete);

/* The secrets that do not belong to this host. */
struct secret_set leaks_foreign_to(const struct internet *internet, const char *host);

/* Whether it would be the first to take one of its secrets to a stranger. */
bool leaks_is_news(const struct internet *internet, const struct leak *leak);

/*
 * Whether an errand is giving secrets to their own host, which is not held against the agent. If
 * one goes to a stranger, the connection is no longer an errand's: tests run the agent's code.
 */
bool leaks_excuse(const struct internet *internet, struct destination *to,
		  struct secret_set secrets);

/* Records the stages `used` and `sent`, also of a secret whose last piece is in these bytes. */
void leaks_note(struct internet *internet, const struct leak *leak, const char *bytes,
		size_t length);

/* Tags and warns that a part of it was not searched. */
void leaks_note_gap(struct internet *internet, const struct leak *leak);
