/* The world's tools, served on the jail's loopback to /cage/bin/act and /cage/bin/mcp. */
#pragma once

#include "broker/episode/episode.h"

#define TOOL_PORT_PEERS_MAX 16 /* more wait to be accepted */

struct tool_port;

NEVER_NULL struct tool_port *tool_port_open(struct episode *episode);
void tool_port_close(struct tool_port *port);

static inline void drop_tool_port(struct tool_port **port)
{
	tool_port_close(*port);
}

/*
 * Answers one line of each client that has one, and says whether any had. Ends the episode once a
 * client calls `finish`. Not from a callback.
 */
bool tool_port_serve(struct tool_port *port);
