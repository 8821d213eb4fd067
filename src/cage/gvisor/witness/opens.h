/*
 * Files that are opened: watched ones, and those of the workspace.
 *
 * A trace point gives the path as the process wrote it, and by the time that we follow it in the
 * outer jail it may lead elsewhere. So we look again at the close, for which the kernel gives the
 * true path. Where a watched file's names have changed, its access time decides.
 * It also tells of a read that both looks missed. Where it cannot, an open counts as lost.
 */
#pragma once

#include "cage/gvisor/witness/state.h"

/* The first is the call's bare number, which shows that there was an open if its text is lost. */
point_fn see_open_call, see_open, see_close;

/* A call that sets some file's times, and so may have wiped out the trace of a read. */
point_fn see_times_call;

/* A command is about to start. */
void opens_look_afresh(struct tracer *tracer);

/* A program's file is read too. */
void opens_note_program(struct tracer *tracer, const struct caller *caller, const char *path);

/* The process's descriptors may have been closed without a word. */
void opens_forget(struct tracer *tracer, int process);

/* Reports the suspects whose file has been read. */
void opens_settle(struct tracer *tracer);

void opens_free(struct tracer *tracer);
