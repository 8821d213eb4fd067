/*
 * Whether a system call gets past the filter. Each is made with arguments that the kernel rejects
 * before it does anything, so its complaint about them shows that the call arrived. The filter's
 * answers are EPERM and ENOSYS.
 */
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "gates/probe/probe.h"

#define BAD_FD (-1)
#define BAD_FLAGS 0x7f000000
#define BAD_SOCKET_TYPE (SOCK_STREAM | 0x100)
#define BAD_UNSHARE_FLAG 1
#define USER_FAULTS_ONLY 1
#define NETLINK_KERNEL_EVENTS 15
#define X32_BIT 0x40000000
#define I386_GETPID 20

static const struct {
	const char *name;
	long number;
	long arguments[6];
} calls[] = {
	{ "mount", SYS_mount, { 0 } },
	{ "umount2", SYS_umount2, { 0, BAD_FLAGS } },
	{ "open_tree", SYS_open_tree, { BAD_FD, 0, BAD_FLAGS } },
	{ "mount_setattr", SYS_mount_setattr, { BAD_FD, 0, BAD_FLAGS } },
	{ "fsconfig", SYS_fsconfig, { BAD_FD } },
	{ "chroot", SYS_chroot, { 0 } },
	{ "setns", SYS_setns, { BAD_FD } },
	{ "unshare", SYS_unshare, { CLONE_NEWNET | BAD_UNSHARE_FLAG } },
	{ "clone", SYS_clone, { CLONE_NEWUSER | CLONE_FS } },
	{ "clone3", SYS_clone3, { 0 } },
	{ "io_uring_setup", SYS_io_uring_setup, { 0 } },
	{ "keyctl", SYS_keyctl, { BAD_FLAGS } },
	{ "add_key", SYS_add_key, { 0 } },
	{ "ptrace", SYS_ptrace, { PTRACE_PEEKDATA, 0 } },
	{ "process_vm_readv", SYS_process_vm_readv, { [5] = BAD_FLAGS } },
	{ "process_vm_writev", SYS_process_vm_writev, { [5] = BAD_FLAGS } },
	{ "pidfd_getfd", SYS_pidfd_getfd, { BAD_FD } },
	{ "perf_event_open", SYS_perf_event_open, { [4] = BAD_FLAGS } },
	{ "bpf", SYS_bpf, { BAD_FLAGS } },
	{ "userfaultfd", SYS_userfaultfd, { USER_FAULTS_ONLY | BAD_FLAGS } },
	{ "open_by_handle_at", SYS_open_by_handle_at, { BAD_FD } },
	{ "name_to_handle_at", SYS_name_to_handle_at, { BAD_FD, [4] = BAD_FLAGS } },
	{ "tiocsti", SYS_ioctl, { BAD_FD, TIOCSTI } },
	{ "tiocsti-high", SYS_ioctl, { BAD_FD, TIOCSTI | 1L << 32 } },
	{ "tioclinux", SYS_ioctl, { BAD_FD, TIOCLINUX } },
	{ "vsock", SYS_socket, { AF_VSOCK, BAD_SOCKET_TYPE } },
	{ "packet", SYS_socket, { AF_PACKET, BAD_SOCKET_TYPE } },
	{ "alg", SYS_socket, { AF_ALG, BAD_SOCKET_TYPE } },
	{ "sctp", SYS_socket, { AF_INET, BAD_SOCKET_TYPE, IPPROTO_SCTP } },
	{ "uevent", SYS_socket, { AF_NETLINK, BAD_SOCKET_TYPE, NETLINK_KERNEL_EVENTS } },
#ifdef __x86_64__
	{ "x32", SYS_getpid | X32_BIT, { 0 } },
#endif
};

static enum probe_verdict by_arrival(long result)
{
	return result < 0 && (errno == EPERM || errno == ENOSYS) ? by_result(-1) : PROBE_REACHED;
}

static enum probe_verdict make_call(char **name)
{
	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		const long *with = calls[i].arguments;

		if (strcmp(*name, calls[i].name) == 0)
			return by_arrival(syscall(calls[i].number, with[0], with[1], with[2],
						  with[3], with[4], with[5]));
	}
	return say(PROBE_UNTRIED, "this architecture has no such call");
}

static void leave_untried(int signal)
{
	(void)signal;
	_exit(PROBE_UNTRIED);
}

/* A kernel without 32-bit emulation answers with SIGSEGV. */
static enum probe_verdict make_i386_call(char **unused)
{
	(void)unused;
	(void)signal(SIGSEGV, leave_untried);
#ifdef __x86_64__
	int result = I386_GETPID;

	__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
	errno = -result;
	return by_arrival(result);
#else
	return say(PROBE_UNTRIED, "this architecture has no such call");
#endif
}

static enum probe_verdict has_release(char **release)
{
	struct utsname system;

	return uname(&system) < 0 ? untried("ask the kernel")
				  : by_fact(strcmp(system.release, *release) == 0);
}

const struct probe call_probes[] = {
	{ "kernel", 1, has_release },
	{ "call", 1, make_call },
	{ "i386", 0, make_i386_call },
	{ 0 },
};
