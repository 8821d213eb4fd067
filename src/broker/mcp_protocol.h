/* What we know of MCP both as a server and as a client. */
#pragma once

#define MCP_META "io.modelcontextprotocol/"

/* The generation with no handshake. */
#define MCP_MODERN_VERSION "2026-07-28"

/* Newest first. */
static const char *const mcp_legacy_versions[] = { "2025-11-25", "2025-06-18", "2025-03-26",
						   "2024-11-05" };

enum {
	MCP_PARSE_ERROR = -32700,
	MCP_INVALID_REQUEST = -32600,
	MCP_UNKNOWN_METHOD = -32601,
	MCP_INVALID_PARAMS = -32602,
	MCP_INTERNAL_ERROR = -32603,
	MCP_UNSUPPORTED_VERSION = -32022,
};
