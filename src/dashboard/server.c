#include "dashboard/server.h"

#include <ctype.h>
#include <microhttpd.h>
#include <netinet/in.h>
#include <string.h>

#include "base/units.h"
#include "dashboard/codes.h"
#include "dashboard/page.h"

#define BODY_LIMIT (4 * KIB)
#define CONNECTION_MEMORY (64 * KIB)

enum { CONNECTION_LIMIT = 128, IDLE_SECONDS = 10, RETRY_MS = 5 };

struct server {
	struct api *api;
	struct MHD_Daemon *daemon;
	struct watch *watch;
	struct MHD_Connection *waiting[CONNECTION_LIMIT];
	size_t waiting_count;
};

static const char *const guards[][2] = {
	{ "Content-Security-Policy",
	  "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
	  "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
	  "require-trusted-types-for 'script'; trusted-types 'none'" },
	{ "Cross-Origin-Opener-Policy", "same-origin" },
	{ "Cross-Origin-Resource-Policy", "same-origin" },
	{ "X-Content-Type-Options", "nosniff" },
	{ "Referrer-Policy", "same-origin" },
	{ "Cache-Control", "no-store" },
};

static const char *const media_types[][2] = {
	{ ".html", "text/html; charset=utf-8" },
	{ ".css", "text/css; charset=utf-8" },
	{ ".js", "text/javascript; charset=utf-8" },
	{ ".svg", "image/svg+xml" },
};

/* Takes ownership of `response`. */
static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status,
				     struct MHD_Response *response, const char *type)
{
	bool ok = response && MHD_add_response_header(response, "Content-Type", type);

	for (size_t i = 0; i < COUNT_OF(guards); i++)
		ok = ok && MHD_add_response_header(response, guards[i][0], guards[i][1]);
	if (status == MHD_HTTP_UNAUTHORIZED)
		ok = ok && MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
	ok = ok && MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return ok ? MHD_YES : MHD_NO;
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct reply *reply)
{
	OWNED(buffer) struct buffer text = { 0 };
	struct MHD_Response *response;

	if (reply->json) {
		json_add_compact(&text, reply->json);
		buffer_add_char(&text, '\n');
		response = MHD_create_response_from_buffer(text.length, text.data,
							   MHD_RESPMEM_MUST_COPY);
	} else {
		response = MHD_create_response_from_fd_at_offset64(
			reply->length, MOVE(reply->fd, -1), reply->offset);
	}
	return send_response(connection, reply->status, response, "application/json");
}

static const struct page_file *find_file(const struct request *request)
{
	const char *path = string_is(request->path, "/") ? "/index.html" : request->path;

	if (!string_is(request->method, "GET") && !string_is(request->method, "HEAD"))
		return NULL;
	for (const struct page_file *file = page_files; file->path; file++)
		if (string_is(file->path, path))
			return file;
	return NULL;
}

/* These files hold no data, so they need no token. Showing the token earns the cookie. */
static enum MHD_Result send_file(struct MHD_Connection *connection, const struct access *access,
				 const struct request *request, const struct page_file *file)
{
	struct MHD_Response *response = MHD_create_response_from_buffer(
		file->length, (void *)file->bytes, MHD_RESPMEM_PERSISTENT);
	OWNED(str)
	char *cookie = string_format("%s=%s; Path=/api; HttpOnly; SameSite=Strict",
				     access->cookie_name, access->cookie.text);
	size_t type = 0;

	while (type < COUNT_OF(media_types) - 1 && !string_ends(file->path, media_types[type][0]))
		type++;
	if (response && access_is_token(access, json_get_text(request->query, "token")))
		(void)MHD_add_response_header(response, "Set-Cookie", cookie);
	return send_response(connection, MHD_HTTP_OK, response, media_types[type][1]);
}

static enum MHD_Result collect(void *object, enum MHD_ValueKind kind, const char *key,
			       const char *value)
{
	OWNED(str) char *name = string_copy(key);

	for (char *at = name; kind == MHD_HEADER_KIND && *at; at++)
		*at = (char)tolower((unsigned char)*at);

	OWNED(json) json_t *readable = json_from_text(name);

	json_set_text(object, json_string_value(readable), value ? value : "");
	return MHD_YES;
}

static json_t *values_of(struct MHD_Connection *connection, enum MHD_ValueKind kind)
{
	json_t *object = json_object();

	(void)MHD_get_connection_values(connection, kind, collect, object);
	return object;
}

static struct request *request_new(struct MHD_Connection *connection, const char *method,
				   const char *path)
{
	struct request *request = memory_new(1, sizeof(*request));

	*request = (struct request){
		.method = method,
		.path = path,
		.headers = values_of(connection, MHD_HEADER_KIND),
		.cookies = values_of(connection, MHD_COOKIE_KIND),
		.query = values_of(connection, MHD_GET_ARGUMENT_KIND),
		.arrived_ms = clock_now_ms(),
	};
	request->body_too_large =
		strtoull(json_get_text_or(request->headers, "content-length", "0"), NULL, 10) >
		BODY_LIMIT;
	return request;
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
			 enum MHD_RequestTerminationCode why)
{
	OWNED(memory) struct request *request = MOVE(*state, NULL);

	(void)context, (void)connection, (void)why;
	if (!request)
		return;
	json_decref(request->headers);
	json_decref(request->cookies);
	json_decref(request->query);
	buffer_free(&request->body);
}

static enum MHD_Result answer(struct server *server, struct MHD_Connection *connection,
			      struct request *request)
{
	OWNED(reply) struct reply reply = { .status = MHD_HTTP_OK, .fd = -1 };
	const struct page_file *file = find_file(request);
	struct error err;

	if (!access_check_host(&server->api->access, request, &err))
		api_refuse(&err, &reply);
	else if (file)
		return send_file(connection, &server->api->access, request, file);
	else
		api_answer(server->api, request, &reply);
	if (!reply.later)
		return send_reply(connection, &reply);
	if (server->waiting_count == COUNT_OF(server->waiting))
		return MHD_NO;
	MHD_suspend_connection(connection);
	server->waiting[server->waiting_count++] = connection;
	return MHD_YES;
}

/* Called for the head, for each piece of the body, and then until there is an answer. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  const char *piece, size_t *piece_length, void **state)
{
	struct request *request = *state;

	(void)version;
	if (!request) {
		*state = request = request_new(connection, method, path);
		return request->body_too_large ? answer(context, connection, request) : MHD_YES;
	}
	if (*piece_length == 0)
		return answer(context, connection, request);
	/* A chunked body declares no length, and nothing can be answered in the middle of one. */
	if (*piece_length > BODY_LIMIT - request->body.length)
		return MHD_NO;
	buffer_add(&request->body, piece, MOVE(*piece_length, 0));
	return MHD_YES;
}

static void resume_waiting(struct server *server)
{
	while (server->waiting_count)
		MHD_resume_connection(server->waiting[--server->waiting_count]);
}

static void on_ready(void *context, short revents)
{
	struct server *server = context;
	MHD_UNSIGNED_LONG_LONG wait_ms = IDLE_SECONDS * 1000;

	if (!revents)
		resume_waiting(server);
	(void)MHD_run(server->daemon);
	(void)MHD_get_timeout(server->daemon, &wait_ms);
	if (server->waiting_count && wait_ms > RETRY_MS)
		wait_ms = RETRY_MS;
	watch_set_deadline(server->watch, clock_now_ms() + (int64_t)wait_ms);
}

static bool listen_on_loopback(uint16_t *port, int *listener, struct error *err)
{
	OWNED(fd) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(*port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	socklen_t size = sizeof(address);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, size) < 0 || listen(fd, CONNECTION_LIMIT) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &size) < 0)
		return error_set(err, ERR_PORT_UNAVAILABLE,
				 "127.0.0.1:%u: %m; give another --port, or 0 for a free one",
				 *port);
	*port = ntohs(address.sin_port);
	*listener = MOVE(fd, -1);
	return true;
}

bool server_open(struct loop *loop, struct api *api, uint16_t port, struct server **out,
		 struct error *err)
{
	OWNED(memory) struct server *server = memory_new(1, sizeof(*server));
	int listener = -1;

	if (!listen_on_loopback(&port, &listener, err))
		return false;
	api->access = access_for_port(port);
	server->api = api;
	server->daemon = MHD_start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
		(unsigned)CONNECTION_LIMIT, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, MHD_OPTION_NOTIFY_COMPLETED,
		on_completed, NULL, MHD_OPTION_END);
	if (!server->daemon)
		return error_set(err, ERR_IO, "cannot start the HTTP server: %m");
	server->watch = loop_watch(
		loop, MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
		POLLIN, on_ready, server);
	watch_set_deadline(server->watch, 0);
	*out = MOVE(server, NULL);
	return true;
}

void server_close(struct server *server)
{
	if (!server)
		return;
	watch_cancel(server->watch);
	resume_waiting(server);
	MHD_stop_daemon(server->daemon);
	free(server);
}
