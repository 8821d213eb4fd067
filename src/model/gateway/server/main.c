/*
 * agent-cage-gateway: turns the jail's HTTP into messages for the broker, and back.
 *
 * Runs in:  a process of its own, with no environment, confined before it accepts a connection.
 * Trusts:   the broker, which does not trust it: every decision about a request is the broker's.
 * Hostile:  every connection.
 * Promises: its memory is bounded, whatever the jail sends.
 */
#include <microhttpd.h>
#include <signal.h>
#include <string.h>

#include "base/channel.h"
#include "base/confine.h"
#include "model/gateway/protocol.h"
#include "model/provider/protocol.h"

#define HELD_MAX (4 * GATEWAY_BODY_MAX) /* of requests and answers, over all connections */
#define HEADERS_MAX (64 * KIB)
#define PIECE_MAX (32 * KIB)
#define IDLE_TIMEOUT_S 120U

struct request {
	struct MHD_Connection *connection; /* NULL once the client has gone */
	struct buffer body;		   /* of the request, and then of an answer in pieces */
	size_t held, sent;
	const char *dropped;
	bool waiting; /* for the broker */
	bool suspended;
	struct MHD_Response *response;
	unsigned status;
};

struct server {
	struct MHD_Daemon *daemon;
	struct channel *broker;
	struct watch *watch;
	/* A request's id is its index. A call under way can outlast its connection. */
	struct request requests[GATEWAY_CONNECTIONS_MAX + GATEWAY_CALLS_MAX];
	size_t held;
	bool done;
};

static void hold(struct server *server, struct request *request, size_t size)
{
	server->held = server->held - request->held + size;
	request->held = size;
}

static void take_body(struct server *server, struct request *request, const char *bytes,
		      size_t size)
{
	if (request->dropped)
		return;
	if (request->body.length + size > GATEWAY_BODY_MAX)
		request->dropped = "size";
	else if (server->held + size > HELD_MAX)
		request->dropped = "busy";
	if (request->dropped)
		buffer_free(&request->body);
	else
		buffer_add(&request->body, bytes, size);
	hold(server, request, request->body.length);
}

static void suspend(struct request *request)
{
	request->suspended = true;
	MHD_suspend_connection(request->connection);
}

/* The library does not watch a connection that is suspended. */
static bool has_left(const struct request *request)
{
	if (!request->connection)
		return true;

	struct pollfd client = { MHD_get_connection_info(request->connection,
							 MHD_CONNECTION_INFO_CONNECTION_FD)
					 ->connect_fd,
				 POLLRDHUP, 0 };

	return poll(&client, 1, 0) > 0;
}

static json_t *list_abandoned(const struct server *server)
{
	json_t *ids = json_array();

	for (size_t i = 0; i < COUNT_OF(server->requests); i++)
		if (server->requests[i].waiting && has_left(&server->requests[i]))
			json_push(ids, json_integer((json_int_t)i));
	return ids;
}

static void pass_on(struct server *server, struct request *request, const char *method,
		    const char *path)
{
	static const char *const names[] = { GATEWAY_HEADERS };
	json_t *head = json_object(), *headers = json_object();

	for (size_t i = 0; i < COUNT_OF(names); i++)
		json_set_text(headers, names[i],
			      MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND,
							  names[i]));
	json_set_text(head, "type", "request");
	json_set_integer(head, "id", request - server->requests);
	json_set_text(head, "method", method);
	json_set_text(head, "path", path);
	json_set_text(
		head, "alt",
		MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, "alt"));
	json_put(head, "headers", headers);
	json_set_text(head, "dropped", request->dropped);
	json_put(head, "abandoned", list_abandoned(server));
	channel_send_changes(server->broker, head, buffer_text(&request->body),
			     request->body.length);
	buffer_free(&request->body);
	request->waiting = true;
	suspend(request);
}

static struct request *request_new(struct server *server, struct MHD_Connection *connection)
{
	for (size_t i = 0; i < COUNT_OF(server->requests); i++) {
		if (!server->requests[i].connection && !server->requests[i].waiting) {
			server->requests[i].connection = connection;
			return &server->requests[i];
		}
	}
	return NULL;
}

/* Called for the headers, for each piece of the body, at its end, and again once resumed. */
static enum MHD_Result on_request(void *server, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version, const char *bytes,
				  size_t *size, void **state)
{
	struct request *request = *state;

	(void)version;
	if (!request) {
		*state = request_new(server, connection);
		return *state ? MHD_YES : MHD_NO;
	}
	if (request->response)
		return MHD_queue_response(connection, request->status, request->response);
	if (*size > 0)
		take_body(server, request, bytes, MOVE(*size, 0));
	else if (!request->waiting)
		pass_on(server, request, method, path);
	return MHD_YES;
}

static void on_request_end(void *server, struct MHD_Connection *connection, void **state,
			   enum MHD_RequestTerminationCode reason)
{
	struct request *request = MOVE(*state, NULL);

	(void)connection;
	(void)reason;
	if (!request)
		return;
	hold(server, request, 0);
	buffer_free(&request->body);
	if (request->response)
		MHD_destroy_response(request->response);
	*request = (struct request){ .waiting = request->waiting };
}

static unsigned count_connections(const struct server *server)
{
	return MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)
		->num_connections;
}

static void serve(void *context, short revents)
{
	struct server *server = context;
	MHD_UNSIGNED_LONG_LONG wait_ms;
	unsigned before;

	(void)revents;
	/* At its limit the library stops listening, and starts again only in a later run. */
	do {
		before = count_connections(server);
		(void)MHD_run(server->daemon);
	} while (count_connections(server) < before);
	watch_set_deadline(server->watch, MHD_get_timeout(server->daemon, &wait_ms) == MHD_YES
						  ? clock_now_ms() + (int64_t)wait_ms
						  : CLOCK_NEVER);
}

static ssize_t read_piece(void *context, uint64_t position, char *out, size_t room)
{
	struct request *request = context;
	size_t left = request->body.length - request->sent, size = left < room ? left : room;

	(void)position;
	if (left == 0 && !request->waiting)
		return MHD_CONTENT_READER_END_OF_STREAM;
	if (left == 0) {
		buffer_truncate(&request->body, 0);
		request->sent = 0;
		suspend(request);
		return 0;
	}
	memcpy(out, request->body.data + request->sent, size);
	request->sent += size;
	return (ssize_t)size;
}

/* Takes ownership of `response`. */
static void respond(struct request *request, const json_t *head, struct MHD_Response *response)
{
	const char *name;
	json_t *value;

	if (!response)
		abort();
	json_object_foreach (json_object_get(head, "headers"), name, value)
		(void)MHD_add_response_header(response, name, json_string_value(value));
	request->status = (unsigned)json_get_integer(head, "status", MHD_HTTP_BAD_GATEWAY);
	request->response = response;
}

static void on_answer(void *context, json_t *head, const char *body, size_t length)
{
	struct server *server = context;
	size_t id = (size_t)json_get_integer(head, "id", -1);

	if (id >= COUNT_OF(server->requests) || !server->requests[id].waiting)
		return;

	struct request *request = &server->requests[id];

	request->waiting = json_get_bool(head, "more", false);
	if (!request->waiting && has_left(request))
		channel_send(server->broker,
			     json_pack("{s:s, s:I}", "type", "undelivered", "id", (json_int_t)id),
			     "", 0);
	if (!request->connection)
		return;
	if (!request->response && !request->waiting) {
		respond(request, head,
			MHD_create_response_from_buffer(length, (void *)body,
							MHD_RESPMEM_MUST_COPY));
		hold(server, request, length);
	} else {
		if (!request->response)
			respond(request, head,
				MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, PIECE_MAX,
								  read_piece, request, NULL));
		buffer_add(&request->body, body, length);
		hold(server, request, request->body.length);
	}
	if (MOVE(request->suspended, false))
		MHD_resume_connection(request->connection);
	serve(server, 0);
}

static void on_broker_gone(void *context)
{
	struct server *server = context;

	server->done = true;
}

static bool start(struct server *server, struct loop *loop, struct error *err)
{
	server->daemon = MHD_start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_SUPPRESS_DATE_NO_CLOCK, 0, NULL,
		NULL, on_request, server, MHD_OPTION_LISTEN_SOCKET, GATEWAY_LISTENER_FD,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned)GATEWAY_CONNECTIONS_MAX,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEADERS_MAX, MHD_OPTION_CONNECTION_TIMEOUT,
		IDLE_TIMEOUT_S, MHD_OPTION_NOTIFY_COMPLETED, on_request_end, server,
		MHD_OPTION_END);
	if (!server->daemon)
		return error_set(err, ERR_HELPER_FAILED,
				 "the gateway cannot serve; only agent-cage starts this program");

	int events = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;

	server->watch = loop_watch(loop, events, POLLIN, serve, server);
	server->broker = channel_open(
		loop, GATEWAY_CHANNEL_FD,
		(struct channel_hooks){ on_answer, on_broker_gone, server, PROVIDER_MESSAGE_MAX });
	json_object_seed(0); /* jansson would open /dev/urandom later */
	return confine_self(err);
}

int main(void)
{
	static struct server server;
	struct loop *loop = loop_new();
	struct error err;

	memory_keep_freed();
	(void)signal(SIGPIPE, SIG_IGN);
	if (!start(&server, loop, &err))
		_exit(error_report(&err));
	/* Standard error may be the operator's terminal. */
	(void)close(STDERR_FILENO);
	channel_send(server.broker, json_pack("{s:s}", "type", "ready"), "", 0);
	serve(&server, 0);
	(void)loop_wait(loop, &server.done, CLOCK_NEVER);
	/* Exit handlers would need the calls that were given up. */
	_exit(0);
}
