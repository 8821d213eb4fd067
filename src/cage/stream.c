#include "cage/stream.h"

#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/units.h"

#define CHUNK_BYTES (64 * KIB)
#define MAX_SPARE_STREAMS 256

struct stream {
	struct stream *next; /* newest first */
	struct jail *jail;
	struct sink *sink; /* NULL once the command is done */
	struct watch *watch;
	int fd;
	int number;
};

static void stream_close(struct stream *stream)
{
	struct stream **link = &stream->jail->streams;

	while (*link != stream)
		link = &(*link)->next;
	*link = stream->next;
	watch_cancel(stream->watch);
	drop_fd(&stream->fd);
	free(stream);
}

static void deliver(const struct sink *sink, int number, const char *bytes, size_t size)
{
	if (sink->on_output) {
		sink->on_output(sink->context, number, bytes, size);
		return;
	}

	struct buffer *kept = number == 1 ? &sink->result->output : &sink->result->errors;
	size_t room = sink->max_bytes - kept->length;
	size_t taken = size < room ? size : room;

	buffer_add(kept, bytes, taken);
	sink->result->omitted_bytes += size - taken;
}

/* Delivery comes last, because a callback may end the jail and free the stream. */
static void on_readable(void *context, short revents)
{
	struct stream *stream = context;
	char chunk[CHUNK_BYTES];
	ssize_t size = read(stream->fd, chunk, sizeof(chunk));

	(void)revents;
	if (size == 0)
		stream_close(stream);
	else if (size > 0 && stream->sink)
		deliver(stream->sink, stream->number, chunk, (size_t)size);
}

int stream_open(struct jail *jail, struct sink *sink, int number)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	(void)fcntl(ends[0], F_SETFL, O_NONBLOCK);

	struct stream *stream = memory_new(1, sizeof(*stream));

	*stream = (struct stream){ jail->streams, jail, sink, NULL, ends[0], number };
	stream->watch = loop_watch(jail->loop, ends[0], POLLIN, on_readable, stream);
	jail->streams = stream;
	return ends[1];
}

/* One read of what is there now: a background job could keep a loop going for ever. */
static void release(struct stream *stream)
{
	const struct sink *sink = MOVE(stream->sink, NULL);
	int waiting = 0;

	if (ioctl(stream->fd, FIONREAD, &waiting) < 0 || waiting <= 0)
		return;

	OWNED(str) char *bytes = memory_new((size_t)waiting, 1);
	ssize_t size = read(stream->fd, bytes, (size_t)waiting);

	if (size > 0)
		deliver(sink, stream->number, bytes, (size_t)size);
}

void streams_release(struct jail *jail, const struct sink *sink)
{
	for (struct stream *stream = jail->streams; stream;) {
		if (stream->sink == sink) {
			release(stream);
			stream = jail->streams;
		} else {
			stream = stream->next;
		}
	}
	streams_close_spare(jail, jail_is_alive(jail) ? MAX_SPARE_STREAMS : 0);
}

void streams_close_spare(struct jail *jail, size_t kept)
{
	size_t seen = 0;

	for (struct stream *stream = jail->streams, *next; stream; stream = next) {
		next = stream->next;
		if (!stream->sink && ++seen > kept)
			stream_close(stream);
	}
}
