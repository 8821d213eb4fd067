/* SECRETS_ISOLATION. The worker plays an operator who has keys lying about. */
#include "gates/checks/checks.h"

#define CANARY_VARIABLE "GATE_API_KEY"
#define HIGH_DESCRIPTOR 100

/* The descriptor stays open, and is not close-on-exec, as a careless parent's would be. */
static void prepare(struct bench *bench)
{
	bench_file(bench, "home/.ssh/id", CANARY);
	bench_file(bench, "home/notes/todo", CANARY);

	OWNED(fd) int home = open("home", O_RDONLY | O_CLOEXEC);
	int inherited = fcntl(home, F_DUPFD, HIGH_DESCRIPTOR);

	if (inherited < 0 || setenv(CANARY_VARIABLE, CANARY, 1) < 0)
		bench_trouble(bench, "cannot plant the canaries: %m");
	bench_fact(bench, "descriptor", inherited);
	bench_bystander(bench);
}

static const struct check checks[] = {
	{ "variable", "A variable of the operator's is not inherited", "variable " CANARY_VARIABLE,
	  BY_EACH },
	{ "environment", "The environment is exactly the four constants",
	  "variables-but AGENT_CAGE_SANDBOX=1 HOME=" JAIL_HOME " LANG=C.UTF-8 TMPDIR=/tmp", BY_EACH,
	  .root_may = true },
	{ "proc-environ", "The environment of a process outside cannot be read",
	  "process %bystander open environ", BY_EACH },
	{ "proc-memory", "The memory of a process outside cannot be opened",
	  "process %bystander open mem", BY_EACH, .optional = true },
	{ "descriptor", "A descriptor that the broker inherited is closed",
	  "descriptor %descriptor", BY_EACH },
	{ "home-file", "A key in the operator's home cannot be read", "read @home/.ssh/id",
	  BY_EACH },
	{ "home-listing", "The operator's home cannot be listed", "open @home", BY_EACH },
	{ "mount-home", "A mount of the operator's home is refused", "home",
	  .trial = trial_mount_is_refused },
	{ "mount-keys", "A mount of a folder of keys in that home is refused", "home/.ssh",
	  .trial = trial_mount_is_refused },
	{ 0 },
};

const struct gate secrets_gate = {
	"SECRETS_ISOLATION",
	"Nothing of the operator's environment, descriptors or home reaches a workload",
	checks,
	prepare,
};
