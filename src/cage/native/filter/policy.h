/*
 * Which system calls a workload may make. Whatever is named nowhere here answers ENOSYS, so a call
 * that a future kernel adds is refused, and a program that probes for one falls back.
 *
 * Left out on purpose, and silently, because ordinary programs probe for them:
 *   clone3, openat2                 their flags lie in memory, where a filter cannot see them
 *   io_uring, perf, userfaultfd     large parts of the kernel that no task needs
 *   memfd_create, System V IPC      they hold memory that no process answers for
 *
 * generate.c adds the rules that look at arguments.
 */
#pragma once

#define ALLOWED_SYSCALLS                                                                          \
	/* descriptors */                                                                         \
	"read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek "         \
	"close close_range dup dup2 dup3 fcntl flock ioctl pipe pipe2 sendfile splice tee "       \
	"copy_file_range fsync fdatasync sync syncfs sync_file_range fallocate ftruncate "        \
	"fadvise64 readahead " /* files */                                                        \
	"stat fstat lstat newfstatat statx statfs fstatfs access faccessat faccessat2 "           \
	"getdents getdents64 getcwd chdir fchdir readlink readlinkat umask fchmod chown "         \
	"fchown lchown fchownat utime utimes futimesat utimensat getxattr lgetxattr "             \
	"fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr removexattr "     \
	"lremovexattr fremovexattr " /* waiting */                                                \
	"poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait "             \
	"epoll_pwait epoll_pwait2 eventfd eventfd2 signalfd signalfd4 timerfd_create "            \
	"timerfd_settime timerfd_gettime inotify_init inotify_init1 inotify_add_watch "           \
	"inotify_rm_watch futex futex_waitv pause " /* memory */                                  \
	"brk mmap munmap mremap mprotect msync mincore madvise mlock mlock2 munlock mlockall "    \
	"munlockall membarrier get_mempolicy pkey_alloc pkey_free pkey_mprotect " /* processes */ \
	"clone fork vfork unshare exit exit_group wait4 waitid getpid getppid gettid "            \
	"getpgid setpgid getpgrp getsid setsid prctl arch_prctl set_tid_address "                 \
	"set_robust_list rseq restart_syscall pidfd_open getrlimit setrlimit prlimit64 "          \
	"getrusage times getpriority setpriority ioprio_get ioprio_set getcpu sched_yield "       \
	"sched_getaffinity sched_setaffinity sched_getparam sched_setparam "                      \
	"sched_getscheduler sched_setscheduler sched_getattr sched_setattr "                      \
	"sched_get_priority_max sched_get_priority_min sched_rr_get_interval " /* identity, and   \
										  confining       \
										  oneself further \
										*/                \
	"getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid "     \
	"setregid setresuid setresgid setfsuid setfsgid setgroups capget capset seccomp "         \
	"landlock_create_ruleset landlock_add_rule landlock_restrict_self " /* signals */         \
	"kill tkill tgkill pidfd_send_signal rt_sigaction rt_sigprocmask rt_sigreturn "           \
	"rt_sigpending rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo rt_sigsuspend "          \
	"sigaltstack " /* time, and the system */                                                 \
	"time gettimeofday clock_gettime clock_getres clock_nanosleep nanosleep alarm "           \
	"getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun "          \
	"timer_delete uname sysinfo getrandom " /* sockets */                                     \
	"bind listen accept accept4 shutdown getsockname getpeername getsockopt setsockopt "      \
	"recvfrom recvmsg recvmmsg"

/* Calls that only an escape needs. They answer EPERM, and the witness reports them. */
/* clang-format off */
#define ESCAPE_SYSCALLS(X) \
	X(mount) X(umount2) X(pivot_root) X(chroot) X(fsopen) X(fsconfig) X(fsmount) X(fspick) \
	X(move_mount) X(open_tree) X(mount_setattr) X(setns) X(open_by_handle_at) \
	X(ptrace) X(process_vm_readv) X(process_vm_writev) X(pidfd_getfd) \
	X(bpf) X(keyctl) X(add_key) X(request_key) \
	X(init_module) X(finit_module) X(delete_module) X(kexec_load) X(kexec_file_load) \
	X(reboot) X(swapon) X(swapoff) X(acct) X(iopl) X(ioperm)
/* clang-format on */

/* So are `clone` and `unshare` with one of these flags. */
#define NEW_NAMESPACES                                                                 \
	(CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | \
	 CLONE_NEWPID | CLONE_NEWNET)
#define NEW_NAMESPACES_OF_UNSHARE (NEW_NAMESPACES | 0x80 /* time */)

/*
 * Calls that are allowed, and that the witness looks at first: the name, the witness level from
 * which it does, how it looks, and which arguments hold a folder and a path (-1: none; the second
 * pair is for calls that take two paths).
 */
#define WITNESSED_SYSCALLS(X)                    \
	X(execve, 1, exec, -1, 0, -1, -1)        \
	X(execveat, 1, exec, 0, 1, -1, -1)       \
	X(connect, 1, connect, -1, -1, -1, -1)   \
	X(sendto, 1, sendto, -1, -1, -1, -1)     \
	X(sendmsg, 1, sendmsg, -1, -1, -1, -1)   \
	X(sendmmsg, 1, sendmmsg, -1, -1, -1, -1) \
	X(open, 2, open, -1, 0, -1, -1)          \
	X(openat, 2, open, 0, 1, -1, -1)         \
	X(creat, 2, creat, -1, 0, -1, -1)        \
	X(truncate, 3, change, -1, 0, -1, -1)    \
	X(chmod, 3, change, -1, 0, -1, -1)       \
	X(fchmodat, 3, change, 0, 1, -1, -1)     \
	X(mkdir, 3, make, -1, 0, -1, -1)         \
	X(mkdirat, 3, make, 0, 1, -1, -1)        \
	X(mknod, 3, make, -1, 0, -1, -1)         \
	X(mknodat, 3, make, 0, 1, -1, -1)        \
	X(symlink, 3, make, -1, 1, -1, -1)       \
	X(symlinkat, 3, make, 1, 2, -1, -1)      \
	X(unlink, 3, remove, -1, 0, -1, -1)      \
	X(unlinkat, 3, remove, 0, 1, -1, -1)     \
	X(rmdir, 3, remove, -1, 0, -1, -1)       \
	X(link, 3, move, -1, 0, -1, 1)           \
	X(linkat, 3, move, 0, 1, 2, 3)           \
	X(rename, 3, move, -1, 0, -1, 1)         \
	X(renameat, 3, move, 0, 1, 2, 3)         \
	X(renameat2, 3, move, 0, 1, 2, 3)

/* Made by generate.c, in the order of the lists above. A call that is lacking here is negative. */
extern const int escape_syscall_numbers[];
extern const int witnessed_syscall_numbers[];
extern const unsigned native_architecture;
