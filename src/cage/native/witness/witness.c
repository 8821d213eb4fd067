#include "cage/native/witness/witness.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "cage/native/filter/policy.h"
#include "cage/native/witness/network.h"
#include "cage/native/witness/paths.h"
#include "cage/native/witness/peek.h"
#include "cage/witness/addresses.h"

/* Linux 6.6: the process and we take turns on one core, which is several times quicker. */
#define IOCTL_SET_FLAGS SECCOMP_IOW(4, __u64)
#define FLAG_SYNC_WAKE_UP 1UL

#define X32_BIT 0x40000000

static const struct {
	const char *name;
	look_fn *look;
	struct path_arguments first, second;
} witnessed[] = {
#define X(name, level, way, folder, path, folder2, path2) \
	{ #name, look_##way, { folder, path }, { folder2, path2 } },
	WITNESSED_SYSCALLS(X)
#undef X
};

bool witness_is_possible(void)
{
	OWNED(fd) int yama = open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC);
	char byte = 0;
	struct iovec span = { &byte, 1 };

	if (yama >= 0 && read(yama, &byte, 1) == 1 && byte == '3')
		return false;
	return syscall(SYS_process_vm_readv, getpid(), &span, 1UL, &span, 1UL, 0UL) == 1;
}

static const char *escape_name(const struct seccomp_data *data)
{
#define X(name) #name,
	static const char *const names[] = { ESCAPE_SYSCALLS(X) };
#undef X
	if (data->arch != native_architecture || data->nr & X32_BIT)
		return "foreign-architecture";
	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (escape_syscall_numbers[i] == data->nr)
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

/* Returns whether the syscall may go on. That rests on its number alone, which cannot change. */
static bool look(struct witness *witness, const struct seccomp_notif *notice)
{
	struct syscall waiting = { witness, notice->id, NULL, (pid_t)notice->pid,
				   notice->data.args };
	bool native = notice->data.arch == native_architecture && notice->data.nr >= 0;

	for (size_t i = 0; native && i < COUNT_OF(witnessed); i++) {
		if (witnessed_syscall_numbers[i] != notice->data.nr)
			continue;
		waiting.name = witnessed[i].name;
		waiting.first = witnessed[i].first;
		waiting.second = witnessed[i].second;
		witnessed[i].look(&waiting);
		return true;
	}

	/* A tracer cancels a syscall by making its number -1, and a program may use that too. */
	if (notice->data.nr != -1)
		report_syscall(&waiting,
			       (struct jail_sighting){ .kind = JAIL_SAW_SYSCALL,
						       .call = escape_name(&notice->data) });
	return false;
}

static void on_syscall(void *context, short revents)
{
	struct witness *witness = context;
	struct jail *jail = witness->jail;
	struct pollfd listener = { .fd = jail->slots[SLOT_WITNESS], .events = POLLIN };
	struct seccomp_notif notice = { 0 };

	if (revents & POLLHUP)
		watch_set_events(witness->syscall_watch, 0);

	/* Receiving has no non-blocking form, and the loop's word can be stale. */
	if (poll(&listener, 1, 0) <= 0 || !(listener.revents & POLLIN) ||
	    ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_RECV, &notice) < 0)
		return;

	struct seccomp_notif_resp answer = { .id = notice.id, .error = -EPERM };

	if (jail->lineage_count > 0 && look(witness, &notice))
		answer = (struct seccomp_notif_resp){ .id = notice.id,
						      .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
	if (jail_is_alive(jail))
		(void)TEMP_FAILURE_RETRY(ioctl(listener.fd, SECCOMP_IOCTL_NOTIF_SEND, &answer));
}

struct witness *witness_new(struct jail *jail, enum jail_witness_level level)
{
	if (jail->slots[SLOT_WITNESS] < 0) {
		drop_fd(&(int){ MOVE(jail->slots[SLOT_RESOLVER], -1) });
		return NULL;
	}

	struct witness *witness = memory_new(1, sizeof(*witness));

	(void)ioctl(jail->slots[SLOT_WITNESS], IOCTL_SET_FLAGS, FLAG_SYNC_WAKE_UP);
	witness_begin(witness, jail, level, on_syscall, look_at_lookups);
	return witness;
}

bool witness_relabel(struct witness *witness, uint64_t label)
{
	return witness->starting && syscall_relabel(witness->starting, label);
}
