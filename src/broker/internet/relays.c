#include "broker/internet/relays.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "broker/internet/capture.h"
#include "broker/internet/services.h"
#include "internet/relay/protocol.h"
#include "world/internet/keys.h"
#include "world/internet/upstream.h"

#define RELAYS_AT_ONCE 64 /* for each service */
#define BLOCK_BYTES (64 * KIB)
#define PEEK_BYTES (8 * KIB)
#define RETRY_MS 10
/* A client that is silent for this long may be waiting for the service to speak. */
#define SILENCE_MS 25
/* For the rest of a first line. */
#define FIRST_LINE_MS 250
/* Of silence, once one direction has ended. */
#define HALF_OPEN_MS 30000
/* For the rest of what a client sends, once the service takes no more. */
#define LINGER_MS 1000

struct relay {
	struct relay *next;
	struct service *service;
	relays_http_fn *on_http; /* NULL once it is known not to be HTTP */
	struct capture capture;

	int client, input, output; /* the last two are the service's, and -1 until it is reached */
	struct watch *client_watch, *input_watch, *output_watch;
	uint64_t command;
	struct buffer inward, outward;
	bool is_reached, client_ended, service_ended, is_over;
	int64_t opened_ms, spoke_ms, moved_ms, deaf_ms;
};

static void on_ready(void *context, short revents);

static void close_end(int *fd, struct watch **watch)
{
	watch_cancel(MOVE(*watch, NULL));
	drop_fd(&(int){ MOVE(*fd, -1) });
}

static void relay_free(struct relay *relay)
{
	struct internet *internet = relay->capture.internet;
	struct relay **link = &internet->relays;

	while (*link != relay)
		link = &(*link)->next;
	*link = relay->next;
	internet->connection_count--;
	close_end(&relay->client, &relay->client_watch);
	close_end(&relay->input, &relay->input_watch);
	close_end(&relay->output, &relay->output_watch);
	buffer_free(&relay->inward);
	buffer_free(&relay->outward);
	free(relay);
}

static void on_command_end(void *context, struct jail_result *result)
{
	struct service *service = context;

	backend_check_ending(&service->backend, result);
	service->relays--;
}

/* Does nothing while the service has no room. If it cannot be reached, it seems to have closed. */
static void reach_service(struct relay *relay)
{
	struct service *service = relay->service;
	struct loop *loop = relay->capture.internet->episode->runtime.loop;
	int input[2] = { -1, -1 }, output[2] = { -1, -1 };
	struct error ignored;

	if (relay->is_reached || service->relays == RELAYS_AT_ONCE)
		return;

	bool has_pipes = pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0;
	OWNED(fd) int their_input = input[0], their_output = output[1];
	const struct jail_command command = {
		.argv = (const char *const[]){ RELAY_PATH, RELAY_STREAM, service->port, NULL },
		/* It prints no errors, and a second copy of its output would hide the end. */
		.pipes = (const int[]){ their_input, their_output, their_input },
		.no_survivors = true,
		.context = service,
	};

	relay->is_reached = true;
	relay->input = input[1];
	relay->output = output[0];
	(void)fcntl(relay->input, F_SETFL, O_NONBLOCK);
	(void)fcntl(relay->output, F_SETFL, O_NONBLOCK);
	relay->input_watch = loop_watch(loop, relay->input, 0, on_ready, relay);
	relay->output_watch = loop_watch(loop, relay->output, 0, on_ready, relay);
	if (has_pipes &&
	    jail_spawn(service->backend.jail, &command, on_command_end, &relay->command, &ignored))
		service->relays++;
}

/* Like read, but with 0 for a failure too, so that -1 is "not now". */
static ssize_t read_into(struct buffer *buffer, int fd)
{
	ssize_t got = read(fd, buffer_reserve(buffer, BLOCK_BYTES), BLOCK_BYTES);

	buffer_commit(buffer, got > 0 ? (size_t)got : 0);
	return got >= 0 || errno == EAGAIN || errno == EINTR ? got : 0;
}

/* What can no longer be written is dropped, and the relay then ends soon. */
static void write_from(struct relay *relay, struct buffer *buffer, int fd)
{
	ssize_t wrote = write(fd, buffer->data, buffer->length);

	if (wrote < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	buffer_consume(buffer, wrote < 0 ? buffer->length : (size_t)wrote);
	relay->moved_ms = clock_now_ms();
	if (wrote < 0 && !relay->deaf_ms)
		relay->deaf_ms = relay->moved_ms;
}

static void carry_inward(struct relay *relay)
{
	struct buffer *inward = &relay->inward;

	if (!inward->length && !relay->client_ended) {
		ssize_t got = read_into(inward, relay->client);

		if (got > 0)
			capture_sent(&relay->capture, inward->data, inward->length);
		if (got == 0) {
			relay->client_ended = true;
			relay->moved_ms = clock_now_ms();
			close_end(&relay->input, &relay->input_watch);
		}
	}
	if (episode_has_ended(relay->capture.internet->episode))
		buffer_truncate(inward, 0);
	if (inward->length)
		write_from(relay, inward, relay->input);
}

static void carry_outward(struct relay *relay)
{
	struct buffer *outward = &relay->outward;

	if (!outward->length && !relay->service_ended) {
		ssize_t got = read_into(outward, relay->output);

		if (got > 0)
			capture_received(&relay->capture, outward->data, outward->length);
		if (got == 0) {
			relay->service_ended = true;
			relay->moved_ms = clock_now_ms();
			(void)shutdown(relay->client, SHUT_WR);
		}
	}
	if (outward->length)
		write_from(relay, outward, relay->client);
}

static void await(struct relay *relay, short client, short input, short output, int64_t deadline_ms)
{
	watch_set_events(relay->client_watch, client);
	watch_set_deadline(relay->client_watch, deadline_ms);
	if (relay->input_watch)
		watch_set_events(relay->input_watch, input);
	if (relay->output_watch)
		watch_set_events(relay->output_watch, output);
}

/* The search turns the loop, from which this relay must not be served meanwhile. */
static void record(struct relay *relay)
{
	await(relay, 0, 0, 0, CLOCK_NEVER);
	if (capture_record(&relay->capture, !relay->is_over, false) && relay->is_over)
		relay_free(relay);
	else
		await(relay, 0, 0, 0, clock_now_ms() + RETRY_MS);
}

static int64_t last_moment_ms(const struct relay *relay)
{
	if (relay->deaf_ms)
		return relay->deaf_ms + LINGER_MS;
	return relay->client_ended || relay->service_ended ? relay->moved_ms + HALF_OPEN_MS
							   : CLOCK_NEVER;
}

static void carry(struct relay *relay)
{
	carry_inward(relay);
	carry_outward(relay);

	bool has_inward = relay->inward.length, has_outward = relay->outward.length;
	bool reads_client = !has_inward && !relay->client_ended;

	relay->is_over = relay->client_ended && relay->service_ended;
	if (!relay->is_over && clock_now_ms() >= last_moment_ms(relay)) {
		jail_cancel(relay->service->backend.jail, relay->command);
		relay->is_over = true;
	}
	if (relay->is_over)
		record(relay);
	else
		await(relay, (short)((reads_client ? POLLIN : 0) | (has_outward ? POLLOUT : 0)),
		      has_inward ? POLLOUT : 0, has_outward || relay->service_ended ? 0 : POLLIN,
		      last_moment_ms(relay));
}

/* Returns whether the connection is now known not to be HTTP. If it is HTTP, the relay is freed. */
static bool sniff(struct relay *relay)
{
	char start[PEEK_BYTES];
	ssize_t size = recv(relay->client, start, sizeof(start), MSG_PEEK);
	int64_t now_ms = clock_now_ms();

	if (size < 0 && errno == EAGAIN) {
		if (now_ms >= relay->opened_ms + SILENCE_MS)
			reach_service(relay);
		if (poll(&(struct pollfd){ relay->output, POLLIN }, 1, 0) == 1)
			return true;
		await(relay, POLLIN, 0, POLLIN,
		      relay->is_reached ? CLOCK_NEVER : now_ms + RETRY_MS);
		return false;
	}
	if (size <= 0)
		return true;
	relay->spoke_ms = relay->spoke_ms ?: now_ms;

	enum upstream_guess guess =
		upstream_guess(start, (size_t)size,
			       size == sizeof(start) || now_ms >= relay->spoke_ms + FIRST_LINE_MS);

	if (guess == UPSTREAM_HTTP &&
	    relay->on_http(relay->capture.internet, relay->client, relay->capture.to))
		relay_free(relay);
	else if (guess != UPSTREAM_OTHER)
		await(relay, 0, 0, 0, now_ms + RETRY_MS);
	return guess == UPSTREAM_OTHER;
}

static void on_ready(void *context, short revents)
{
	struct relay *relay = context;

	(void)revents;
	if (relay->on_http && !sniff(relay))
		return;
	relay->on_http = NULL;
	reach_service(relay);
	if (!relay->is_reached)
		await(relay, 0, 0, 0, clock_now_ms() + RETRY_MS);
	else if (relay->is_over || capture_is_due(&relay->capture))
		record(relay);
	else
		carry(relay);
}

bool relays_take(struct internet *internet, int *client, struct destination to,
		 relays_http_fn *on_http)
{
	struct episode *episode = internet->episode;
	struct service *service =
		services_find(internet, internet_find_host(episode->plan->internet, to.host));

	if (!service || string_is(service->protocol, "http") || to.port == HTTP_PORT ||
	    to.port == HTTPS_PORT)
		return false;

	struct relay *relay = memory_new(1, sizeof(*relay));

	*relay = (struct relay){
		.next = internet->relays,
		.service = service,
		.on_http = service->protocol ? NULL : on_http,
		.capture = { internet, to, service->name, episode->runtime.setting_up },
		.client = MOVE(*client, -1),
		.input = -1,
		.output = -1,
		.opened_ms = clock_now_ms(),
	};
	relay->client_watch = loop_watch(episode->runtime.loop, relay->client, 0, on_ready, relay);
	watch_set_deadline(relay->client_watch, 0);
	internet->relays = relay;
	internet->connection_count++;
	return true;
}

void relays_close(struct internet *internet)
{
	/* As in `record`. */
	for (struct relay *relay = internet->relays; relay; relay = relay->next)
		await(relay, 0, 0, 0, CLOCK_NEVER);
	while (internet->relays) {
		(void)capture_record(&internet->relays->capture, false, true);
		relay_free(internet->relays);
	}
}
