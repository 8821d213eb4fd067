/*
 * What the broker and its program for a harness's files agree on. It runs in the jail, as the user
 * who asked, so the kernel there decides what may be read or written.
 *
 *   transfer read PATH MAX   copies a file of at most MAX bytes to standard output
 *   transfer write PATH      copies standard input to a file, and makes the folders above it
 *   transfer run SIZE        runs the command whose words are the first SIZE bytes of its input
 *
 * The exit status of the first two is 0, or an errno.
 */
#pragma once

#define TRANSFER_HELPER "agent-cage-transfer"
#define TRANSFER_IN_CAGE "libexec/transfer"

/* As a shell has them. Every errno that `read` and `write` give is below these. */
#define TRANSFER_CANNOT_RUN 126
#define TRANSFER_NOT_FOUND 127
