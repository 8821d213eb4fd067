/*
 * JSON-RPC with a program in a jail, one message to a line, as MCP has it over standard streams.
 *
 * Runs in:  the broker.
 * Hostile:  all that the program prints, and when it reads.
 * Promises: nothing blocks. An answer goes only to the request whose id it bears. Whatever else it
 *           sends is bounded, and it is granted nothing that it asks for. Once it has broken, it
 *           never answers again.
 */
#pragma once

#include "base/json.h"
#include "base/units.h"
#include "cage/jail.h"

#define RPC_LINE_LIMIT (16 * MIB)
/* Of all that answers no request: standard error, stray lines, notifications and requests. */
#define RPC_UNASKED_BYTES_LIMIT (64 * MIB)
#define RPC_UNASKED_LINE_LIMIT 100000
#define RPC_LOG_LIMIT MIB

struct rpc;

struct rpc_setup {
	struct loop *loop;
	struct jail *jail; /* close it before the link */
	const char *const *argv, *const *env;
	const char *user;
	/* It has broken, whether or not a request was waiting. May be NULL. */
	void (*on_lost)(void *context, const struct error *why);
	void *context;
};

/* What it has done besides answering. */
struct rpc_notes {
	struct buffer log; /* its errors, stray lines and log messages; the caller may take them */
	size_t log_bytes;  /* all so far, also past RPC_LOG_LIMIT */
	bool has_exited;
	int exit_status;
	bool changed_tools; /* it has said so; the caller may clear it */
};

/* Close *out even if it fails. */
MUST_CHECK bool rpc_start(const struct rpc_setup *setup, struct rpc **out, struct error *err);
/* Accepts NULL. */
void rpc_close(struct rpc *rpc);

/* Takes ownership of `params`, which may be NULL. */
void rpc_notify(struct rpc *rpc, const char *method, json_t *params);

/*
 * Likewise, and turns the loop until the answer comes: a mapping with `result` or `error`, which
 * the caller owns. Fails with TOOL_SERVER_FAILED, in the words `late` past the deadline, or with
 * STOPPED if the loop was.
 */
MUST_CHECK bool rpc_ask(struct rpc *rpc, const char *method, json_t *params, int64_t deadline_ms,
			const char *late, json_t **answer, struct error *err);

/* Breaks the link, for a fault that the caller has found. */
void rpc_lose(struct rpc *rpc, const char *format, ...) PRINTF(2, 3);

/* First reads the errors that it has printed so far. */
struct rpc_notes *rpc_notes(struct rpc *rpc);

/* For how long the oldest request has been waiting; 0 if none is. */
int64_t rpc_waited_ms(const struct rpc *rpc);
