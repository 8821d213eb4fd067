/* What the broker and its small program inside the jail agree on. See also
 * broker/workload/mcp/peer.h. */
#pragma once

#define INSIDE_HELPER "agent-cage-inside"
#define INSIDE_PORT 4142
