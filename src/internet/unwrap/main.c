/*
 * agent-cage-unwrap: unpacks the body of one request. See protocol.h.
 *
 * Runs in:  a process of its own, which gives up files, sockets and programs before it reads.
 * Hostile:  standard input.
 */
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/confine.h"
#include "base/file.h"
#include "internet/unwrap/unpacker.h"

#define BLOCK_SIZE (64 * KIB)

static const struct unwrap_limits limits = {
	.output_bytes = UNWRAP_OUTPUT_MAX,
	.held_bytes = UNWRAP_HELD_MAX,
	.work_bytes = UNWRAP_WORK_MAX,
	.members = UNWRAP_MEMBERS_MAX,
	.depth = UNWRAP_DEPTH_MAX,
};

static enum unwrap_status read_body(struct buffer *body)
{
	while (body->length <= UNWRAP_INPUT_MAX) {
		ssize_t got = read(STDIN_FILENO, buffer_reserve(body, BLOCK_SIZE), BLOCK_SIZE);

		if (got <= 0)
			return got == 0 ? UNWRAP_WHOLE : UNWRAP_FAILED;
		buffer_commit(body, (size_t)got);
	}
	return UNWRAP_PAST_LIMIT;
}

static bool flush(struct buffer *waiting)
{
	bool written = file_write_all(STDOUT_FILENO, buffer_text(waiting), waiting->length);

	buffer_truncate(waiting, 0);
	return written;
}

static bool write_output(void *context, struct span bytes)
{
	struct buffer *waiting = context;

	if (waiting->length + bytes.length > BLOCK_SIZE)
		return flush(waiting) && file_write_all(STDOUT_FILENO, bytes.bytes, bytes.length);
	buffer_add(waiting, bytes.bytes, bytes.length);
	return true;
}

static void limit_memory(void)
{
#ifndef __SANITIZE_ADDRESS__
	const struct rlimit limit = { UNWRAP_MEMORY_MAX, UNWRAP_MEMORY_MAX };

	/* This fails only if the limit is lower already. */
	(void)setrlimit(RLIMIT_DATA, &limit);
#endif
}

static enum unwrap_status unwrap(void)
{
	OWNED(buffer) struct buffer body = { 0 };
	OWNED(buffer) struct buffer waiting = { 0 };
	struct error err;

	limit_memory();
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || !confine_self(&err))
		return UNWRAP_FAILED;

	enum unwrap_status status = read_body(&body);

	if (status != UNWRAP_WHOLE)
		return status;
	status = unpacker_run(span_of(&body), limits, write_output, &waiting);
	return flush(&waiting) ? status : UNWRAP_FAILED;
}

int main(void)
{
	/* What runs at exit, such as a sanitizer's search for leaks, needs calls that are denied.
	 */
	_exit((int)unwrap());
}
