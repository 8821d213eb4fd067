/*
 * What the gateway process and the broker say to each other, over a channel on descriptor 3.
 *
 *   gateway  {type: ready}                                  once, when it is confined
 *            {type: request, id, method, path, headers,
 *             alt?, dropped?, abandoned}                     and the body
 *            {type: undelivered, id}                        its client left before the answer
 *   broker   {id, status, headers, more?}                   and the body, or its start
 *            {id, more?}                                    and the next bytes, after `more`
 *
 * `alt` is that parameter of the query, and no other is read. `dropped` is "size" or "busy" for a
 * body that the gateway did not keep. An id is in use until a message without `more` answers it,
 * even if its client has gone; `abandoned` lists those. Descriptor 4 is the listening socket, which
 * belongs to the jail's network namespace.
 */
#pragma once

#include "base/units.h"

#define GATEWAY_HELPER "agent-cage-gateway"
#define GATEWAY_CHANNEL_FD 3
#define GATEWAY_LISTENER_FD 4

#define GATEWAY_BODY_MAX (16 * MIB)
#define GATEWAY_CONNECTIONS_MAX 64
#define GATEWAY_CALLS_MAX 16 /* under way at once */

/* The only headers of the workload's that go any further. For an array's initialiser. */
#define GATEWAY_HEADERS "anthropic-version", "anthropic-beta", "openai-beta"
