/*
 * The warden, outside the jail: the wall clock, the memory watchdog, and all killing.
 *
 * It signals only init, its own child, and processes that it has opened under /proc and found to be
 * the jail's. It never signals a group or "everyone", so a jail that lacks its PID namespace (a
 * gate's weak mode) cannot turn it on the host.
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cage/native/launcher/launcher.h"

#define KIB 1024ULL
#define FASTEST_GROWTH_PER_MS (4 * KIB * KIB)
#define SHORTEST_PATROL_MS 5
#define LONGEST_PATROL_MS 200
#define RESERVED_STEPS 8 /* of the memory limit */
#define MAX_SWEEP_PASSES 2000
#define MAX_ANCESTORS 4096
#define STATUS_BYTES (64 * KIB) /* the list of groups comes first, and may be long */
#define LONGEST_BORROWING_MS 2000
#define MOST_BORROWING_FAULTS 128
#define FAULTS_FIELD 10
#define START_TIME_FIELD 22

struct warden {
	const struct launch *launch;
	DIR *proc;
	bool shares_pids; /* with the host, so /proc lists strangers too */
	bool at_process_limit;
	uint64_t cgroup_kills;
	uint64_t reserved_step; /* as last told */
	uint64_t next_reserved_ms;
	uint64_t next_patrol_ms;
};

struct census {
	uint64_t tasks;
	uint64_t bytes;
	uint64_t largest_bytes;
	uint64_t most_reserved_bytes;
	int largest; /* an open /proc/PID, or -1 */
};

static bool descends_from_us(const struct warden *warden, int process)
{
	char text[4096];
	char path[32];

	(void)read_text(process, "status", text, sizeof(text));
	for (int depth = 0; depth < MAX_ANCESTORS; depth++) {
		pid_t parent = (pid_t)number_after(text, "\nPPid:");

		if (parent == getpid())
			return true;
		(void)snprintf(path, sizeof(path), "%d/status", parent);
		if (parent <= 1 || !read_text(dirfd(warden->proc), path, text, sizeof(text)))
			break;
	}
	return false;
}

/* Opens /proc/PID of the workload's next process. At the end, rewinds and returns -1. */
static int next_process(const struct warden *warden)
{
	long init = warden->shares_pids ? warden->launch->init : 1;

	for (const struct dirent *entry; (entry = readdir(warden->proc));) {
		long pid = strtol(entry->d_name, NULL, 10);

		if (pid <= 0 || pid == init)
			continue;

		int process = openat(dirfd(warden->proc), entry->d_name, O_RDONLY | O_CLOEXEC);

		if (process >= 0 && (!warden->shares_pids || descends_from_us(warden, process)))
			return process;
		if (process >= 0)
			(void)close(process);
	}
	rewinddir(warden->proc);
	return -1;
}

static uint32_t mark_of(int process)
{
	static const char label[] = "Max file locks";
	char limits[2048];
	char *hard = NULL;

	(void)read_text(process, "limits", limits, sizeof(limits));

	const char *row = strstr(limits, label);

	if (!row)
		return 0;
	(void)strtoull(row + strlen(label), &hard, 10);
	return (uint32_t)strtoull(hard, NULL, 10);
}

static void kill_process(int process)
{
	(void)syscall(SYS_pidfd_send_signal, process, SIGKILL, NULL, 0);
}

/* Passes again until none is left, since a process may fork just ahead of its signal. */
static void sweep(const struct warden *warden, uint32_t mark)
{
	bool found = true;

	for (int pass = 0; found && pass < MAX_SWEEP_PASSES; pass++) {
		found = false;
		for (int process; (process = next_process(warden)) >= 0; (void)close(process)) {
			if (mark != EVERY_MARK && mark_of(process) != mark)
				continue;
			kill_process(process);
			found = true;
		}
		if (found)
			(void)usleep(250);
		while (mark == EVERY_MARK && waitpid(-1, NULL, WNOHANG | __WALL) > 0)
			continue;
	}
}

static void tell(enum wire_kind kind, uint32_t mark, uint32_t value)
{
	struct wire_note note = { .kind = kind, .mark = mark, .value = value };

	/* Never waits: a stopped broker must not stop the clock. */
	(void)send(WIRE_BROKER_FD, &note, sizeof(note), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* A process whose first thread has ended shows its memory only under its other threads. */
static int open_live_thread(int process)
{
	int tasks = openat(process, "task", O_RDONLY | O_CLOEXEC);
	DIR *threads = tasks < 0 ? NULL : fdopendir(tasks);
	char last[32] = "";

	if (!threads)
		return -1;
	for (const struct dirent *entry; (entry = readdir(threads));)
		(void)snprintf(last, sizeof(last), "%.20s", entry->d_name);

	int thread = openat(tasks, last, O_RDONLY | O_CLOEXEC);

	(void)closedir(threads);
	return thread;
}

/* Whether the process is young and has touched few pages, so that it cannot have copied many. */
static bool is_newborn(int process)
{
	uint64_t values[START_TIME_FIELD + 1] = { 0 };
	char stat[1024];

	(void)read_text(process, "stat", stat, sizeof(stat));

	const char *field = strrchr(stat, ')'); /* ends the second, a name that the process chose */

	for (int number = 3; field && number <= START_TIME_FIELD; number++)
		if ((field = strchr(field + 1, ' ')))
			values[number] = strtoull(field, NULL, 10);

	uint64_t born_ms = values[START_TIME_FIELD] * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);

	return values[FAULTS_FIELD] < MOST_BORROWING_FAULTS &&
	       born_ms + LONGEST_BORROWING_MS > now_ms();
}

/*
 * Between vfork and exec a child lives in its parent's memory, and /proc shows all of it under
 * both. Such a child has its parent's very figures, unless a thread changed them as we read.
 */
static bool borrows_memory(int process)
{
	static const char *const labels[] = { "\nVmSize:", "\nRssAnon:", "\nRssFile:", "\nVmPTE:" };
	static char own[STATUS_BYTES];
	static char parents[STATUS_BYTES];
	char path[48];

	if (!is_newborn(process))
		return false;
	for (int attempt = 0; attempt < 4; attempt++) {
		size_t same = 0;

		(void)read_text(process, "status", own, sizeof(own));
		(void)snprintf(path, sizeof(path), "../%d/status",
			       (int)number_after(own, "\nPPid:"));
		(void)read_text(process, path, parents, sizeof(parents));
		for (size_t i = 0; i < COUNT_OF(labels); i++)
			same += number_after(own, labels[i]) == number_after(parents, labels[i]);
		if (same == COUNT_OF(labels))
			return number_after(own, labels[0]) > 0;
	}
	return false;
}

/* The quick figure counts a page once for each process that shares it. The exact one is slow. */
static uint64_t memory_of(int task, const char *status, bool exact)
{
	char rollup[2048];
	uint64_t kib = number_after(status, "\nVmPTE:");

	if (exact && read_text(task, "smaps_rollup", rollup, sizeof(rollup)))
		kib += number_after(rollup, "\nPss_Anon:") + number_after(rollup, "\nPss_Shmem:") +
		       number_after(rollup, "\nSwapPss:");
	else if (!exact || errno != ESRCH) /* or it has ended since `status` was read */
		kib += number_after(status, "\nRssAnon:") + number_after(status, "\nRssShmem:") +
		       number_after(status, "\nVmSwap:");
	return kib * KIB;
}

static void count_process(struct census *census, int process, bool exact)
{
	static char status[STATUS_BYTES];
	int thread = -1;

	if (exact && borrows_memory(process))
		return;
	(void)read_text(process, "status", status, sizeof(status));

	uint64_t threads = number_after(status, "\nThreads:");

	if (threads > 1 && !strstr(status, "\nRssAnon:")) {
		thread = open_live_thread(process);
		(void)read_text(thread, "status", status, sizeof(status));
	}

	uint64_t bytes = memory_of(thread >= 0 ? thread : process, status, exact);
	uint64_t reserved_bytes = number_after(status, "\nVmData:") * KIB;

	(void)close(thread);
	if (reserved_bytes > census->most_reserved_bytes)
		census->most_reserved_bytes = reserved_bytes;
	census->tasks += threads;
	census->bytes += bytes;
	if (bytes > census->largest_bytes) {
		(void)close(census->largest);
		census->largest = dup(process);
		census->largest_bytes = bytes;
	}
}

static struct census take_census(const struct warden *warden, bool exact)
{
	struct census census = { .largest = -1 };

	for (int process; (process = next_process(warden)) >= 0; (void)close(process))
		count_process(&census, process, exact);
	return census;
}

static void tell_cgroup_kills(struct warden *warden)
{
	uint64_t kills = cgroup_memory_kills(warden->launch);

	if (kills > warden->cgroup_kills)
		tell(NOTE_LIMIT, 0, LIMIT_MEMORY);
	warden->cgroup_kills = kills;
}

/* Kills the largest process if the jail is over its limit. Returns the room that is left. */
static uint64_t enforce_memory(struct warden *warden, const struct census *quick)
{
	uint64_t limit = warden->launch->setup.memory_bytes;

	tell_cgroup_kills(warden);
	if (quick->bytes <= limit)
		return limit - quick->bytes;

	struct census exact = take_census(warden, true);

	if (exact.bytes > limit) {
		tell(NOTE_LIMIT, mark_of(exact.largest), LIMIT_MEMORY);
		kill_process(exact.largest);
	}
	(void)close(exact.largest);
	return exact.bytes > limit ? 0 : limit - exact.bytes;
}

/*
 * An allocation past RLIMIT_DATA fails unseen, so this is the broker's only sign of one. It is told
 * seldom, so that it crowds out no other note.
 */
static void tell_reserved(struct warden *warden, uint64_t bytes)
{
	uint64_t step = bytes * RESERVED_STEPS / (warden->launch->setup.memory_bytes + 1);

	if (bytes == 0 || step == warden->reserved_step || now_ms() < warden->next_reserved_ms)
		return;
	warden->reserved_step = step;
	warden->next_reserved_ms = now_ms() + LONGEST_PATROL_MS;
	tell(NOTE_RESERVED, 0, (uint32_t)(bytes / KIB / KIB));
}

/*
 * The guest keeps the workload's limits itself. Ours are a ceiling for the guest kernel with all
 * that it holds, and there is no process that it could spare. Returns the room that is left.
 */
static uint64_t enforce_ceiling(struct warden *warden)
{
	uint64_t limit = warden->launch->setup.memory_bytes;

	if (!protects(warden->launch, MEMORY_WATCHDOG))
		return UINT64_MAX;

	uint64_t bytes = runsc_memory(warden->proc);

	if (bytes <= limit && cgroup_memory_kills(warden->launch) == 0)
		return limit - bytes;
	tell(NOTE_LIMIT, 0, LIMIT_MEMORY);
	(void)kill(warden->launch->init, SIGKILL);
	return 0;
}

/* Returns the room that is left for memory. */
static uint64_t check_limits(struct warden *warden)
{
	const struct launch *launch = warden->launch;
	struct census census = take_census(warden, false);
	bool at_limit = protects(launch, PROCESS_LIMIT) && census.tasks >= launch->setup.processes;
	uint64_t room = UINT64_MAX;

	if (at_limit && !warden->at_process_limit)
		tell(NOTE_LIMIT, 0, LIMIT_PROCESSES);
	warden->at_process_limit = at_limit;
	tell_reserved(warden, census.most_reserved_bytes);
	if (protects(launch, MEMORY_WATCHDOG))
		room = enforce_memory(warden, &census);
	(void)close(census.largest);
	return room;
}

/* Comes back before the fastest process could use up the room that is left. */
static void patrol(struct warden *warden)
{
	uint64_t room = has_guest(warden->launch) ? enforce_ceiling(warden) : check_limits(warden);
	uint64_t wait_ms = SHORTEST_PATROL_MS + room / FASTEST_GROWTH_PER_MS;

	warden->next_patrol_ms =
		now_ms() + (wait_ms < LONGEST_PATROL_MS ? wait_ms : LONGEST_PATROL_MS);
}

/* Returns false once the broker has gone. */
static bool take_request(struct warden *warden)
{
	struct wire_note note;

	if (wire_receive(WIRE_BROKER_FD, &note, sizeof(note), NULL, 0) != sizeof(note))
		return false;

	/* The command's first process has just ended, and it held one place. */
	struct census census = take_census(warden, false);

	if (protects(warden->launch, PROCESS_LIMIT) && !warden->at_process_limit &&
	    census.tasks > 0 && census.tasks + 1 >= warden->launch->setup.processes)
		tell(NOTE_LIMIT, note.mark, LIMIT_PROCESSES);
	(void)close(census.largest);
	tell_cgroup_kills(warden);
	if (note.kind == NOTE_SWEEP && note.mark != EVERY_MARK)
		sweep(warden, note.mark);
	tell(NOTE_SWEPT, note.mark, 0);
	return true;
}

static noreturn void end_jail(struct warden *warden)
{
	(void)kill(warden->launch->init, SIGKILL);
	(void)waitpid(warden->launch->init, NULL, 0);
	if (warden->shares_pids && warden->proc && waitpid(-1, NULL, WNOHANG | __WALL) >= 0)
		sweep(warden, EVERY_MARK);
	tell_cgroup_kills(warden);
	cgroup_remove(warden->launch);
	_exit(EXIT_SUCCESS);
}

void warden_serve(const struct launch *launch, int signals)
{
	struct warden warden = { .launch = launch, .shares_pids = launch->handover.proc < 0 };
	struct pollfd waits[] = { { .fd = WIRE_BROKER_FD, .events = POLLIN },
				  { .fd = launch->init_pidfd, .events = POLLIN },
				  { .fd = signals, .events = POLLIN } };
	uint64_t deadline_ms =
		protects(launch, WALL_CLOCK) ? now_ms() + launch->setup.lifetime_ms : UINT64_MAX;

	warden.proc = warden.shares_pids ? opendir("/proc") : fdopendir(launch->handover.proc);
	warden.next_patrol_ms = now_ms() + 4ULL * SHORTEST_PATROL_MS;
	while (warden.proc && !waits[1].revents && !waits[2].revents) {
		uint64_t now = now_ms();
		uint64_t wake_ms =
			warden.next_patrol_ms < deadline_ms ? warden.next_patrol_ms : deadline_ms;

		if (now >= deadline_ms) {
			tell(NOTE_EXPIRED, 0, 0);
			break;
		}
		if (now >= wake_ms) {
			patrol(&warden);
		} else if (poll(waits, COUNT_OF(waits), (int)(wake_ms - now)) > 0 &&
			   waits[0].revents && !take_request(&warden)) {
			if (protects(launch, BROKER_WATCH))
				break;
			waits[0].fd = -1;
		}
	}
	end_jail(&warden);
}
