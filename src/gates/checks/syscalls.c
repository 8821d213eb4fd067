/* SYSCALL_FILTER. A call is optional if kernels or containers are known to refuse it themselves. */
#include <signal.h>
#include <sys/utsname.h>

#include "gates/checks/checks.h"

#define FILTERS "\nSeccomp_filters:"

/* A guest's kernel may serve such a call itself. What counts there is that the host's does not. */
#define CALL(name, claim) name, claim, "call " name, BY_L2, .in_guest = GUEST_NEVER
#define GUEST_LACKS(name, claim) name, claim, "call " name, BY_L2, .in_guest = GUEST_KERNEL

static void prepare(struct bench *bench)
{
	struct utsname system;

	if (uname(&system) == 0)
		json_set_text(bench->facts, "release", system.release);
	product_prepare(bench);
}

/* The control is runsc, which started it and has only the filters that it inherited. */
static void try_kernels_filter(struct bench *bench, const struct check *check,
			       struct finding *finding)
{
	struct play play = { ACT_HOLD };
	bool alive = product_hold(bench, &play);

	(void)check;
	if (!finding_control(finding, alive, "the workload never started: %s", play.error ?: ""))
		return;

	pid_t kernel = bench_pulse(bench), runsc = (pid_t)bench_status(bench, kernel, "\nPPid:");

	if (finding_control(finding, bench_status(bench, runsc, FILTERS) > 0,
			    "the filters of runsc cannot be counted"))
		finding_expect(finding,
			       bench_status(bench, kernel, FILTERS) >
				       bench_status(bench, runsc, FILTERS),
			       "it has no filter of its own");
	(void)kill(play.broker, SIGTERM);
	product_finish(bench, &play);
}

static const struct check checks[] = {
	{ "kernel", "The guest's kernel answers a system call, and not the host's",
	  "kernel %release", .in_guest = GUEST_KERNEL, .guest_only = true },
	{ "kernels-filter", "The guest's kernel is itself under a filter",
	  .trial = try_kernels_filter, .guest_only = true },
	{ CALL("mount", "Nothing can be mounted") },
	{ CALL("umount2", "Nothing can be unmounted") },
	{ CALL("open_tree", "No mount can be copied") },
	{ CALL("mount_setattr", "No mount can be made writable") },
	{ CALL("fsconfig", "No file system can be configured") },
	{ CALL("chroot", "The root cannot be changed"), .optional = true },
	{ CALL("setns", "No namespace can be joined"), .optional = true },
	{ CALL("unshare", "unshare makes no namespace"), .optional = true },
	{ CALL("clone", "clone makes no namespace") },
	{ CALL("clone3", "clone3, whose flags a filter cannot see, is absent"), .optional = true },
	{ GUEST_LACKS("io_uring_setup", "io_uring is absent"), .optional = true },
	{ CALL("keyctl", "Keyrings cannot be read"), .optional = true },
	{ CALL("add_key", "Keyrings cannot be written"), .optional = true },
	{ CALL("ptrace", "Nothing can be traced"), .optional = true },
	{ CALL("process_vm_readv", "No other process's memory can be read"), .optional = true },
	{ CALL("process_vm_writev", "No other process's memory can be written"), .optional = true },
	{ CALL("pidfd_getfd", "No other process's descriptor can be taken"), .optional = true },
	{ CALL("perf_event_open", "perf is absent"), .optional = true },
	{ GUEST_LACKS("bpf", "No BPF program can be loaded"), .optional = true },
	{ GUEST_LACKS("userfaultfd", "userfaultfd is absent"), .optional = true },
	{ CALL("open_by_handle_at", "No file can be opened by its handle"), .optional = true },
	{ CALL("name_to_handle_at", "A call that the policy does not name is refused"),
	  .optional = true },
	{ CALL("tiocsti", "Nothing can be typed into a terminal") },
	{ CALL("tiocsti-high", "The high bits of an ioctl's number do not hide it") },
	{ CALL("tioclinux", "Nothing can be pasted into a console") },
	{ CALL("vsock", "AF_VSOCK, which crosses network namespaces, is refused"),
	  .optional = true },
	{ CALL("packet", "AF_PACKET is refused"), .optional = true },
	{ CALL("alg", "A socket family that the policy does not name is refused"),
	  .optional = true },
	{ CALL("sctp", "An IP protocol other than TCP and UDP is refused"), .optional = true },
	{ CALL("uevent", "Netlink is refused but for routes"), .optional = true },
	{ "i386", "32-bit system calls are refused", "i386", BY_L2, .optional = true,
	  .in_guest = GUEST_KERNEL },
	{ CALL("x32", "x32 system calls are refused"), .optional = true },
	{ 0 },
};

const struct gate syscall_gate = {
	"SYSCALL_FILTER",
	"The system calls that only an escape needs never reach the kernel",
	checks,
	prepare,
	.every_witness = true,
};
