/* The three standard streams of a program that we talk to while it runs in a jail. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/loop.h"
#include "base/units.h"

#define PIPE_READ_BYTES (64 * KIB)
#define PIPE_INPUT_BYTES (256 * KIB)

/* In the order that `jail_command.pipes` takes. */
struct pipes {
	int ends[3];
};

#define PIPES_NONE ((struct pipes){ { -1, -1, -1 } })

/* Our ends do not block, and the program's do. Close both even if it fails. */
MUST_CHECK bool pipes_open(struct pipes *ours, struct pipes *theirs, struct error *err);
void drop_pipes(struct pipes *pipes);

/* Appends what has come, and says whether anything has. At the end, `watch` gets no more events. */
bool pipe_read_some(int fd, struct watch *watch, struct buffer *out);
