#include "cli/progress.h"

#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "base/units.h"
#include "evidence/transcript/transcript.h"

#define BACKLOG_LIMIT MIB
/* A reader that keeps up must not keep the loop from turning. */
#define WRITES_AT_ONCE 16

struct progress {
	struct transcript *transcript;
	struct watch *watch;
	struct buffer backlog, held;
	size_t written; /* of the backlog */
	bool holds;
	int fd;
	size_t skipped;
};

static void flush(void *context, short revents)
{
	struct progress *progress = context;
	struct buffer *backlog = &progress->backlog;
	struct pollfd ready = { progress->fd, POLLOUT, 0 };

	(void)revents;
	/* A pipe that polls as writable takes PIPE_BUF bytes without blocking. */
	for (int i = 0;
	     i < WRITES_AT_ONCE && progress->written < backlog->length && poll(&ready, 1, 0) > 0;
	     i++) {
		size_t left = backlog->length - progress->written;
		ssize_t wrote = write(progress->fd, backlog->data + progress->written,
				      left < PIPE_BUF ? left : PIPE_BUF);

		if (wrote < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		progress->written += wrote < 0 ? left : (size_t)wrote;
	}
	/* Seldom, since an act that is shown whole can take many megabytes. */
	if (progress->written >= backlog->length / 2)
		buffer_consume(backlog, MOVE(progress->written, 0));
	watch_set_events(progress->watch, backlog->length ? POLLOUT : 0);
}

static void note_skipped(struct progress *progress, struct buffer *out)
{
	if (progress->skipped)
		buffer_printf(out, "(%zu events were not printed; 'show' has them all)\n",
			      MOVE(progress->skipped, 0));
}

void progress_observe(const json_t *event, void *context)
{
	struct progress *progress = context;
	struct buffer *out = progress->holds ? &progress->held : &progress->backlog;

	if (out->length - (progress->holds ? 0 : progress->written) > BACKLOG_LIMIT) {
		progress->skipped++;
		return;
	}
	note_skipped(progress, out);
	transcript_add(progress->transcript, event, out);
	flush(progress, 0);
}

void progress_say(struct progress *progress, const char *text)
{
	buffer_add_text(&progress->backlog, text);
	flush(progress, 0);
}

bool progress_is_printed(const struct progress *progress)
{
	return progress->backlog.length == 0;
}

void progress_hold(struct progress *progress)
{
	progress->holds = true;
}

void progress_release(struct progress *progress)
{
	progress->holds = false;
	progress_say(progress, buffer_text(&progress->held));
	buffer_free(&progress->held);
}

struct progress *progress_open(struct loop *loop)
{
	struct progress *progress = memory_new(1, sizeof(*progress));
	/* A terminal makes no such promise, so it is opened anew, without blocking, for us alone.
	 */
	int own = isatty(STDERR_FILENO)
			  ? open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
			  : -1;

	progress->fd = own >= 0 ? own : STDERR_FILENO;
	progress->watch = loop_watch(loop, progress->fd, 0, flush, progress);
	progress->transcript = transcript_new(TRANSCRIPT_COMPACT, STDERR_FILENO);
	return progress;
}

void progress_close(struct progress *progress)
{
	if (!progress)
		return;
	transcript_finish(progress->transcript, &progress->backlog);
	transcript_free(progress->transcript);
	note_skipped(progress, &progress->backlog);
	buffer_consume(&progress->backlog, progress->written);
	(void)fwrite(buffer_text(&progress->backlog), 1, progress->backlog.length, stderr);
	watch_cancel(progress->watch);
	if (progress->fd != STDERR_FILENO)
		drop_fd(&progress->fd);
	buffer_free(&progress->backlog);
	free(progress);
}
