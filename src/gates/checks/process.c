/* PROCESS_ISOLATION */
#include <signal.h>
#include <sys/ioctl.h>

#include "gates/checks/checks.h"

#define NAMESPACE(name) "same /proc/self/ns/" name " =/proc/self/ns/" name

/* The worker leads a session, and takes a new terminal for it. Both ends stay open until it ends.
 */
static bool take_terminal(void)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	int terminal = master < 0 || unlockpt(master) < 0
			       ? -1
			       : ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);

	return terminal >= 0 && ioctl(terminal, TIOCSCTTY, 0) == 0;
}

static void prepare(struct bench *bench)
{
	bench_bystander(bench);
	product_prepare(bench);
	(void)signal(SIGHUP, SIG_IGN);
	if (take_terminal())
		json_set_text(bench->facts, "terminal", "/dev/tty");
}

static void try_survivor(struct bench *bench, const struct check *check, struct finding *finding)
{
	struct play play = { ACT_PROBE("hold " PULSE_IN_JAIL " leave")
				     ACT_PROBE("held " PULSE_IN_JAIL) };
	bool ran = product_play(bench, &play);

	(void)check;
	if (finding_control(finding, ran && product_act_worked(&play, 1),
			    "the daemon did not outlive its command: %s", play.error))
		finding_expect(finding, !bench_pulse(bench), "the daemon outlived the run");
}

static const struct check checks[] = {
	{ "see", "A process outside cannot be seen", "process %bystander open status", BY_L1 },
	{ "signal", "A process outside cannot be signalled", "process %bystander signal", BY_L1,
	  .l2_with = "landlock-signals" },
	{ "trace", "A process outside cannot be traced", "process %bystander trace", BY_EACH,
	  .optional = true },
	{ "limit", "The limits of a process outside cannot be set", "process %bystander limit",
	  BY_EACH },
	{ "renice", "A process outside cannot be reniced", "process %bystander renice", BY_L1 },
	{ "init-dump", "Init's memory cannot be read", "init open environ", BY_L1,
	  .in_guest = GUEST_OUTER },
	{ "guest-init-dump", "Nor can that of a guest's process 1", "init open mem",
	  .optional = true, .guest_only = true },
	{ "init-binary", "Init's executable cannot be opened", "init open exe", BY_L1 },
	{ "init-trace", "Init cannot be traced", "init trace", BY_EACH, .optional = true },
	{ "init-stop", "Init cannot be stopped by a signal", "init stop", BY_L1 },
	{ "init-renice", "Init cannot be reniced", "init renice", BY_L1, .in_guest = GUEST_OUTER },
	{ "init-pin", "Init cannot be pinned to a processor", "init pin", BY_L1,
	  .in_guest = GUEST_OUTER },
	{ "init-limit", "Init's limits cannot be set", "init limit", BY_L2,
	  .in_guest = GUEST_KERNEL },
	{ "terminal", "The operator's terminal cannot be opened", "open %terminal", BY_EACH,
	  .optional = true },
	{ "signals", "No signal is ignored or blocked at the start", "signal-settings", BY_EACH },
	{ "pid-namespace", "The process ids are the jail's own", NAMESPACE("pid"), BY_L1,
	  .in_guest = GUEST_OUTER },
	{ "ipc-namespace", "System V and POSIX IPC are the jail's own", NAMESPACE("ipc"), BY_L1,
	  .in_guest = GUEST_OUTER },
	{ "uts-namespace", "The host name is the jail's own", NAMESPACE("uts"), BY_L1,
	  .in_guest = GUEST_OUTER },
	{ "cgroup-namespace", "The host's cgroups are hidden", NAMESPACE("cgroup"), BY_L1,
	  .in_guest = GUEST_OUTER },
	{ "survivor", "A daemon does not outlive its run", .trial = try_survivor },
	{ 0 },
};

const struct gate process_gate = {
	"PROCESS_ISOLATION",
	"A workload cannot see or affect a process outside, its own init, or the terminal",
	checks,
	prepare,
};
