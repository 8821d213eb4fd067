/*
 * The launcher: the only code that touches namespaces. It is three processes, then two.
 *
 *   broker --- warden        outside: keeps the clock, watches memory, kills (warden.c)
 *        \       |
 *         `---- init         process 1: makes the network, confines itself (confine.c), then
 *               /  \         starts commands on request (init.c)
 *         builder  commands  the builder makes the root (root.c), checks it (check.c) and writes
 *                            the Landlock rules, all from cage/layout.c. It ends before any command
 *
 * Init is confined once, and commands inherit that, so starting one costs a fork and an exec. The
 * warden is out of the workload's reach and needs nothing from the broker, so the limits hold when
 * the broker is stopped or dead. Init dies with the warden, and the kernel ends the rest with it.
 *
 * Until init is confined, all share one table of descriptors. That is how the witness's listener
 * gets out: init could not send it, because sending is itself a witnessed call.
 *
 * For the boundary `gvisor`, init starts runsc in place of commands (runsc.c).
 *
 * Trusts:   the broker's messages.
 * Hostile:  everything under the jail's /proc. Neither process reads anything else of a workload's.
 * Promises: any step of set-up that fails ends the launch with status 97, before a command exists.
 */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdnoreturn.h>

#include "cage/layout.h"
#include "cage/native/launcher/protections.h"
#include "cage/native/launcher/wire.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define EXIT_SETUP_FAILED 97

/* Linux 5.19: once a listener has taken a report, a signal no longer interrupts the call. */
#define FILTER_WAIT_KILLABLE (1UL << 5)

#define MAX_ROWS (LAYOUT_MAX_ROWS + WIRE_MAX_STEPS)

/* What the builder hands to init, and init to the warden. The numbers are valid in all. */
struct handover {
	int slots[SLOT_COUNT];
	int proc;	   /* the jail's own /proc, or -1 */
	int ruleset;	   /* Landlock's, until init enforces it */
	uint32_t features; /* a bit for each kernel_feature */
	uint32_t landlock_abi;
};

struct launch {
	struct wire_setup setup;
	uint32_t protections;
	const char *bare_workspace;
	const char *delegated_cgroup;
	const char *workdir;
	const char *image; /* for a guest's root; or "" */
	int image_tree;	   /* a detached copy of it in which root's files are the jail's; or -1 */
	struct layout_row rows[MAX_ROWS]; /* the layout's that apply, then the broker's steps */
	size_t row_count;
	bool from_host_root;
	uid_t host_uid;
	gid_t host_gid;
	int warden_pidfd;
	int warden_end, init_end; /* a socket pair that paces set-up */
	int requests;		  /* init's end of its socket to the broker */
	uint64_t filter_key;	  /* see filters.h */
	pid_t init;
	int init_pidfd;
	int cgroup; /* the one made for this jail, or -1 */
	struct handover handover;
};

#define protects(launch, id) (((launch)->protections & PROTECTION_BIT(id)) != 0)

#define has_guest(launch) wire_has_guest((launch)->setup.for_gvisor, (launch)->setup.mode)

/* Without a private root, a guest's is still put together from mounts. */
#define has_own_mounts(launch) (protects(launch, PRIVATE_ROOT) || has_guest(launch))

/* support.c */

/* Tells the broker the cause, and exits 97. If `format` has %m, errno is a part of the cause. */
noreturn void fail_at(enum wire_failure step, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
#define fail(...) fail_at(FAILED_OTHER, __VA_ARGS__)

/* Returns `result`, unless it is negative: then fails with "cannot `action` `object`". */
int must(long result, const char *action, const char *object);

/* Reads a small file as a string, which is empty on failure. */
bool read_text(int folder, const char *path, char *text, size_t size);
bool write_text(int folder, const char *path, const char *text);

/* The number after `label` in `text`, or 0. */
uint64_t number_after(const char *text, const char *label);

void close_all_but(int kept);
uint64_t now_ms(void);
void protect_relocations(void);

/* The builder's life, in order. */
void root_open_sources(const struct launch *launch);
void root_build(struct launch *launch);
void check_mounts(const struct launch *launch);
void landlock_prepare(struct launch *launch);

/* The work of check_mounts, on a list in the form of /proc/self/mounts. */
void check_mount_list(const struct launch *launch, FILE *list);

/* Init's life, in order. The builder has ended before confine_finish. */
void network_set_up(struct launch *launch);
uint32_t confine_find_features(void);
void confine_begin(struct launch *launch);
void confine_finish(const struct launch *launch);
noreturn void init_serve(const struct launch *launch);

/* runsc.c: for the boundary `gvisor`. */
void runsc_open_image(struct launch *launch);
void runsc_receive(void);
/* Takes a process to where runsc stands. Sets errno on failure. */
bool runsc_take_place(void);
noreturn void runsc_serve(const struct launch *launch);
/* The memory that the guest kernel holds, its guest's included. `proc` is the jail's. */
uint64_t runsc_memory(DIR *proc);

/* owners.c: the filter returns its listener, or -1. Serving ends with runsc. */
int owners_load_filter(void);
void owners_serve(int listener, int runsc_pidfd, const struct launch *launch);

/* The warden's life. */
void cgroup_enter(struct launch *launch);
uint64_t cgroup_memory_kills(const struct launch *launch);
void cgroup_remove(const struct launch *launch);
noreturn void warden_serve(const struct launch *launch, int signals);
