/*
 * What the broker and the provider process say to each other, over a channel on descriptor 3.
 *
 *   broker    {type: setup, baseUrl, loopback, headers, query, caFile?, caFolder?,
 *              requestTimeoutMs, stallTimeoutMs}                 once, first
 *             {type: send, id, path, streams, headers} and the body
 *             {type: cancel, id}
 *   provider  {type: head, id, status, headers}
 *             {type: data, id} and some bytes
 *             {type: end, id, code?, message?}                   a code means that it failed
 *
 * `headers` and `query` are as in additions.h. No key is in a message: the process inherits each in
 * a variable whose name is that of the operator's, after PROVIDER_KEY_PREFIX.
 */
#pragma once

#define PROVIDER_HELPER "agent-cage-provider"
#define PROVIDER_FD 3
#define PROVIDER_KEY_PREFIX "AGENT_CAGE_PROVIDER_KEY_"
#define PROVIDER_BODY_MAX ((size_t)64 << 20) /* of a request, and of a response */
#define PROVIDER_MESSAGE_MAX (PROVIDER_BODY_MAX + ((size_t)1 << 20))
