/* The fake internet's HTTP reader, between a client and a broker that are both played here. */
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "fuzz.h"
#include "internet/server/authority.h"

/* NOLINTNEXTLINE(bugprone-suspicious-include): what it still holds is static */
#include "internet/server/reader.c"

enum { CLIENTS = 2, TURNS_PER_PIECE = 4, PATIENCE_MS = 20000, LARGE_ANSWER = 300000 };

/* With no line end, it cannot be in a request's head. */
#define LAST_WORDS "cage-hp-last"
/* Well within the time that a client who was turned away is still listened to. */
#define PROMPT_MS 500

/* The bits of an input's first byte. */
enum { IN_TLS = 1, HANGS_UP = 2, ANSWERS_LATE = 4, ANSWERS_MUCH = 8 };

struct client {
	int fd;
	gnutls_session_t tls;
	size_t sent_bytes, requests;
	struct buffer reported; /* the bodies, and what was no request */
	bool stalled, in_chunks, refused, unanswered, closed;
};

static struct channel *broker;
static struct client clients[CLIENTS];

static void on_message(void *unused, json_t *head, const char *body, size_t length)
{
	uint64_t number = (uint64_t)json_get_integer(head, "connection", -1);
	struct client *client = &clients[number % CLIENTS];

	(void)unused;
	/* The broker drops what comes before its answer, and would never free that connection. */
	REQUIRE(number < CLIENTS && !client->closed && !client->unanswered);
	buffer_add(&client->reported, body, length);
	REQUIRE(client->reported.length <= client->sent_bytes);
	if (string_is(json_get_text(head, "type"), "closed")) {
		REQUIRE(length == 0 || json_get_text(head, "reason"));
		client->refused = strstr(json_get_text_or(head, "reason", ""), "TLS");
		client->closed = true;
		return;
	}
	REQUIRE(json_get_text(head, "method") && json_get_text(head, "target"));
	REQUIRE(json_get_bool(head, "secure", false) == (client->tls != NULL));
	client->in_chunks |=
		json_get_text(json_object_get(head, "headers"), "transfer-encoding") != NULL;
	client->unanswered = true;
	client->requests++;
}

static void on_broken_frame(void *unused)
{
	(void)unused;
	REQUIRE(!"the reader's messages can be read");
}

static void start(void)
{
	const struct channel_hooks hooks = { on_message, on_broken_frame, NULL, MIB };
	OWNED(buffer) struct buffer certificate = { 0 };
	struct loop *loop = loop_new();
	int ends[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
	broker = channel_open(loop, ends[0], hooks);
	REQUIRE(reader_start(loop, channel_open(loop, ends[1], hooks)));
	REQUIRE(authority_make(&certificate));
}

static void shake_hands(struct client *client)
{
	static gnutls_certificate_credentials_t credentials;
	int status;

	REQUIRE(credentials || gnutls_certificate_allocate_credentials(&credentials) >= 0);
	REQUIRE(gnutls_init(&client->tls, GNUTLS_CLIENT | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) >= 0);
	REQUIRE(gnutls_set_default_priority(client->tls) >= 0);
	REQUIRE(gnutls_credentials_set(client->tls, GNUTLS_CRD_CERTIFICATE, credentials) >= 0);
	gnutls_transport_set_int(client->tls, client->fd);
	while ((status = gnutls_handshake(client->tls)) == GNUTLS_E_AGAIN)
		loop_turn(reader.loop, 0);
	REQUIRE(status == GNUTLS_E_SUCCESS);
}

/* `fds` gets the descriptors that the reader now owns. */
static void connect_client(uint32_t number, int fds[HANDOVER_FDS])
{
	const int type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
	int ends[2];

	REQUIRE(socketpair(AF_UNIX, type, 0, ends) == 0);
	REQUIRE(socketpair(AF_UNIX, type, 0, &fds[HANDOVER_NEAR]) == 0);
	fds[HANDOVER_CLIENT] = ends[1];
	clients[number] = (struct client){ .fd = ends[0] };
	reader_add(&(struct internet_handover){ number, "docs.example" }, fds);
}

static void send_piece(struct client *client, struct fuzz_part piece)
{
	ssize_t sent = client->tls ? gnutls_record_send(client->tls, piece.bytes, piece.size)
				   : send(client->fd, piece.bytes, piece.size, MSG_NOSIGNAL);

	client->sent_bytes += piece.size;
	client->stalled |= sent != (ssize_t)piece.size;
}

static void turn(int manner, int64_t deadline_ms)
{
	static char bytes[LARGE_ANSWER];

	loop_turn(reader.loop, deadline_ms);
	for (int i = 0; i < CLIENTS; i++) {
		if (!(manner & ANSWERS_LATE) && MOVE(clients[i].unanswered, false)) {
			OWNED(json)
			json_t *head = json_pack("{s:i, s:i}", "connection", i, "status", 200);
			bool is_large = (manner & ANSWERS_MUCH) && clients[i].requests == 1;

			reader_answer(head, bytes, is_large ? sizeof(bytes) : 2);
		}
		while (clients[i].fd >= 0 && read(clients[i].fd, bytes, sizeof(bytes)) > 0)
			continue;
	}
}

static void end_clients(int manner)
{
	int64_t deadline_ms = clock_now_ms() + PATIENCE_MS;

	for (struct client *client = clients; client < clients + CLIENTS; client++) {
		if (manner & HANGS_UP)
			drop_fd(&client->fd);
		else
			(void)shutdown(client->fd, SHUT_WR);
	}
	for (int i = 0; i < TURNS_PER_PIECE; i++)
		turn(manner, 0);
	for (struct client *client = clients; client < clients + CLIENTS; client++) {
		while (!client->closed) {
			REQUIRE(clock_now_ms() < deadline_ms);
			turn(manner & ~ANSWERS_LATE, clock_now_ms() + 1);
		}
	}
}

/* What follows a request in chunks can be lost, and a failed handshake is not kept. */
static void require_last_words(const struct client *client, int manner)
{
	const struct buffer *reported = &client->reported;

	if (!client->stalled && !client->in_chunks && !client->refused && !(manner & HANGS_UP))
		REQUIRE(memmem(buffer_text(reported), reported->length, LAST_WORDS,
			       strlen(LAST_WORDS)));
}

static void require_nothing_left(size_t number, const int fds[HANDOVER_FDS])
{
	const struct link *link = &reader.links[number];

	REQUIRE(!link->is_used && !link->target && !link->body.data && !link->response);
	for (size_t i = 0; i < HANDOVER_FDS; i++)
		REQUIRE(fcntl(fds[i], F_GETFD) < 0);
}

/*
 * After the first byte come pieces, which arrive one by one. Two clients send them, and the second
 * leaves out the last. Only the first can be in TLS.
 */
bool fuzz_http(const char *bytes, size_t size)
{
	int fds[CLIENTS][HANDOVER_FDS];

	if (size < 2)
		return false;
	if (!broker)
		start();

	struct fuzz_part rest = { bytes + 1, size - 1 };
	int manner = (uint8_t)bytes[0];
	int64_t start_ms = clock_now_ms();

	for (uint32_t i = 0; i < CLIENTS; i++)
		connect_client(i, fds[i]);
	if (manner & IN_TLS)
		shake_hands(&clients[0]);
	while (rest.size > 0) {
		struct fuzz_part piece = fuzz_next_part(&rest);

		send_piece(&clients[0], piece);
		if (rest.size > 0)
			send_piece(&clients[1], piece);
		else
			send_piece(&clients[0],
				   (struct fuzz_part){ LAST_WORDS, strlen(LAST_WORDS) });
		for (int i = 0; i < TURNS_PER_PIECE; i++)
			turn(manner, 0);
	}
	end_clients(manner);
	/* A second `closed` would come now. */
	turn(manner, 0);
	REQUIRE(reader.held == 0);
	if (clock_now_ms() - start_ms < PROMPT_MS)
		require_last_words(&clients[0], manner);
	for (size_t i = 0; i < CLIENTS; i++) {
		require_nothing_left(i, fds[i]);
		if (clients[i].tls)
			gnutls_deinit(clients[i].tls);
		drop_fd(&clients[i].fd);
		buffer_free(&clients[i].reported);
	}
	return clients[0].requests > 0;
}
