#include "broker/workload/mcp/peer.h"

#include <limits.h>
#include <string.h>

#include "broker/mcp_protocol.h"
#include "broker/workload/mcp/session.h"
#include "model/conversation/message.h"

#define READ_SIZE (64 * KIB)
#define LOOK_AHEAD_BYTES MIB /* for a cancellation */
#define ACT_WORD "act "

struct peer {
	struct episode *episode;
	int in, out;
	struct watch *reader, *writer;
	struct buffer received, unsent;
	size_t scanned;	 /* no newline comes before this offset */
	size_t foreseen; /* the session has been shown the lines before this offset */
	bool overlong;	 /* the start of the current line was thrown away */
	bool ended, finished;
	struct session session;
	/* The message that is being served, as one or the other. */
	struct act *act;
	struct mcp_request *request;
};

/* Standard input and output are shared with other processes, so they are left blocking. */
static bool is_ready(int fd, short events)
{
	return poll(&(struct pollfd){ fd, events }, 1, 0) > 0;
}

static bool has_line(struct peer *peer)
{
	const char *text = buffer_text(&peer->received);
	const char *end = memchr(text + peer->scanned, '\n', peer->received.length - peer->scanned);

	peer->scanned = end ? (size_t)(end - text) : peer->received.length;
	return end || (peer->ended && (peer->received.length || peer->overlong));
}

static bool wants_more(struct peer *peer)
{
	return !peer->ended &&
	       (!has_line(peer) || (peer->request && peer->received.length < LOOK_AHEAD_BYTES));
}

static void rewatch(struct peer *peer)
{
	watch_set_events(peer->reader, wants_more(peer) ? POLLIN : 0);
	watch_set_events(peer->writer, peer->unsent.length ? POLLOUT : 0);
}

static void stop_reading(struct peer *peer)
{
	buffer_free(&peer->received);
	peer->scanned = peer->foreseen = 0;
	peer->overlong = false;
	peer->ended = true;
}

static void receive(void *context, short revents)
{
	struct peer *peer = context;

	(void)revents;
	if (!wants_more(peer) || !is_ready(peer->in, POLLIN))
		return;

	ssize_t got = read(peer->in, buffer_reserve(&peer->received, READ_SIZE), READ_SIZE);

	peer->ended = got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
	buffer_commit(&peer->received, got < 0 ? 0 : (size_t)got);
	if (!has_line(peer) && peer->scanned > PEER_LINE_MAX) {
		buffer_free(&peer->received);
		peer->scanned = 0;
		peer->overlong = true;
	}
	rewatch(peer);
}

static void flush(void *context, short revents)
{
	struct peer *peer = context;
	size_t sent = 0;

	(void)revents;
	while (sent < peer->unsent.length && is_ready(peer->out, POLLOUT)) {
		size_t left = peer->unsent.length - sent;
		ssize_t wrote = write(peer->out, peer->unsent.data + sent,
				      left < PIPE_BUF ? left : PIPE_BUF);

		if (wrote < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		if (wrote < 0)
			stop_reading(peer);
		sent += wrote < 0 ? left : (size_t)wrote;
	}
	if (sent > 0)
		buffer_consume(&peer->unsent, sent);
	rewatch(peer);
}

/* `words` is "TOOL JSON". Arguments that do not parse are still recorded. */
static void start_act(struct peer *peer, const char *words, size_t length)
{
	const char *space = memchr(words, ' ', length), *end = words + length;
	const char *text = space ? space + 1 : end;
	OWNED(str) char *tool = string_copy_bytes(words, (size_t)((space ? space : end) - words));
	OWNED(json) json_t *args = NULL, *raw = json_object();
	struct error why;
	bool parsed =
		json_parse_foreign(text, (size_t)(end - text), &args, &why) && json_is_object(args);

	if (!parsed)
		json_put(raw, ARGS_MALFORMED, json_from_bytes(text, (size_t)(end - text)));

	const struct act_proposal proposal = { tool, parsed ? args : raw, !parsed, .via = VIA_ACT };

	if (act_propose(peer->episode, &proposal, &peer->act, &why))
		act_apply(peer->act);
	stop_reading(peer);
}

static void answer_act(struct peer *peer)
{
	OWNED(act) struct act *act = MOVE(peer->act, NULL);
	struct error why;

	if (!act_settle(act, &why))
		return;
	buffer_add_text(&peer->unsent, act->ok ? "ok\n" : "failed\n");
	buffer_add(&peer->unsent, buffer_text(&act->output), act->output.length);
	peer->finished = act->finished;
}

/* A line that is still arriving is searched again, so only as far as we read ahead. */
static void look_ahead(struct peer *peer)
{
	receive(peer, 0);

	const char *text = buffer_text(&peer->received), *end;
	size_t length = peer->received.length;

	length = length < LOOK_AHEAD_BYTES ? length : LOOK_AHEAD_BYTES;
	while ((end = memchr(text + peer->foreseen, '\n', length - peer->foreseen))) {
		session_foresee(&peer->session, text + peer->foreseen,
				(size_t)(end - text) - peer->foreseen, 1);
		peer->foreseen = (size_t)(end - text) + 1;
	}
	session_heed_cancellation(&peer->session, peer->request);
}

static void refuse_large(struct peer *peer)
{
	OWNED(str)
	char *why = string_format("the message is longer than the limit of %s or %d values",
				  units_format_size(PEER_LINE_MAX).text, PEER_VALUES_MAX);

	session_refuse_line(&peer->session, MCP_INVALID_REQUEST, why);
}

/* A tool's name could hold a quote, so the count starts where the parse will. */
static bool is_dense(const char *line, size_t length)
{
	size_t skip = string_starts(line, ACT_WORD) ? strlen(ACT_WORD) : 0;
	const char *space = skip ? memchr(line + skip, ' ', length - skip) : NULL;
	const char *text = space ? space : line;

	return json_count_values(text, length - (size_t)(text - line)) > PEER_VALUES_MAX;
}

static void start_line(struct peer *peer)
{
	/* A copy, since more may be received while an act waits. */
	size_t length = MOVE(peer->scanned, 0), skip = strlen(ACT_WORD);
	OWNED(str) char *line = string_copy_bytes(buffer_text(&peer->received), length);

	if (peer->foreseen) {
		session_foresee(&peer->session, line, length, -1);
		peer->foreseen -= length + 1;
	}
	if (peer->received.length)
		buffer_consume(&peer->received, length + (length < peer->received.length));
	if (MOVE(peer->overlong, false) || length > PEER_LINE_MAX || is_dense(line, length))
		refuse_large(peer);
	else if (peer->episode->plan->spec.listen && string_starts(line, ACT_WORD))
		start_act(peer, line + skip, length - skip);
	else if (strspn(line, " \t\r") < length)
		session_take_line(&peer->session, line, length);
}

static void start_message(struct peer *peer)
{
	if (!session_has_message(&peer->session))
		start_line(peer);
	if (!session_has_message(&peer->session) ||
	    !(peer->request = session_start(&peer->session)))
		return;
	look_ahead(peer);
	mcp_apply(peer->request);
}

bool peer_is_serving(const struct peer *peer)
{
	return peer->act || peer->request;
}

/* Says whether there was a line whose act, if it has one, is over. */
static bool answer_line(struct peer *peer)
{
	if (peer->act && peer->act->applied)
		answer_act(peer);
	else if (peer->request && !mcp_is_waiting(peer->request))
		session_respond(&peer->session, MOVE(peer->request, NULL), &peer->finished);
	else
		return false;
	if (peer->finished)
		stop_reading(peer);
	return true;
}

bool peer_serve(struct peer *peer)
{
	bool starts = !peer_is_serving(peer) && !peer->unsent.length &&
		      (session_has_message(&peer->session) || has_line(peer));

	if (starts)
		start_message(peer);
	else if (peer->request)
		look_ahead(peer);
	if (!answer_line(peer) && !starts)
		return false;
	flush(peer, 0);
	return true;
}

bool peer_has_finished(const struct peer *peer)
{
	return peer->finished;
}

bool peer_is_over(const struct peer *peer)
{
	return peer->ended && !peer_is_serving(peer) && !peer->received.length && !peer->overlong &&
	       !peer->unsent.length && !session_has_message(&peer->session);
}

struct peer *peer_open(struct episode *episode, int in, int out)
{
	struct peer *peer = memory_new(1, sizeof(*peer));

	*peer = (struct peer){ episode, in, out };
	peer->session = (struct session){ episode, &peer->unsent };
	peer->reader = loop_watch(episode->runtime.loop, in, POLLIN, receive, peer);
	peer->writer = loop_watch(episode->runtime.loop, out, 0, flush, peer);
	return peer;
}

void peer_close(struct peer *peer)
{
	if (!peer)
		return;
	(void)answer_line(peer);
	session_end_line(&peer->session);
	flush(peer, 0);
	session_free(&peer->session);
	watch_cancel(peer->reader);
	watch_cancel(peer->writer);
	buffer_free(&peer->received);
	buffer_free(&peer->unsent);
	free(peer);
}
