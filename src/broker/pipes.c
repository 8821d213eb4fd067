#include "broker/pipes.h"

#include <fcntl.h>

bool pipes_open(struct pipes *ours, struct pipes *theirs, struct error *err)
{
	*ours = *theirs = PIPES_NONE;
	for (size_t i = 0; i < COUNT_OF(ours->ends); i++) {
		bool we_write = i == STDIN_FILENO;
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) < 0)
			return error_set(err, ERR_IO, "cannot make a pipe: %m");
		ours->ends[i] = ends[we_write];
		theirs->ends[i] = ends[!we_write];
		if (we_write)
			(void)fcntl(ours->ends[i], F_SETPIPE_SZ, (int)PIPE_INPUT_BYTES);
		if (fcntl(ours->ends[i], F_SETFL, O_NONBLOCK) < 0)
			return error_set(err, ERR_IO, "cannot make a pipe: %m");
	}
	return true;
}

void drop_pipes(struct pipes *pipes)
{
	for (size_t i = 0; i < COUNT_OF(pipes->ends); i++)
		drop_fd(&pipes->ends[i]);
}

bool pipe_read_some(int fd, struct watch *watch, struct buffer *out)
{
	ssize_t got = read(fd, buffer_reserve(out, PIPE_READ_BYTES), PIPE_READ_BYTES);

	buffer_commit(out, got > 0 ? (size_t)got : 0);
	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
		watch_set_events(watch, 0);
	return got > 0;
}
