#include "internet/server/tunnel.h"

#include <sys/socket.h>

#include "internet/server/authority.h"

#define BLOCK_BYTES (32 * KIB)
#define BLOCKS_PER_TURN 32
#define TLS_HANDSHAKE_BYTE 0x16
/* For the rest of what a client sends, once the reader has turned it away. */
#define LINGER_MS 1000
/* The same for one that speaks no HTTP, such as a shell that is piped to the port. */
#define STRAY_LINGER_MS 30000
#define REMINDER_MS 10

enum phase { SNIFFING, SHAKING_HANDS, CARRYING };

struct tunnel {
	struct internet_handover handover;
	void (*on_end)(const struct tunnel_end *end);
	int client, reader;
	struct watch *client_watch, *reader_watch;
	enum phase phase;
	gnutls_session_t tls;
	gnutls_certificate_credentials_t credentials;
	struct buffer inward, outward, stray;
	bool cut;
	bool client_ended, client_deaf, reader_ended;
	int64_t reader_ended_ms;
};

static void finish(struct tunnel *tunnel, const char *reason)
{
	if (!reason && tunnel->stray.length)
		reason = "it was not a whole HTTP request";
	tunnel->on_end(&(struct tunnel_end){ tunnel->handover.connection, reason, &tunnel->stray,
					     tunnel->cut });
	watch_cancel(tunnel->client_watch);
	watch_cancel(tunnel->reader_watch);
	if (tunnel->tls)
		gnutls_deinit(tunnel->tls);
	if (tunnel->credentials)
		gnutls_certificate_free_credentials(tunnel->credentials);
	drop_fd(&tunnel->client);
	drop_fd(&tunnel->reader);
	buffer_free(&tunnel->inward);
	buffer_free(&tunnel->outward);
	buffer_free(&tunnel->stray);
	free(tunnel);
}

/* The transfers below give a count, 0 at the end or on failure, and -1 for "not now". */
static ssize_t outcome_of_call(ssize_t count)
{
	return count >= 0 ? count : errno == EAGAIN || errno == EINTR ? -1 : 0;
}

static ssize_t outcome_of_tls(ssize_t count)
{
	return count >= 0 ? count : gnutls_error_is_fatal((int)count) ? 0 : -1;
}

static ssize_t read_into(struct buffer *buffer, int fd, gnutls_session_t tls)
{
	char *room = buffer_reserve(buffer, BLOCK_BYTES);
	ssize_t got = tls ? outcome_of_tls(gnutls_record_recv(tls, room, BLOCK_BYTES))
			  : outcome_of_call(recv(fd, room, BLOCK_BYTES, MSG_DONTWAIT));

	buffer_commit(buffer, got > 0 ? (size_t)got : 0);
	return got;
}

/* What can no longer be written is dropped. */
static ssize_t write_from(struct buffer *buffer, int fd, gnutls_session_t tls)
{
	ssize_t wrote = tls ? outcome_of_tls(gnutls_record_send(tls, buffer->data, buffer->length))
			    : outcome_of_call(send(fd, buffer->data, buffer->length,
						   MSG_DONTWAIT | MSG_NOSIGNAL));

	if (wrote >= 0)
		buffer_consume(buffer, wrote ? (size_t)wrote : buffer->length);
	return wrote;
}

static void keep_stray(struct tunnel *tunnel)
{
	size_t room = INTERNET_STRAY_MAX - tunnel->stray.length, size = tunnel->inward.length;

	buffer_add(&tunnel->stray, tunnel->inward.data, size < room ? size : room);
	tunnel->cut |= size > room;
}

/* Each of these returns whether it got anywhere. */
static bool carry_inward(struct tunnel *tunnel)
{
	if (tunnel->inward.length)
		return write_from(&tunnel->inward, tunnel->reader, NULL) >= 0;
	if (tunnel->client_ended)
		return false;

	ssize_t got = read_into(&tunnel->inward, tunnel->client, tunnel->tls);

	keep_stray(tunnel);
	tunnel->client_ended = got == 0;
	return got >= 0;
}

static bool carry_outward(struct tunnel *tunnel)
{
	if (tunnel->client_deaf)
		buffer_truncate(&tunnel->outward, 0);
	if (tunnel->outward.length) {
		ssize_t wrote = write_from(&tunnel->outward, tunnel->client, tunnel->tls);

		tunnel->client_deaf = wrote == 0;
		return wrote >= 0;
	}
	if (tunnel->reader_ended)
		return false;

	ssize_t got = read_into(&tunnel->outward, tunnel->reader, NULL);

	if (got != 0)
		return got > 0;
	tunnel->reader_ended = true;
	tunnel->reader_ended_ms = clock_now_ms();
	if (tunnel->tls)
		(void)gnutls_bye(tunnel->tls, GNUTLS_SHUT_WR);
	(void)shutdown(tunnel->client, SHUT_WR);
	return true;
}

static short events_for(bool reads, bool writes)
{
	return (short)((reads ? POLLIN : 0) | (writes ? POLLOUT : 0));
}

static int64_t last_moment_ms(const struct tunnel *tunnel)
{
	if (!tunnel->reader_ended)
		return CLOCK_NEVER;
	return tunnel->reader_ended_ms +
	       (tunnel->stray.length && !tunnel->cut ? STRAY_LINGER_MS : LINGER_MS);
}

static void carry(struct tunnel *tunnel)
{
	bool busy = true;

	for (int blocks = 0; busy && blocks < BLOCKS_PER_TURN; blocks++) {
		busy = carry_inward(tunnel);
		busy |= carry_outward(tunnel);
	}
	if ((tunnel->reader_ended && tunnel->client_ended) ||
	    clock_now_ms() >= last_moment_ms(tunnel)) {
		finish(tunnel, NULL);
		return;
	}

	bool has_inward = tunnel->inward.length, has_outward = tunnel->outward.length;

	watch_set_events(tunnel->client_watch,
			 events_for(!has_inward && !tunnel->client_ended, has_outward));
	watch_set_events(tunnel->reader_watch,
			 events_for(!has_outward && !tunnel->reader_ended, has_inward));
	/* GnuTLS may hold bytes that the socket no longer shows. */
	watch_set_deadline(tunnel->client_watch, busy ? 0 : last_moment_ms(tunnel));
	/* libmicrohttpd misses an end that comes together with the last bytes, so it is told again.
	 */
	if (tunnel->client_ended) {
		(void)shutdown(tunnel->reader, SHUT_WR);
		watch_set_deadline(tunnel->reader_watch, clock_now_ms() + REMINDER_MS);
	}
}

static bool start_tls(struct tunnel *tunnel)
{
	tunnel->credentials = authority_vouch(tunnel->handover.host);
	if (!tunnel->credentials ||
	    gnutls_init(&tunnel->tls, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) < 0)
		return false;
	gnutls_transport_set_int(tunnel->tls, tunnel->client);
	return gnutls_set_default_priority(tunnel->tls) >= 0 &&
	       gnutls_credentials_set(tunnel->tls, GNUTLS_CRD_CERTIFICATE, tunnel->credentials) >=
		       0;
}

/* These two return false if the connection is of no use. */
static bool sniff(struct tunnel *tunnel)
{
	char first = 0;

	if (outcome_of_call(recv(tunnel->client, &first, 1, MSG_PEEK | MSG_DONTWAIT)) < 0)
		return true;
	tunnel->phase = first == TLS_HANDSHAKE_BYTE ? SHAKING_HANDS : CARRYING;
	return tunnel->phase == CARRYING || start_tls(tunnel);
}

static bool shake_hands(struct tunnel *tunnel)
{
	int status = gnutls_handshake(tunnel->tls);
	bool writes = gnutls_record_get_direction(tunnel->tls);

	if (status == GNUTLS_E_SUCCESS)
		tunnel->phase = CARRYING;
	watch_set_events(tunnel->client_watch, events_for(!writes, writes));
	return !gnutls_error_is_fatal(status);
}

static void on_ready(void *context, short revents)
{
	struct tunnel *tunnel = context;

	(void)revents;
	if ((tunnel->phase == SNIFFING && !sniff(tunnel)) ||
	    (tunnel->phase == SHAKING_HANDS && !shake_hands(tunnel)))
		finish(tunnel, "its TLS handshake failed");
	else if (tunnel->phase == CARRYING)
		carry(tunnel);
}

/* The reader speaks first only to give up on a client that has said nothing for too long. */
static void on_reader(void *context, short revents)
{
	struct tunnel *tunnel = context;

	(void)revents;
	if (tunnel->phase == CARRYING)
		carry(tunnel);
	else
		finish(tunnel, NULL);
}

struct tunnel *tunnel_open(struct loop *loop, const struct internet_handover *handover, int client,
			   int reader, void (*on_end)(const struct tunnel_end *end))
{
	struct tunnel *tunnel = memory_new(1, sizeof(*tunnel));

	*tunnel = (struct tunnel){
		.handover = *handover,
		.on_end = on_end,
		.client = client,
		.reader = reader,
		.client_watch = loop_watch(loop, client, POLLIN, on_ready, tunnel),
		.reader_watch = loop_watch(loop, reader, POLLIN, on_reader, tunnel),
	};
	return tunnel;
}

bool tunnel_is_secure(const struct tunnel *tunnel)
{
	return tunnel->tls != NULL;
}

void tunnel_forget(struct tunnel *tunnel, size_t size)
{
	if (size < tunnel->stray.length)
		buffer_consume(&tunnel->stray, size);
	else
		buffer_free(&tunnel->stray);
	tunnel->cut &= tunnel->stray.length > 0;
}
