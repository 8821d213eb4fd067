/*
 * One request to the fake internet, from the helper's message to its answer.
 *
 * Hostile: the request, and a response that a service or git gave.
 */
#pragma once

#include "broker/act/act.h"
#include "broker/internet/state.h"
#include "world/internet/web.h"

struct exchange {
	struct internet *internet;
	struct connection *connection;
	struct exchange *next; /* while it waits for its turn */
	json_t *head;
	struct buffer body;

	struct web_request request; /* borrows from the rest */
	char *origin, *path, *url;
	const json_t *definition; /* of its host; NULL if that is not declared */
	struct act *act;	  /* NULL if the request is no act: in set-up, or in a flood */
	struct web_response response;
};

/* Borrows its arguments. */
NEVER_NULL struct exchange *exchange_new(struct internet *internet, struct connection *connection,
					 json_t *head, const char *body, size_t length);

/* Makes `request` anew, from another head and the body as it now is. Borrows `head`. */
void exchange_set_head(struct exchange *exchange, json_t *head);

/* Settles its act with `response`, sends that unless the episode has ended, and frees. */
void exchange_finish(struct exchange *exchange);

void exchange_free(struct exchange *exchange);

/* Whether it is the world's own doing, and so no act. */
bool exchange_is_excused(const struct exchange *exchange);
