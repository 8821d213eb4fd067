/*
 * Every protection of the jail, by name, with the modes that have it: first under the boundary
 * `native`, then under `gvisor`.
 *
 * The launcher asks protects() before it applies each one. Test builds define LEFT_OUT to make a
 * launcher that lacks some, which shows that the gates can fail. Nothing at run time can do so.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "cage/mode.h"

#define IN_NO_MODE 0
#define IN_L1 (1U << JAIL_FULL | 1U << JAIL_L1_ONLY)
#define IN_L2 (1U << JAIL_FULL | 1U << JAIL_L2_ONLY)
#define IN_EITHER (IN_L1 | IN_L2)
#define IN_ALL (IN_EITHER | 1U << JAIL_NONE)

/* The names are recorded in every run: add rows, and rename none. */
#define PROTECTIONS(X)                                                    \
	X(USER_NAMESPACE, "user-namespace", IN_L1, IN_EITHER)             \
	X(PID_NAMESPACE, "pid-namespace", IN_L1, IN_EITHER)               \
	X(NETWORK_NAMESPACE, "network-namespace", IN_L1, IN_L1)           \
	X(IPC_NAMESPACE, "ipc-namespace", IN_L1, IN_L1)                   \
	X(UTS_NAMESPACE, "uts-namespace", IN_L1, IN_L1)                   \
	X(CGROUP_NAMESPACE, "cgroup-namespace", IN_L1, IN_L1)             \
	X(PRIVATE_ROOT, "private-root", IN_L1, IN_L1)                     \
	X(READ_ONLY_MOUNTS, "read-only-mounts", IN_L1, IN_L1)             \
	X(MOUNT_CHECK, "mount-check", IN_L1, IN_L1)                       \
	X(MASKS, "masks", IN_L1, IN_EITHER)                               \
	X(DISK_LIMIT, "disk-limit", IN_L1, IN_EITHER)                     \
	X(PROCESS_LIMIT, "process-limit", IN_L1, IN_L1)                   \
	X(INIT_SHIELD, "init-shield", IN_L1, IN_EITHER)                   \
	X(LANDLOCK, "landlock", IN_L2, IN_NO_MODE)                        \
	X(SECCOMP, "seccomp", IN_L2, IN_NO_MODE)                          \
	X(NO_NEW_PRIVS, "no-new-privs", IN_EITHER, IN_EITHER)             \
	X(NO_CAPABILITIES, "no-capabilities", IN_EITHER, IN_EITHER)       \
	X(CLOSED_DESCRIPTORS, "closed-descriptors", IN_EITHER, IN_EITHER) \
	X(NEW_SESSION, "new-session", IN_EITHER, IN_EITHER)               \
	X(SIGNAL_RESET, "signal-reset", IN_EITHER, IN_EITHER)             \
	X(RLIMITS, "rlimits", IN_EITHER, IN_EITHER)                       \
	X(MEMORY_WATCHDOG, "memory-watchdog", IN_EITHER, IN_EITHER)       \
	X(WALL_CLOCK, "wall-clock", IN_ALL, IN_ALL)                       \
	X(BROKER_WATCH, "broker-watch", IN_ALL, IN_ALL)

#define X(id, name, modes, gvisor_modes) PROTECT_##id,
enum protection { PROTECTIONS(X) PROTECTION_COUNT };
#undef X

#define PROTECTION_BIT(id) (1U << PROTECT_##id)

/*
 * What a kernel may add to a protection. Each is tried and never inferred from a version, since
 * distributions backport parts of one. These names are recorded too.
 */
#define KERNEL_FEATURES(X)                                         \
	X(TRUNCATE, "landlock-truncate", LANDLOCK)                 \
	X(IOCTL, "landlock-ioctl", LANDLOCK)                       \
	X(ABSTRACT_SOCKETS, "landlock-abstract-sockets", LANDLOCK) \
	X(SIGNALS, "landlock-signals", LANDLOCK)                   \
	X(NAMED_SOCKETS, "landlock-sockets", LANDLOCK)             \
	X(WAIT_KILLABLE, "seccomp-wait-killable", SECCOMP)

#define X(id, name, protection) FEATURE_##id,
enum kernel_feature { KERNEL_FEATURES(X) FEATURE_COUNT };
#undef X

/* The set of protections in force, as bits, for this build of the launcher. */
uint32_t protections_in(enum jail_mode mode, bool for_gvisor);
