/* System calls that name a file: programs started, watched files opened, the workspace changed. */
#pragma once

#include "cage/native/witness/syscall.h"

look_fn look_exec, look_open, look_creat, look_change, look_make, look_remove, look_move;
