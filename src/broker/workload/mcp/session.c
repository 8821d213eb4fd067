#include "broker/workload/mcp/session.h"

#include <string.h>

#include "broker/mcp_protocol.h"

/* The only version that has batches, and the first in which an error may lack an id. */
#define BATCH_VERSION "2025-03-26"
#define OPTIONAL_ID_VERSION "2025-11-25"

#define CANCELLATION_MAX_BYTES (64 * KIB)

static void send_line(struct session *session, const json_t *value)
{
	json_add_compact(session->out, value);
	buffer_add_char(session->out, '\n');
}

/* Takes ownership of `response`, which may be NULL. No version allows an id of null. */
static void deliver(struct session *session, json_t *response)
{
	bool needs_id = session->version && strcmp(session->version, OPTIONAL_ID_VERSION) < 0;

	if (response && (!needs_id || json_object_get(response, "id"))) {
		if (session->responses)
			json_push(session->responses, json_incref(response));
		else
			send_line(session, response);
	}
	json_decref(response);
	if (!session_has_message(session))
		session_end_line(session);
}

void session_end_line(struct session *session)
{
	if (json_array_size(session->responses) > 0)
		send_line(session, session->responses);
	json_decref(MOVE(session->responses, NULL));
	json_decref(MOVE(session->messages, NULL));
	session->next = 0;
}

void session_refuse_line(struct session *session, int code, const char *why)
{
	deliver(session, mcp_refuse(NULL, code, why));
}

void session_take_line(struct session *session, const char *line, size_t length)
{
	json_t *message = NULL;
	struct error why;

	session->episode->runtime.has_mcp_client = true;
	if (!json_parse_foreign(line, length, &message, &why)) {
		session_refuse_line(session, MCP_PARSE_ERROR, why.message);
	} else if (json_array_size(message) > 0 && string_is(session->version, BATCH_VERSION)) {
		session->messages = message;
		session->responses = json_array();
	} else {
		session->messages = json_pack("[o]", message);
	}
}

bool session_has_message(const struct session *session)
{
	return session->next < json_array_size(session->messages);
}

static const char *fault_in_batch(const struct session *session, const json_t *message)
{
	if (session->next > SESSION_BATCH_MAX)
		return "only the first 256 messages of a batch are served";
	if (string_is(json_get_text(message, "method"), "initialize"))
		return "initialize cannot be part of a batch";
	return NULL;
}

struct mcp_request *session_start(struct session *session)
{
	json_t *message = json_array_get(session->messages, session->next++);
	const char *fault = session->responses ? fault_in_batch(session, message) : NULL;

	if (!fault)
		return mcp_start(session->episode, &session->version, message);
	deliver(session, mcp_refuse(message, MCP_INVALID_REQUEST, fault));
	return NULL;
}

void session_respond(struct session *session, struct mcp_request *request, bool *finished)
{
	deliver(session, mcp_respond(request, finished));
	if (*finished)
		session_end_line(session);
}

static char *key_of(const json_t *id)
{
	struct buffer key = { 0 };

	json_add_compact(&key, id);
	return buffer_take(&key);
}

void session_foresee(struct session *session, const char *line, size_t length, int change)
{
	OWNED(json) json_t *message = NULL;
	struct error ignored;

	if (length > CANCELLATION_MAX_BYTES ||
	    !memmem(line, length, "cancelled", strlen("cancelled")) ||
	    !json_parse_foreign(line, length, &message, &ignored) ||
	    !string_is(json_get_text(message, "method"), "notifications/cancelled"))
		return;

	const json_t *id = json_object_get(json_object_get(message, "params"), "requestId");

	if (!id || json_object_get(message, "id"))
		return;

	OWNED(str) char *key = key_of(id);
	int64_t count = json_get_integer(session->cancelled, key, 0) + change;

	session->cancelled = session->cancelled ?: json_object();
	if (count > 0)
		json_set_integer(session->cancelled, key, count);
	else
		(void)json_object_del(session->cancelled, key);
}

void session_heed_cancellation(const struct session *session, struct mcp_request *request)
{
	if (json_object_size(session->cancelled) == 0 || !mcp_id(request))
		return;

	OWNED(str) char *key = key_of(mcp_id(request));

	if (json_object_get(session->cancelled, key))
		mcp_cancel(request);
}

void session_free(struct session *session)
{
	json_decref(session->messages);
	json_decref(session->responses);
	json_decref(session->cancelled);
}
