#include "broker/workload/harness/link.h"

#include <limits.h>

#define READ_BYTES (64 * KIB)
#define QUEUE_MAX 256
#define BACKLOG_BYTES (16 * MIB) /* of queued lines and bodies, and of what is unsent */
#define PATIENCE_MS 10000

struct link {
	struct link_handler handler;
	struct watch *input, *output;
	struct harness_reader reader;
	struct harness_message *queue;
	size_t queued, queued_bytes;
	struct buffer unsent;
	size_t sent; /* of `unsent` */
	bool closed;
};

/* Standard input and output are shared with other processes, so they are left blocking. */
static bool await(int fd, short events, int timeout_ms)
{
	return poll(&(struct pollfd){ fd, events }, 1, timeout_ms) > 0;
}

bool link_read_start(struct harness_message **start, struct error *err)
{
	struct harness_reader reader = { 0 };
	bool ok = true;
	char byte;

	for (*start = NULL; ok && !*start && read(STDIN_FILENO, &byte, 1) == 1;)
		ok = harness_read(&reader, &(const char *){ &byte }, &(size_t){ 1 }, start, err);
	harness_reader_free(&reader);
	if (ok && (!*start || (*start)->op != OP_START))
		return error_set(err, ERR_BAD_MESSAGE,
				 "a harness begins with a line such as "
				 "{\"op\": \"start\", \"protocol\": %d}",
				 HARNESS_PROTOCOL);
	return ok;
}

static void rewatch(struct link *link)
{
	bool is_full = link->queued >= QUEUE_MAX || link->queued_bytes >= BACKLOG_BYTES;

	watch_set_events(link->input, link->closed || is_full ? 0 : POLLIN);
	watch_set_events(link->output, link->unsent.length ? POLLOUT : 0);
}

void link_stop_reading(struct link *link)
{
	link->closed = true;
	rewatch(link);
}

static void close_with(struct link *link, const struct error *fault)
{
	if (!MOVE(link->closed, true))
		link->handler.on_closed(link->handler.context, fault);
}

static void enqueue(struct link *link, struct harness_message *message)
{
	struct harness_message **last = &link->queue;

	while (*last)
		last = &(*last)->next;
	*last = message;
	link->queued++;
	link->queued_bytes += message->bytes;
}

static void receive(void *context, short revents)
{
	struct link *link = context;
	char block[READ_BYTES];
	struct error fault;

	(void)revents;
	if (link->closed || !await(STDIN_FILENO, POLLIN, 0))
		return;

	ssize_t got = read(STDIN_FILENO, block, sizeof(block));
	const char *bytes = block;

	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
		close_with(link, NULL);
	for (size_t left = got < 0 ? 0 : (size_t)got; left && !link->closed;) {
		OWNED(harness_message) struct harness_message *message = NULL;

		if (!harness_read(&link->reader, &bytes, &left, &message, &fault))
			close_with(link, &fault);
		else if (message && link->handler.on_message(link->handler.context, message))
			enqueue(link, MOVE(message, NULL));
	}
	rewatch(link);
}

/* Returns false if the harness can no longer be written to. What was unsent is then dropped. */
static bool flush(struct link *link, int patience_ms)
{
	bool ok = true;

	while (ok && link->sent < link->unsent.length &&
	       await(STDOUT_FILENO, POLLOUT, patience_ms)) {
		size_t left = link->unsent.length - link->sent;
		ssize_t wrote = write(STDOUT_FILENO, link->unsent.data + link->sent,
				      left < PIPE_BUF ? left : PIPE_BUF);

		ok = wrote >= 0 || errno == EAGAIN || errno == EINTR;
		link->sent += wrote < 0 ? 0 : (size_t)wrote;
	}
	if (!ok || link->sent == link->unsent.length) {
		buffer_free(&link->unsent);
		link->sent = 0;
	}
	return ok;
}

static void on_writable(void *context, short revents)
{
	struct link *link = context;
	struct error fault;

	(void)revents;
	if (!flush(link, 0)) {
		error_fill(&fault, ERR_HARNESS_FAILED, "the harness no longer reads");
		close_with(link, &fault);
	}
	rewatch(link);
}

struct link *link_open(struct loop *loop, struct link_handler handler)
{
	struct link *link = memory_new(1, sizeof(*link));

	link->handler = handler;
	link->input = loop_watch(loop, STDIN_FILENO, POLLIN, receive, link);
	link->output = loop_watch(loop, STDOUT_FILENO, 0, on_writable, link);
	return link;
}

void link_close(struct link *link)
{
	if (!link)
		return;
	(void)flush(link, PATIENCE_MS);
	while (link->queue)
		harness_message_free(MOVE(link->queue, link->queue->next));
	watch_cancel(link->input);
	watch_cancel(link->output);
	harness_reader_free(&link->reader);
	buffer_free(&link->unsent);
	free(link);
}

struct harness_message *link_queue(const struct link *link)
{
	return link->queue;
}

struct harness_message *link_take(struct link *link)
{
	struct harness_message *message = link->queue;

	if (!message || link->unsent.length >= BACKLOG_BYTES)
		return NULL;
	link->queue = MOVE(message->next, NULL);
	link->queued--;
	link->queued_bytes -= message->bytes;
	rewatch(link);
	return message;
}

void link_send(struct link *link, json_t *members, const struct buffer *body)
{
	if (body)
		json_set_integer(members, "size", (int64_t)body->length);
	json_add_compact(&link->unsent, members);
	json_decref(members);
	buffer_add_char(&link->unsent, '\n');
	if (body)
		buffer_add(&link->unsent, buffer_text(body), body->length);
	rewatch(link);
}
