/*
 * What lasts between one MCP client's messages: the version that it opened with, the batch that is
 * being served, and what it has cancelled.
 *
 * Runs in:  the broker.
 * Hostile:  every line.
 * Promises: it sends only what the schema of the session's version allows, and nothing for a
 *           request whose cancellation it has been shown.
 */
#pragma once

#include "broker/workload/mcp/methods.h"

#define SESSION_BATCH_MAX 256

struct session {
	struct episode *episode;
	struct buffer *out;  /* takes the lines for the client */
	const char *version; /* NULL until `initialize` */
	json_t *messages;    /* of the line that is being served; or NULL */
	size_t next;	     /* the first of them that is not started */
	json_t *responses;   /* so far, if the line is a batch */
	json_t *cancelled;   /* for each id, as JSON: how many lines ahead cancel it */
};

/* Only while there is no message left of the line before. */
void session_take_line(struct session *session, const char *line, size_t length);
void session_refuse_line(struct session *session, int code, const char *why);

bool session_has_message(const struct session *session);
/* Starts on the next message. NULL if it was refused at once. */
struct mcp_request *session_start(struct session *session);
/* As mcp_respond, but sends the response, or keeps it for the end of its batch. */
void session_respond(struct session *session, struct mcp_request *request, bool *finished);
/* Serves no more of a batch, and sends the responses that it has. */
void session_end_line(struct session *session);

/* Notes a line that waits its turn (`change` is 1), or whose turn has come (-1). */
void session_foresee(struct session *session, const char *line, size_t length, int change);
/* Cancels the request if such a line asks for that. */
void session_heed_cancellation(const struct session *session, struct mcp_request *request);

void session_free(struct session *session);
