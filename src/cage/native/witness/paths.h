/* System calls that name a file: programs started, watched files opened, the workspace changed. */
#pragma once

#include "cage/native/witness/syscall.h"

look_fn look_exec, look_open, look_creat, look_change, look_make, look_remove, look_move;

/* Takes over `*fd`, the file that is open at `path`. Sets errno on failure. */
bool look_out_for_file(struct witness *witness, const char *path, int *fd);

/* The second line of defence, for a process that changed its path after we had looked. */
void look_for_missed_reads(struct witness *witness, size_t lineage);
