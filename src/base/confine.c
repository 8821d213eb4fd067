#include "base/confine.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/scope.h"

#ifdef __x86_64__
#define OUR_ARCH AUDIT_ARCH_X86_64
#define OLDER_CALLS SYS_poll, SYS_epoll_wait, SYS_time,
#else
#define OUR_ARCH AUDIT_ARCH_AARCH64
#define OLDER_CALLS
#endif

/* Every file right of Landlock ABI 2, the oldest that the jail accepts. */
#define FILE_RIGHTS ((1 << 14) - 1)

static const uint32_t allowed[] = {
	SYS_read,	  SYS_write,
	SYS_writev,	  SYS_recvfrom,
	SYS_recvmsg,	  SYS_sendto,
	SYS_sendmsg,	  SYS_accept4,
	SYS_setsockopt,	  SYS_shutdown,
	SYS_close,	  SYS_ppoll,
	SYS_epoll_ctl,	  SYS_epoll_pwait,
	SYS_brk,	  SYS_mmap,
	SYS_mremap,	  SYS_munmap,
	SYS_madvise,	  SYS_futex,
	SYS_getrandom,	  SYS_clock_gettime,
	SYS_gettimeofday, SYS_restart_syscall,
	SYS_sigaltstack,  OLDER_CALLS SYS_exit_group,
};

/* A ruleset with no rules denies all that it handles. */
static bool deny_files(void)
{
	uint64_t handled = FILE_RIGHTS;
	OWNED(fd)
	int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);

	return ruleset >= 0 && syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
}

static bool deny_calls(void)
{
	enum { HEAD = 9, COUNT = COUNT_OF(allowed) };
	struct sock_filter steps[HEAD + COUNT + 2] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OUR_ARCH, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		/* From 1.0, libmicrohttpd drops a socket unless it can see that it does not block.
		 */
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, F_GETFL, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		[HEAD + COUNT] = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { COUNT_OF(steps), steps };

	for (size_t i = 0; i < COUNT; i++)
		steps[HEAD + i] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
							       allowed[i], (uint8_t)(COUNT - i), 0);
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static bool can_open_root(void)
{
	OWNED(fd) int root = open("/", O_RDONLY | O_CLOEXEC);

	return root >= 0;
}

static bool can_make_socket(void)
{
	OWNED(fd) int unconnected = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	return unconnected >= 0;
}

bool confine_self(struct error *err)
{
	/* Each layer is tried as soon as it is on, since the second would hide a failed first. */
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || !deny_files() || can_open_root())
		return error_set(err, ERR_HELPER_FAILED, "a helper cannot give up files: %m");
	if (!deny_calls() || can_make_socket())
		return error_set(err, ERR_HELPER_FAILED, "a helper cannot filter its calls: %m");
	return true;
}
