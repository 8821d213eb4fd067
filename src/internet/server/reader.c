#include "internet/server/reader.h"

#include <ctype.h>
#include <microhttpd.h>
#include <string.h>
#include <sys/un.h>

#include "base/text.h"
#include "internet/server/tunnel.h"

#define IDLE_TIMEOUT_S 120U

/* A connection has one request at a time. */
struct link {
	struct tunnel *tunnel;
	int fd; /* the library's end; -1 once it has let go */
	bool is_used;
	json_t *end; /* the message that says so, once the tunnel has ended */
	struct buffer stray;

	struct MHD_Connection *connection;
	char *target;
	struct buffer body;
	size_t held;
	bool cut, started, waiting;
	struct MHD_Response *response;
	unsigned status;
};

static struct {
	struct loop *loop;
	struct channel *broker;
	struct MHD_Daemon *daemon;
	struct watch *watch;
	struct link links[INTERNET_CONNECTIONS_MAX];
	size_t held;
} reader;

static void hold(struct link *link, size_t size)
{
	reader.held = reader.held - link->held + size;
	link->held = size;
}

/* The broker may use the number again once it has heard this, so both halves must be over. */
static void report_if_over(struct link *link)
{
	if (!link->end || link->fd >= 0)
		return;
	channel_send(reader.broker, link->end, buffer_text(&link->stray), link->stray.length);
	buffer_free(&link->stray);
	free(link->target);
	*link = (struct link){ 0 };
}

static void on_tunnel_end(const struct tunnel_end *end)
{
	struct link *link = &reader.links[end->connection];

	link->tunnel = NULL;
	link->end = json_pack("{s:s, s:i, s:b}", "type", "closed", "connection", end->connection,
			      "cut", end->cut);
	json_set_text(link->end, "reason", end->reason);
	link->stray = buffer_clone(end->stray);
	report_if_over(link);
}

static struct link *link_of(struct MHD_Connection *connection)
{
	return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

static void on_connection(void *unused, struct MHD_Connection *connection, void **context,
			  enum MHD_ConnectionNotificationCode code)
{
	struct link *link = *context;

	(void)unused;
	if (code == MHD_CONNECTION_NOTIFY_CLOSED) {
		link->fd = -1;
		report_if_over(link);
		return;
	}

	int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

	for (size_t i = 0; i < COUNT_OF(reader.links); i++)
		if (reader.links[i].is_used && reader.links[i].fd == fd)
			*context = &reader.links[i];
}

/* Only here is the target still as it was sent. */
static void *on_target(void *unused, const char *target, struct MHD_Connection *connection)
{
	struct link *link = link_of(connection);

	(void)unused;
	free(MOVE(link->target, string_copy(target ? target : "")));
	link->connection = connection;
	return link;
}

static void take_body(struct link *link, const char *bytes, size_t size)
{
	size_t room = INTERNET_BODY_MAX - link->body.length;

	if (link->cut || reader.held + size > INTERNET_HELD_MAX)
		room = 0;
	link->cut |= size > room;
	buffer_add(&link->body, bytes, size < room ? size : room);
	hold(link, link->body.length);
}

/* A name that comes twice keeps both its values. */
static enum MHD_Result add_header(void *headers, enum MHD_ValueKind kind, const char *name,
				  size_t name_length, const char *value, size_t value_length)
{
	OWNED(buffer) struct buffer key = { 0 }, text = { 0 };

	(void)kind;
	text_add_readable(&key, name, name_length);
	for (size_t i = 0; i < key.length; i++)
		key.data[i] = (char)tolower((uint8_t)key.data[i]);
	if (json_get_text(headers, buffer_text(&key)))
		buffer_printf(&text, "%s, ", json_get_text(headers, buffer_text(&key)));
	text_add_readable(&text, value ? value : "", value_length);
	json_set_text(headers, buffer_text(&key), buffer_text(&text));
	return MHD_YES;
}

/* What the request took of its connection. The library does not say that of one in chunks. */
static size_t size_as_sent(const struct link *link, const json_t *headers)
{
	const union MHD_ConnectionInfo *head =
		MHD_get_connection_info(link->connection, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE);

	if (!head || head->header_size > INTERNET_STRAY_MAX || link->cut ||
	    json_object_get(headers, "transfer-encoding"))
		return SIZE_MAX;
	return head->header_size + link->body.length;
}

static void pass_on(struct link *link, const char *method)
{
	json_t *headers = json_object();
	json_t *head =
		json_pack("{s:s, s:i, s:b, s:b, s:o}", "type", "request", "connection",
			  (int)(link - reader.links), "secure", tunnel_is_secure(link->tunnel),
			  "cut", link->cut, "headers", headers);

	(void)MHD_get_connection_values_n(link->connection, MHD_HEADER_KIND | MHD_FOOTER_KIND,
					  add_header, headers);
	json_set_text(head, "method", method);
	json_set_text(head, "target", link->target);
	tunnel_forget(link->tunnel, size_as_sent(link, headers));
	channel_send(reader.broker, head, buffer_text(&link->body), link->body.length);
	buffer_free(&link->body);
	link->waiting = true;
	MHD_suspend_connection(link->connection);
}

/* Called for the headers, for each piece of the body, at its end, and again once resumed. */
static enum MHD_Result on_request(void *unused, struct MHD_Connection *connection, const char *path,
				  const char *method, const char *version, const char *bytes,
				  size_t *size, void **state)
{
	struct link *link = *state;

	(void)unused;
	(void)path;
	(void)version;
	if (!link->tunnel)
		return MHD_NO;
	if (link->response)
		return MHD_queue_response(connection, link->status, link->response);
	if (!MOVE(link->started, true))
		return MHD_YES;
	if (*size > 0)
		take_body(link, bytes, MOVE(*size, 0));
	else if (!link->waiting)
		pass_on(link, method);
	return MHD_YES;
}

static void on_request_end(void *unused, struct MHD_Connection *connection, void **state,
			   enum MHD_RequestTerminationCode reason)
{
	struct link *link = MOVE(*state, NULL);

	(void)unused;
	(void)connection;
	(void)reason;
	if (!link)
		return;
	hold(link, 0);
	buffer_free(&link->body);
	if (link->response)
		MHD_destroy_response(MOVE(link->response, NULL));
	link->cut = link->started = false;
}

static void serve(void *unused, short revents)
{
	MHD_UNSIGNED_LONG_LONG wait_ms;

	(void)unused;
	(void)revents;
	(void)MHD_run(reader.daemon);
	watch_set_deadline(reader.watch, MHD_get_timeout(reader.daemon, &wait_ms) == MHD_YES
						 ? clock_now_ms() + (int64_t)wait_ms
						 : CLOCK_NEVER);
}

static ssize_t give_no_body(void *unused, uint64_t offset, char *room, size_t size)
{
	(void)unused;
	(void)offset;
	(void)room;
	(void)size;
	return MHD_CONTENT_READER_END_WITH_ERROR;
}

void reader_answer(const json_t *head, const char *body, size_t length)
{
	struct link *link = &reader.links[json_get_integer(head, "connection", 0)];
	const json_t *headers = json_object_get(head, "headers");
	uint64_t omitted = (uint64_t)json_get_integer(head, "omitted", 0);
	bool fits = reader.held - link->held + length <= INTERNET_HELD_MAX;

	if (!MOVE(link->waiting, false))
		return;
	hold(link, fits ? length : 0);
	link->status = fits ? (unsigned)json_get_integer(head, "status", MHD_HTTP_BAD_GATEWAY)
			    : MHD_HTTP_SERVICE_UNAVAILABLE;
	link->response =
		omitted ? MHD_create_response_from_callback(omitted, 1, give_no_body, NULL, NULL)
			: MHD_create_response_from_buffer(link->held, (void *)body,
							  MHD_RESPMEM_MUST_COPY);
	if (!link->response)
		abort();
	for (size_t i = 0; i < json_array_size(headers); i++) {
		const json_t *pair = json_array_get(headers, i);

		(void)MHD_add_response_header(link->response,
					      json_string_value(json_array_get(pair, 0)),
					      json_string_value(json_array_get(pair, 1)));
	}
	MHD_resume_connection(link->connection);
	serve(NULL, 0);
}

void reader_add(const struct internet_handover *handover, const int fds[HANDOVER_FDS])
{
	const struct sockaddr_un nowhere = { AF_UNIX };
	struct link *link = &reader.links[handover->connection];

	*link = (struct link){
		.tunnel = tunnel_open(reader.loop, handover, fds[HANDOVER_CLIENT],
				      fds[HANDOVER_NEAR], on_tunnel_end),
		.fd = fds[HANDOVER_FAR],
		.is_used = true,
	};
	/* The library closes what it refuses, and the tunnel then ends. */
	if (MHD_add_connection(reader.daemon, link->fd, (const struct sockaddr *)&nowhere,
			       sizeof(nowhere.sun_family)) != MHD_YES)
		link->fd = -1;
	serve(NULL, 0);
}

bool reader_start(struct loop *loop, struct channel *broker)
{
	reader.loop = loop;
	reader.broker = broker;
	/* With no date in a response, a run replays. */
	reader.daemon = MHD_start_daemon(
		MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
			MHD_USE_SUPPRESS_DATE_NO_CLOCK,
		0, NULL, NULL, on_request, NULL, MHD_OPTION_CONNECTION_LIMIT,
		2U * INTERNET_CONNECTIONS_MAX, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
		2 * INTERNET_HEADERS_MAX, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, NULL, MHD_OPTION_URI_LOG_CALLBACK,
		on_target, NULL, MHD_OPTION_NOTIFY_COMPLETED, on_request_end, NULL, MHD_OPTION_END);
	if (reader.daemon)
		reader.watch = loop_watch(
			loop,
			MHD_get_daemon_info(reader.daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
			POLLIN, serve, NULL);
	return reader.daemon != NULL;
}
