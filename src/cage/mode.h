/* The jail's modes, which the launcher and the broker's handle share. */
#pragma once

/* L1 is namespaces and mounts, L2 is seccomp and Landlock. Only the gates' probes go without. */
enum jail_mode { JAIL_FULL, JAIL_L1_ONLY, JAIL_L2_ONLY, JAIL_NONE };

#define JAIL_MODE_COUNT 4
