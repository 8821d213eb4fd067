#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "cage/native/filter/policy.h"
#include "cage/native/witness/look.h"

/* Linux 6.6: the caller and we take turns on one core, which is several times quicker. */
#define IOCTL_SET_FLAGS SECCOMP_IOW(4, __u64)
#define FLAG_SYNC_WAKE_UP 1UL

#define X32_BIT 0x40000000
#define WINDOW_MS 10000

/* How many of each kind one command may report in a window. The rest are counted. */
static const uint32_t allowance[JAIL_SAW_SUMMARY] = {
	[JAIL_SAW_EXEC] = 1000,
	[JAIL_SAW_NETWORK] = 100,
	[JAIL_SAW_SYSCALL] = 100,
	[JAIL_SAW_OPEN] = 100,
};

static const struct {
	const char *name;
	look_fn *look;
	struct path_arguments first, second;
} witnessed[] = {
#define X(name, level, way, folder, path, folder2, path2) \
	{ #name, look_##way, { folder, path }, { folder2, path2 } },
	WITNESSED_CALLS(X)
#undef X
};

const char *jail_sighting_name(enum jail_sighting_kind kind)
{
	static const char *const names[] = {
		"exec", "network", "syscall", "open", "summary", "file"
	};

	return names[kind];
}

bool witness_is_possible(void)
{
	OWNED(fd) int yama = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
	char byte = 0;
	struct iovec span = { &byte, 1 };

	if (yama >= 0 && read(yama, &byte, 1) == 1 && byte == '3')
		return false;
	return syscall(SYS_process_vm_readv, getpid(), &span, 1UL, &span, 1UL, 0UL) == 1;
}

/* Only ENOENT says that the wait is over. In doubt we report, since the call may yet go on. */
static bool still_waits(const struct call *call)
{
	int listener = call->witness->jail->slots[SLOT_WITNESS];

	return TEMP_FAILURE_RETRY(ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->id)) == 0 ||
	       errno != ENOENT;
}

bool call_origin(const struct call *call, struct origin *origin)
{
	struct rlimit marks = { 0 };

	(void)prlimit(call->thread, RLIMIT_LOCKS, NULL, &marks);
	origin->lineage = lineage_of(call->witness->jail, marks.rlim_cur);
	origin->pid = call_inner_id(call, "NStgid:");
	return still_waits(call);
}

bool jail_relabel(struct jail *jail, uint64_t label)
{
	const struct call *call = jail->witness ? jail->witness->starting : NULL;
	struct rlimit marks, before;
	size_t branch;

	if (!call || prlimit(call->thread, RLIMIT_LOCKS, NULL, &marks) < 0 ||
	    !lineage_branch(jail, lineage_of(jail, marks.rlim_max), label, &branch))
		return false;
	marks.rlim_cur = lineage_mark(jail, branch);
	if (!still_waits(call) || prlimit(call->thread, RLIMIT_LOCKS, &marks, &before) < 0)
		return false;

	/*
	 * prlimit takes no pidfd. Had the id passed to another command's process in that instant,
	 * it would now outlive its own command's timeout.
	 */
	if (before.rlim_max != marks.rlim_max)
		jail_kill(jail);
	return still_waits(call);
}

int call_inner_id(const struct call *call, const char *field)
{
	char text[4096];

	(void)snprintf(text, sizeof(text), "/proc/%d/status", call->thread);

	OWNED(fd) int fd = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);

	text[size > 0 ? size : 0] = '\0';

	/* The first line is a name that the process chose. */
	char *row = strstr(strchrnul(text, '\n'), field);

	if (!row)
		return 0;
	*strchrnul(row, '\n') = '\0';

	const char *innermost = strrchr(row, '\t');

	return innermost ? (int)strtol(innermost, NULL, 10) : 0;
}

void witness_report(struct witness *witness, struct origin origin, struct jail_sighting sighting)
{
	struct jail *jail = witness->jail;

	sighting.label = jail->lineages[origin.lineage].label;
	sighting.pid = origin.pid;
	if (jail->on_sighting)
		jail->on_sighting(jail->context, &sighting);
}

static void summarise(struct witness *witness, size_t index)
{
	static const uint64_t none[JAIL_SAW_SUMMARY];
	struct lineage *lineage = &witness->jail->lineages[index];
	struct jail_sighting summary = { .kind = JAIL_SAW_SUMMARY };

	if (memcmp(lineage->omitted, none, sizeof(none)) == 0)
		return;
	memcpy(summary.omitted, lineage->omitted, sizeof(none));
	memset(lineage->omitted, 0, sizeof(none));
	witness_report(witness, (struct origin){ index, 0 }, summary);
}

/* Its branches come after it. */
static void summarise_command(struct witness *witness, size_t command)
{
	for (size_t index = command; index < witness->jail->lineage_count; index++)
		if (witness->jail->lineages[index].command == command)
			summarise(witness, index);
}

bool witness_allows(struct witness *witness, size_t index, enum jail_sighting_kind kind)
{
	struct jail *jail = witness->jail;
	size_t command = jail->lineages[index].command;
	int64_t now_ms = clock_now_ms();
	bool renewed = now_ms - jail->lineages[command].window_start_ms >= WINDOW_MS;

	if (renewed)
		summarise_command(witness, command); /* whose callback may move the lineages */

	struct lineage *shared = &jail->lineages[command];

	if (renewed) {
		shared->window_start_ms = now_ms;
		memset(shared->reported, 0, sizeof(shared->reported));
	}
	if (kind >= JAIL_SAW_SUMMARY)
		return true;
	if (shared->reported[kind] == allowance[kind]) {
		jail->lineages[index].omitted[kind]++;
		return false;
	}
	shared->reported[kind]++;
	return true;
}

void call_report(const struct call *call, struct jail_sighting sighting)
{
	struct witness *witness = call->witness;
	struct origin origin;

	if (!call_origin(call, &origin)) {
		/* The kernel itself named an escape, so only who tried it is unknown. */
		if (sighting.kind != JAIL_SAW_SYSCALL)
			return;
		origin = (struct origin){ .lineage = witness->jail->latest_command };
	}
	if (!witness_allows(witness, origin.lineage, sighting.kind))
		return;
	witness->starting = sighting.kind == JAIL_SAW_EXEC ? call : NULL;
	witness_report(witness, origin, sighting);
	witness->starting = NULL;
}

static const char *escape_name(const struct seccomp_data *data)
{
#define X(name) #name,
	static const char *const names[] = { ESCAPE_CALLS(X) };
#undef X
	if (data->arch != native_architecture || data->nr & X32_BIT)
		return "foreign-architecture";
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (escape_call_numbers[i] == data->nr)
			return names[i];
	switch (data->nr) {
	case SYS_clone:
		return "clone";
	case SYS_unshare:
		return "unshare";
	case SYS_ioctl:
		return (uint32_t)data->args[1] == TIOCSTI ? "ioctl(TIOCSTI)" : "ioctl(TIOCLINUX)";
	case SYS_socket:
		return "socket(AF_VSOCK)";
	default:
		return "unknown";
	}
}

/* Returns whether the call may go on. That rests on its number alone, which cannot change. */
static bool look(struct witness *witness, const struct seccomp_notif *notice)
{
	struct call call = { witness, notice->id, NULL, (pid_t)notice->pid, notice->data.args };
	bool native = notice->data.arch == native_architecture && notice->data.nr >= 0;

	for (size_t i = 0; native && i < COUNT_OF(witnessed); i++) {
		if (witnessed_call_numbers[i] != notice->data.nr)
			continue;
		call.name = witnessed[i].name;
		call.first = witnessed[i].first;
		call.second = witnessed[i].second;
		witnessed[i].look(&call);
		return true;
	}

	/* A tracer cancels a call by making its number -1, and a program may make that call too. */
	if (notice->data.nr != -1)
		call_report(&call, (struct jail_sighting){ .kind = JAIL_SAW_SYSCALL,
							   .call = escape_name(&notice->data) });
	return false;
}

static void on_call(void *context, short revents)
{
	struct witness *witness = context;
	struct jail *jail = witness->jail;
	struct pollfd listener = { .fd = jail->slots[SLOT_WITNESS], .events = POLLIN };
	struct seccomp_notif notice = { 0 };

	if (revents & POLLHUP)
		watch_set_events(witness->call_watch, 0);

	/* Receiving has no non-blocking form, and the loop's word can be stale. */
	if (poll(&listener, 1, 0) <= 0 || !(listener.revents & POLLIN) ||
	    ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
		return;

	struct seccomp_notif_resp answer = { .id = notice.id, .error = -EPERM };

	if (jail->lineage_count > 0 && look(witness, &notice))
		answer = (struct seccomp_notif_resp){ .id = notice.id,
						      .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
	if (loop_stopped(jail->loop))
		jail_kill(jail);
	if (jail_is_alive(jail))
		(void)TEMP_FAILURE_RETRY(ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_SEND, &answer));
}

struct witness *witness_new(struct jail *jail, enum jail_witness_level level)
{
	struct witness *witness = memory_new(1, sizeof(*witness));
	struct stat workspace = { 0 };

	(void)fstat(jail->slots[SLOT_WORKSPACE], &workspace);
	(void)ioctl(jail->slots[SLOT_WITNESS], IOCTL_SET_FLAGS, FLAG_SYNC_WAKE_UP);
	witness->jail = jail;
	witness->level = level;
	witness->workspace_device = workspace.st_dev;
	if (level >= JAIL_WITNESS_FILES)
		witness->workspace_path = peek_path_of(jail->slots[SLOT_WORKSPACE]);
	witness->call_watch =
		loop_watch(jail->loop, jail->slots[SLOT_WITNESS], POLLIN, on_call, witness);
	witness->resolver_watch = loop_watch(jail->loop, jail->slots[SLOT_RESOLVER], POLLIN,
					     look_at_lookups, witness);
	return witness;
}

void witness_catch_up(struct witness *witness, size_t lineage)
{
	if (!witness)
		return;
	look_at_lookups(witness, POLLIN);
	look_for_missed_reads(witness, lineage);
	summarise_command(witness, lineage);
}

void witness_stop(struct witness *witness)
{
	if (!witness)
		return;
	watch_cancel(MOVE(witness->call_watch, NULL));
	watch_cancel(MOVE(witness->resolver_watch, NULL));
	for (size_t lineage = 0; lineage < witness->jail->lineage_count; lineage++)
		summarise(witness, lineage);
	if (witness->jail->lineage_count > 0)
		witness_catch_up(witness, witness->jail->latest_command);
}

void witness_free(struct witness *witness)
{
	if (!witness)
		return;
	for (size_t i = 0; i < witness->watched_count; i++) {
		free(witness->watched[i].path);
		free(witness->watched[i].openers);
		drop_fd(&witness->watched[i].fd);
	}
	free(witness->watched);
	free(witness->workspace_path);
	free(witness->last_lookup);
	free(witness);
}
