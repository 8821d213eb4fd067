/* The world's tools, served on the jail's loopback to /cage/bin/act and /cage/bin/mcp. */
#pragma once

#include "broker/episode/episode.h"

#define TOOL_PORT_PEERS_MAX 16 /* more wait to be accepted */

struct tool_port;

NEVER_NULL struct tool_port *tool_port_open(struct episode *episode);
/* Once the jail is dead. */
void tool_port_close(struct tool_port *port);

/*
 * Serves each client one step, and says whether any had one to take. Ends the episode once a
 * client calls `finish`. Not from a callback.
 */
bool tool_port_serve(struct tool_port *port);
