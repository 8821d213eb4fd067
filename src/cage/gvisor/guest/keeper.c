/*
 * The keeper does in the guest what the warden does for a native jail: it watches the limits and
 * kills a command's processes. The clock, and a ceiling for memory, stay with the warden outside.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cage/gvisor/guest/guest.h"

#define KIB 1024ULL
#define FASTEST_GROWTH_PER_MS (4 * KIB * KIB)
#define SHORTEST_PATROL_MS 10
#define LONGEST_PATROL_MS 200
#define MAX_SWEEP_PASSES 2000
#define MAX_FREEING_PASSES 250
#define MAX_NAME_LINE 22 /* the first of `status`, whose text the process chose */
#define MAX_PIDS 65536	 /* in gVisor */

struct keeper {
	const struct guest *guest;
	int counter;
	bool at_process_limit;
	bool layer_was_full;
};

static void tell(enum wire_kind kind, uint32_t mark, uint32_t value)
{
	struct wire_note note = { .kind = kind, .mark = mark, .value = value };

	(void)send(GUEST_KEEPER_FD, &note, sizeof(note), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The workload's processes at one instant. The text lasts until the next call. */
static char *list_processes(void)
{
	static char *kept;
	const size_t size = MAX_PIDS * sizeof("65536");
	char *text = map_once(&kept, size);

	(void)read_text(AT_FDCWD, STAGE_CGROUP "/cgroup.procs", text, size);
	return text;
}

static pid_t next_process(char **rest)
{
	return (pid_t)strtol(*rest, rest, 10);
}

static bool is_listed(pid_t wanted)
{
	char *rest = list_processes();

	for (pid_t pid; (pid = next_process(&rest)) > 0;)
		if (pid == wanted)
			return true;
	return false;
}

/* EVERY_MARK if it has gone, or has broken its mark. */
static uint32_t mark_of(pid_t pid)
{
	struct rlimit limit, seal;

	if (syscall(SYS_prlimit64, pid, RLIMIT_RSS, NULL, &limit) < 0 ||
	    syscall(SYS_prlimit64, pid, RLIMIT_MEMLOCK, NULL, &seal) < 0 ||
	    limit.rlim_max + seal.rlim_max != 2 * GUEST_MARK_BASE)
		return EVERY_MARK;
	return (uint32_t)(limit.rlim_max - GUEST_MARK_BASE);
}

/*
 * A pass is clean only if each process of its list was seen to be another command's: one that has
 * gone may have left a child.
 */
static void sweep(uint32_t mark)
{
	bool clean = false;

	for (int pass = 0; !clean && pass < MAX_SWEEP_PASSES; pass++) {
		char *rest = list_processes();

		clean = true;
		for (pid_t pid; (pid = next_process(&rest)) > 0;) {
			uint32_t borne = mark_of(pid);

			if (mark != EVERY_MARK && borne != mark && borne != EVERY_MARK)
				continue;
			(void)kill(pid, SIGKILL);
			clean = false;
		}
		if (!clean)
			(void)usleep(250);
	}
}

static uint64_t bytes_used_in(const char *path, bool *is_full)
{
	struct statvfs room;

	if (statvfs(path, &room) < 0)
		return 0;
	*is_full = room.f_bavail == 0;
	return (room.f_blocks - room.f_bfree) * room.f_frsize;
}

/* gVisor counts the files of a tmpfs as anonymous memory, and the layers have their own limit. */
static uint64_t memory_used(const struct keeper *keeper)
{
	char text[2048];
	bool ignored;

	(void)read_text(AT_FDCWD, "/proc/meminfo", text, sizeof(text));

	uint64_t bytes = number_after(text, "\nAnonPages:") * KIB;
	uint64_t layers = 0;

	if (keeper->guest->setup.has_root)
		layers = bytes_used_in(STAGE_LAYER, &ignored) + bytes_used_in(STAGE_BASE, &ignored);
	if (layers > number_after(text, "\nShmem:") * KIB) /* room can be taken and left empty */
		layers = number_after(text, "\nShmem:") * KIB;
	return bytes > layers ? bytes - layers : 0;
}

/* From `statm`, which holds no text that the process chose. */
static uint64_t resident_pages(pid_t pid)
{
	char path[32], figures[128];

	(void)snprintf(path, sizeof(path), "/proc/%d/statm", pid);
	(void)read_text(AT_FDCWD, path, figures, sizeof(figures));
	return number_after(figures, " ");
}

static void kill_largest(const struct keeper *keeper, uint64_t used)
{
	char *rest = list_processes();
	uint64_t most = 0;
	pid_t largest = 0;

	for (pid_t pid; (pid = next_process(&rest)) > 0;) {
		uint64_t pages = resident_pages(pid);

		if (pages >= most) {
			most = pages;
			largest = pid;
		}
	}
	if (largest == 0)
		return;
	tell(NOTE_LIMIT, mark_of(largest), LIMIT_MEMORY);
	(void)kill(largest, SIGKILL);

	/* Its memory must be free before the next look, or another would die for it. */
	for (int pass = 0; pass < MAX_SWEEP_PASSES && is_listed(largest); pass++)
		(void)usleep(1000);

	/* gVisor frees it later still. If the sum grows meanwhile, another is the cause. */
	uint64_t at_death = memory_used(keeper), half = most * (uint64_t)getpagesize() / 2;

	for (int pass = 0; pass < MAX_FREEING_PASSES; pass++) {
		uint64_t now = memory_used(keeper);

		if (now + half <= used || now <= keeper->guest->setup.memory_bytes ||
		    now > at_death + half)
			break;
		(void)usleep(1000);
	}
}

/*
 * RLIMIT_NPROC counts each user apart, and root can be many. So once they are too many by more than
 * the commands themselves can explain, the processes with the highest ids die.
 */
static void kill_surplus(uint64_t limit)
{
	char *rest = list_processes();
	char path[32], figures[1024];
	uint64_t tasks = 0;

	for (pid_t pid; (pid = next_process(&rest)) > 0;) {
		(void)snprintf(path, sizeof(path), "/proc/%d/status", pid);
		(void)read_text(AT_FDCWD, path, figures, sizeof(figures));
		tasks +=
			number_after(strlen(figures) > MAX_NAME_LINE ? figures + MAX_NAME_LINE : "",
				     "\nThreads:")
				?: 1;
		if (tasks > limit)
			(void)kill(pid, SIGKILL);
	}
}

/* `ended` is 1 if a command's first process has just ended, since it held one place. */
static void check_counts(struct keeper *keeper, uint32_t mark, uint64_t ended)
{
	uint64_t tasks = commands_count(keeper->counter);
	bool at_limit = tasks > 0 && tasks + ended >= keeper->guest->setup.processes;
	bool is_full = false;

	if (at_limit && !keeper->at_process_limit)
		tell(NOTE_LIMIT, mark, LIMIT_PROCESSES);
	keeper->at_process_limit = at_limit;
	if (tasks > keeper->guest->setup.processes + WIRE_MAX_COMMANDS)
		kill_surplus(keeper->guest->setup.processes);
	if (keeper->guest->setup.has_root)
		(void)bytes_used_in(STAGE_LAYER, &is_full);
	if (is_full && !keeper->layer_was_full)
		tell(NOTE_LIMIT, mark, LIMIT_SYSTEM);
	keeper->layer_was_full = is_full;
}

/* Returns when to come back: before the fastest process could use up the room that is left. */
static uint64_t patrol(struct keeper *keeper)
{
	uint64_t limit = keeper->guest->setup.memory_bytes;
	uint64_t used = memory_used(keeper);
	uint64_t wait_ms = SHORTEST_PATROL_MS;

	commands_free_server();
	check_counts(keeper, 0, 0);
	if (used > limit)
		kill_largest(keeper, used);
	else
		wait_ms += (limit - used) / FASTEST_GROWTH_PER_MS;
	return now_ms() + (wait_ms < LONGEST_PATROL_MS ? wait_ms : LONGEST_PATROL_MS);
}

/* Inside the workload's root, where /proc is empty, no link leads anywhere else. */
static bool do_errand(enum wire_kind kind, const char *path, int file)
{
	if (kind == NOTE_PEEK_CHANGES)
		return changes_list(file);
	if (kind == NOTE_LIST_CHANGES) {
		sweep(EVERY_MARK); /* so that nothing changes behind the walk */
		return changes_list(file);
	}
	if (chroot(STAGE_ROOT) < 0 || chdir("/") < 0)
		return entries_fail(path);
	if (kind == NOTE_GET)
		return entries_gather(file, path);
	return (*path == '\0' || entries_clear(path)) && entries_apply(file);
}

/* In a process of its own, so that the patrol goes on. */
static void start_errand(enum wire_kind kind, const char *path, int file, int reply)
{
	struct guest_outcome outcome = { 0 };

	if (fork() != 0)
		return;
	if (!do_errand(kind, path, file)) {
		outcome.failed_errno = errno ?: EIO;
		(void)snprintf(outcome.path, sizeof(outcome.path), "%.250s", entries_failed_at);
	}
	outcome.filled_bytes = (uint64_t)lseek(file, 0, SEEK_CUR);
	(void)send(reply, &outcome, sizeof(outcome), MSG_NOSIGNAL);
	_exit(0);
}

/* Returns false once the broker has gone. */
static bool take_request(struct keeper *keeper)
{
	struct {
		struct wire_note note;
		char path[PATH_MAX];
	} request = { 0 };
	int fds[2];

	if (wire_receive(GUEST_KEEPER_FD, &request, sizeof(request) - 1, fds, COUNT_OF(fds)) <
	    (ssize_t)sizeof(request.note))
		return false;
	if (fds[0] >= 0) {
		start_errand(request.note.kind, request.path, fds[0], fds[1]);
		(void)close(fds[0]);
		(void)close(fds[1]);
		return true;
	}
	check_counts(keeper, request.note.mark, 1);
	if (request.note.kind == NOTE_SWEEP && request.note.mark != EVERY_MARK)
		sweep(request.note.mark);
	tell(NOTE_SWEPT, request.note.mark, 0);
	return true;
}

void keeper_serve(const struct guest *guest)
{
	struct keeper keeper = { guest, open(STAGE_CGROUP "/pids.current", O_RDONLY | O_CLOEXEC) };
	struct pollfd broker = { .fd = GUEST_KEEPER_FD, .events = POLLIN };
	uint64_t next_patrol_ms = now_ms() + 2ULL * SHORTEST_PATROL_MS;

	(void)signal(SIGCHLD, SIG_IGN);
	for (;;) {
		uint64_t now = now_ms();

		if (now >= next_patrol_ms)
			next_patrol_ms = patrol(&keeper);
		else if (poll(&broker, 1, (int)(next_patrol_ms - now)) > 0 &&
			 !take_request(&keeper))
			broker.fd = -1; /* ending the jail is the warden's job */
	}
}
