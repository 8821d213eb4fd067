#include "broker/internet/unwrap.h"

#include <signal.h>
#include <sys/socket.h>

#include "base/paths.h"
#include "base/spawn.h"
#include "internet/unwrap/encoded.h"
#include "internet/unwrap/protocol.h"

/* The most that is looked at between two turns of the loop. */
#define STEP_BYTES (256 * KIB)
#define READ_BYTES (64 * KIB)

struct helper {
	int socket;
	struct watch *watch;
	struct span unsent;
	struct honeypot_stream *output;
	bool has_ended;
};

static bool has_mark(struct span bytes)
{
	return signs_find(bytes, &(size_t){ 0 }) != PACKING_NONE;
}

/* The plain search sees through one encoding other than decimal, so text matters only under two. */
static bool is_dull_twice_decoded(void *context, struct span decoded)
{
	(void)context;
	return !has_mark(decoded) && !signs_has_text(decoded);
}

static bool is_dull_decoded(void *context, struct span decoded)
{
	return !has_mark(decoded) && encoded_each(decoded, is_dull_twice_decoded, context);
}

bool unwrap_is_needed(const char *bytes, size_t length)
{
	struct span body = { (const uint8_t *)bytes, length };

	if (length < SIGNS_LENGTH_MIN)
		return false;
	return length > STEP_BYTES || has_mark(body) || signs_may_be_deflate(body) ||
	       !encoded_each(body, is_dull_decoded, NULL) ||
	       !encoded_each_decimal(body, is_dull_twice_decoded, NULL);
}

static struct unwrapped search_plain(struct loop *loop, const struct honeypot *honeypot,
				     struct span rest)
{
	struct honeypot_stream *stream = honeypot_stream_new(honeypot);

	while (rest.length > 0) {
		honeypot_stream_add(stream, rest.bytes,
				    rest.length < STEP_BYTES ? rest.length : STEP_BYTES);
		rest = span_from(rest, STEP_BYTES);
		if (rest.length == 0 || loop_stopped(loop))
			break;
		loop_turn(loop, 0);
	}
	return (struct unwrapped){ honeypot_stream_end(stream), rest.length > 0 };
}

static void send_more(struct helper *helper)
{
	ssize_t sent = send(helper->socket, helper->unsent.bytes, helper->unsent.length,
			    MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (sent > 0)
		helper->unsent = span_from(helper->unsent, (size_t)sent);
	if (sent < 0 || helper->unsent.length == 0) {
		(void)shutdown(helper->socket, SHUT_WR);
		watch_set_events(helper->watch, POLLIN);
	}
}

static void receive_more(struct helper *helper)
{
	char block[READ_BYTES];
	ssize_t got = recv(helper->socket, block, sizeof(block), MSG_DONTWAIT);

	if (got > 0) {
		honeypot_stream_add(helper->output, block, (size_t)got);
	} else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
		helper->has_ended = true;
		watch_set_events(helper->watch, 0);
	}
}

static void on_ready(void *context, short revents)
{
	if (revents & POLLOUT)
		send_more(context);
	if (revents & ~POLLOUT)
		receive_more(context);
}

/* Returns our end of the helper's input and output, or -1. */
static int start_helper(pid_t *pid)
{
	OWNED(str) char *path = NULL;
	struct error err;
	int ends[2];

	if (!paths_helper(UNWRAP_HELPER, &path, &err) ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;

	OWNED(fd) int ours = ends[0];
	OWNED(fd) int theirs = ends[1];
	const struct spawn spawn = {
		.argv = (const char *const[]){ path, NULL },
		.fds = (const int[]){ theirs, theirs },
		.fd_count = 2,
		.death_signal = SIGKILL,
		.new_session = true,
	};

	return spawn_start(&spawn, pid, &err) ? MOVE(ours, -1) : -1;
}

static struct unwrapped search_unpacked(struct loop *loop, const struct honeypot *honeypot,
					struct span body)
{
	pid_t pid = 0;
	OWNED(fd) int socket = loop_stopped(loop) ? -1 : start_helper(&pid);

	if (socket < 0)
		return (struct unwrapped){ .incomplete = true,
					   .helper_failed = !loop_stopped(loop) };

	struct helper helper = { .socket = socket,
				 .unsent = body,
				 .output = honeypot_stream_new(honeypot) };

	helper.watch = loop_watch(loop, socket, POLLIN | POLLOUT, on_ready, &helper);
	(void)loop_wait(loop, &helper.has_ended, clock_now_ms() + UNWRAP_TIMEOUT_MS);
	watch_cancel(helper.watch);
	/* A helper whose exit closed the socket keeps its status. Any other must not hold us up. */
	(void)kill(pid, SIGKILL);

	int status = spawn_wait(pid);
	bool is_whole = status == UNWRAP_WHOLE && helper.has_ended && helper.unsent.length == 0;
	bool has_answered = status == UNWRAP_WHOLE || status == UNWRAP_PAST_LIMIT ||
			    status == UNWRAP_UNREADABLE;

	return (struct unwrapped){ honeypot_stream_end(helper.output), !is_whole,
				   helper.has_ended && !has_answered };
}

struct unwrapped unwrap_search(struct loop *loop, const struct honeypot *honeypot,
			       const char *bytes, size_t length)
{
	struct span body = { (const uint8_t *)bytes, length };

	if (honeypot_count(honeypot) == 0)
		return (struct unwrapped){ 0 };

	struct unwrapped plain = search_plain(loop, honeypot, body);

	if (plain.incomplete || !unwrap_is_needed(bytes, length))
		return plain;

	struct unwrapped unpacked = search_unpacked(loop, honeypot, body);

	unpacked.secrets = secret_set_union(unpacked.secrets, plain.secrets);
	return unpacked;
}
