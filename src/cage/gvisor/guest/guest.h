/*
 * The guest's first program. It is four processes, and for an errand a fifth.
 *
 *   keeper      process 1: builds the workload's root (mounts.c), then keeps its limits and kills
 *     |         its processes (keeper.c), and runs errands (entries.c, changes.c)
 *     +- carrier  copies connections to and from the broker (carrier.c)
 *   server      starts commands (commands.c, launcher/serve.c)
 *    /   \
 *  reaper  commands
 *
 * Commands live in a user, a mount and a PID namespace of the guest kernel's. They see no process
 * of ours but the reaper, which is their process 1 and holds nothing. gVisor does not shield a
 * process 1 from signals, so the reaper stays outside their user namespace, under an id that they
 * do not have.
 *
 * Their root is a chroot, because the kernel then refuses them user namespaces. In one of those,
 * root could shed the mount at /cage and then rename the folder under it. Root can leave a chroot,
 * but gets no further than STAGE, which belongs to our id and lets nobody through.
 *
 * Trusts:   the broker's messages, and the guest kernel.
 * Hostile:  the workload's processes and files, and the image.
 * Promises: a step of set-up that fails is told to the broker, before a command exists.
 */
#pragma once

#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cage/gvisor/guest/protocol.h"
#include "cage/native/launcher/launcher.h"

#define STAGE_BASE STAGE "/base"   /* with root: what the broker and we put over the image */
#define STAGE_START STAGE "/start" /* the two together: the system as it started */
#define STAGE_LAYER STAGE "/layer" /* and what has been written over that */
#define STAGE_CGROUP STAGE "/cgroups/workload"

#define MAX_GROUPS 64

struct guest {
	struct guest_setup setup;
	const char *workdir;
	const char *user; /* of a command that names none */
	char **mounts;	  /* each is an enum guest_mount, then a path */
	int start_entries;
};

struct user {
	uid_t uid;
	gid_t gid;
	gid_t groups[MAX_GROUPS];
	size_t group_count;
	char home[PATH_MAX];
};

/*
 * In place of a large static buffer. After a fork, gVisor copies up to 2 MiB of static data at the
 * first write to any of it, and every command would pay for that.
 */
static inline char *map_once(char **kept, size_t size)
{
	if (!*kept)
		*kept = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			     0);
	if (*kept == MAP_FAILED)
		_exit(EXIT_SETUP_FAILED);
	return *kept;
}

/* users.c: reads NAME|UID[:GROUP] by the current root's /etc. False for an unknown name. */
bool user_find(const char *text, struct user *user);

/* mounts.c */
void mounts_build(const struct guest *guest);
void mount_or_fail(const char *source, const char *path, const char *type, unsigned long flags,
		   const char *options);

/* commands.c: returns once commands can start. */
void commands_start(const struct guest *guest);
/* For the keeper's patrol: kills a command that a workload has stalled before its exec. */
void commands_free_server(void);
/* How many threads the workload has. `file` is its cgroup's pids.current. */
uint64_t commands_count(int file);

/* keeper.c */
noreturn void keeper_serve(const struct guest *guest);

/*
 * entries.c and changes.c. Paths are absolute, under the current root. Those that return false have
 * set errno and `entries_failed_at`.
 */
extern char entries_failed_at[PATH_MAX];
bool entries_fail(const char *path);
bool entries_make_folders(const char *path);
bool entries_apply(int file);
bool entries_clear(const char *path);
bool entries_copy(const char *from, const char *to);
bool entries_gather(int file, const char *path);
bool entries_write(int file, struct guest_entry entry, const char *path);
struct guest_entry entries_describe(const struct stat *status);

/* Calls `visit` with `path`, which has room for PATH_MAX, extended by each name in that folder. */
typedef bool visit_fn(char *path, int depth, void *context);
bool entries_each(char *path, int depth, visit_fn *visit, void *context);

bool changes_list(int file);
