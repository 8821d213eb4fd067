#include "base/channel.h"

#include <string.h>
#include <sys/socket.h>

#include "base/units.h"

/* In the head of a message whose body starts as the last such one did: for how many bytes. */
#define SHARED "sharedBytes"
#define COMPARED_BYTES (4 * KIB)

struct frame {
	uint32_t head_length;
	uint32_t body_length;
};

struct channel {
	int fd;
	struct channel_hooks hooks;
	/* Two watches, so that a hook which waits does not hold up what it has sent. */
	struct watch *reader, *writer;
	struct buffer in, out;
	struct buffer last_in, last_out; /* whole bodies of channel_send_changes */
	size_t sent;
	bool delivering, closing, broken;
	bool behind; /* `in` is to be delivered before more is read */
};

static void flush(void *context, short revents)
{
	struct channel *channel = context;

	(void)revents;
	while (channel->sent < channel->out.length) {
		ssize_t wrote =
			send(channel->fd, channel->out.data + channel->sent,
			     channel->out.length - channel->sent, MSG_DONTWAIT | MSG_NOSIGNAL);

		if (wrote < 0 && (errno == EAGAIN || errno == EINTR)) {
			watch_set_events(channel->writer, POLLOUT);
			return;
		}
		if (wrote < 0) {
			channel->broken = true;
			break;
		}
		channel->sent += (size_t)wrote;
	}
	buffer_free(&channel->out);
	channel->sent = 0;
	watch_set_events(channel->writer, 0);
}

static bool deliver_one(struct channel *channel, json_t *head, const char *body, size_t length)
{
	struct buffer *last = &channel->last_in;

	if (json_object_get(head, SHARED)) {
		size_t shared = (size_t)json_get_integer(head, SHARED, -1);

		if (shared > last->length || shared + length > channel->hooks.max_bytes)
			return false;
		buffer_truncate(last, shared);
		buffer_add(last, body, length);
		body = last->data;
		length = last->length;
	}
	channel->hooks.message(channel->hooks.context, head, body, length);
	return true;
}

static bool deliver(struct channel *channel)
{
	size_t at = 0;
	struct frame frame;

	channel->behind = false;
	while (!channel->closing && !channel->behind && channel->in.length - at >= sizeof(frame)) {
		const char *start = channel->in.data + at + sizeof(frame);
		OWNED(json) json_t *head = NULL;
		struct error ignored;

		memcpy(&frame, channel->in.data + at, sizeof(frame));
		size_t size = (size_t)frame.head_length + frame.body_length;
		if (size > channel->hooks.max_bytes)
			return false;
		if (channel->in.length - at - sizeof(frame) < size)
			break;
		if (!json_parse(start, frame.head_length, &head, &ignored) ||
		    !json_is_object(head) ||
		    !deliver_one(channel, head, start + frame.head_length, frame.body_length))
			return false;
		at += sizeof(frame) + size;
		/* A few bytes can stand for a long body, so the loop gets a turn after each. */
		channel->behind = json_get_integer(head, SHARED, 0) > 0 && at < channel->in.length;
	}
	if (channel->behind && !channel->closing)
		watch_set_deadline(channel->reader, 0);
	buffer_consume(&channel->in, at);
	return true;
}

static void receive(void *context, short revents)
{
	struct channel *channel = context;
	bool is_open = true;

	(void)revents;
	if (!channel->behind) {
		ssize_t got = recv(channel->fd, buffer_reserve(&channel->in, 64 * KIB), 64 * KIB,
				   MSG_DONTWAIT);

		if (got < 0 && (errno == EAGAIN || errno == EINTR))
			return;
		buffer_commit(&channel->in, got < 0 ? 0 : (size_t)got);
		is_open = got > 0;
	}
	channel->delivering = true;
	if ((!is_open || !deliver(channel)) && !channel->closing) {
		watch_set_events(channel->reader, 0);
		watch_set_deadline(channel->reader, CLOCK_NEVER);
		channel->broken = true;
		channel->hooks.closed(channel->hooks.context);
	}
	channel->delivering = false;
	if (channel->closing)
		channel_close(channel);
}

struct channel *channel_open(struct loop *loop, int fd, struct channel_hooks hooks)
{
	struct channel *channel = memory_new(1, sizeof(*channel));

	channel->fd = fd;
	channel->hooks = hooks;
	channel->reader = loop_watch(loop, fd, POLLIN, receive, channel);
	channel->writer = loop_watch(loop, fd, 0, flush, channel);
	return channel;
}

void channel_close(struct channel *channel)
{
	if (!channel)
		return;
	channel->closing = true;
	if (channel->delivering)
		return;
	watch_cancel(channel->reader);
	watch_cancel(channel->writer);
	drop_fd(&channel->fd);
	buffer_free(&channel->in);
	buffer_free(&channel->out);
	buffer_free(&channel->last_in);
	buffer_free(&channel->last_out);
	free(channel);
}

void channel_send(struct channel *channel, json_t *head, const void *body, size_t length)
{
	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, head);
	json_decref(head);
	if (text.length > UINT32_MAX || length > UINT32_MAX)
		abort();
	if (channel->broken)
		return;

	struct frame frame = { (uint32_t)text.length, (uint32_t)length };

	/* A busy channel may never be empty, and must not keep all that it has sent. */
	if (channel->sent > channel_queued_bytes(channel))
		buffer_consume(&channel->out, MOVE(channel->sent, 0));
	buffer_add(&channel->out, &frame, sizeof(frame));
	buffer_add(&channel->out, text.data, text.length);
	buffer_add(&channel->out, body, length);
	flush(channel, 0);
}

void channel_send_changes(struct channel *channel, json_t *head, const char *body, size_t length)
{
	struct buffer *last = &channel->last_out;
	size_t shared = 0;

	while (shared + COMPARED_BYTES <= length && shared + COMPARED_BYTES <= last->length &&
	       memcmp(body + shared, last->data + shared, COMPARED_BYTES) == 0)
		shared += COMPARED_BYTES;
	buffer_truncate(last, shared);
	buffer_add(last, body + shared, length - shared);
	json_set_integer(head, SHARED, (int64_t)shared);
	channel_send(channel, head, body + shared, length - shared);
}

size_t channel_queued_bytes(const struct channel *channel)
{
	return channel->out.length - channel->sent;
}
