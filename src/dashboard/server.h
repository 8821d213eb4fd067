/*
 * HTTP on 127.0.0.1: the page's files, and the way to the API.
 *
 * Runs in:  the dashboard's one poll loop.
 * Hostile:  every request.
 * Promises: listens on no other address. Connections, headers and bodies are capped, and every
 *           reply that it writes forbids the browser all but the page's own scripts and styles.
 */
#pragma once

#include "dashboard/api.h"

struct server;

/* Port 0 picks a free one. Fills `api->access`. Fails with PORT_UNAVAILABLE. */
MUST_CHECK bool server_open(struct loop *loop, struct api *api, uint16_t port, struct server **out,
			    struct error *err);
/* Accepts NULL. */
void server_close(struct server *server);

static inline void drop_server(struct server **server)
{
	server_close(*server);
}
