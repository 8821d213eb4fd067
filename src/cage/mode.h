/* The jail's modes and constants, which the launcher and the broker's handle share. */
#pragma once

/* L1 is namespaces and mounts, L2 is seccomp and Landlock. Only the gates' probes go without. */
enum jail_mode { JAIL_FULL, JAIL_L1_ONLY, JAIL_L2_ONLY, JAIL_NONE };

#define JAIL_MODE_COUNT 4

#define JAIL_SEARCH_PATH "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin:/cage/bin"
#define JAIL_HOME "/home/agent"
#define JAIL_HOSTNAME "cage"
#define JAIL_RESOLVER "127.0.0.53"
#define JAIL_USER_ID 1000
#define JAIL_ID_FOR_ROOT 65534 /* on the host, when root starts the jail */
