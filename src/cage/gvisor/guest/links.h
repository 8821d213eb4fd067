/* The carrier's connections: each joins a client in the guest to a socket of the host's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool links_have_room(void);
/* Takes over `client`, and gives the link's id. Needs room. */
uint32_t links_add(int client);
/* Takes over `host`; with -1 the client is reset. The link's events then bear its id in `poller`.
 */
void links_join(uint32_t id, int host, int poller);
void links_serve(uint32_t id, int poller);
