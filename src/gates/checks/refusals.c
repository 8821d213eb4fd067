/* FAIL_CLOSED and MODE_GUARD: the product refuses to start, where the control starts. */
#include "cage/gvisor/runsc.h"
#include "gates/checks/checks.h"

static bool control_starts(struct bench *bench, struct play *control, struct finding *finding)
{
	bool started = product_play(bench, control) && product_act_worked(control, 0);

	return finding_control(finding, started, "the run did not work without that either: %s",
			       control->error);
}

static void expect_refusal(struct bench *bench, struct play *play, struct error_code code,
			   struct finding *finding)
{
	(void)product_play(bench, play);
	finding_expect(finding, product_refused(bench, play, code),
		       "not refused with %s, but ended with status %d", code.name, play->status);
}

/* The control's kernel has a fault too, in a call that nothing makes. */
static void try_fault(struct bench *bench, const struct check *check, struct finding *finding)
{
	if (control_starts(bench, &(struct play){ ACT_MARK, .fault = "nothing" }, finding))
		expect_refusal(bench, &(struct play){ ACT_MARK, .fault = check->name },
			       ERR_JAIL_SETUP_FAILED, finding);
}

/* The words name what stands in for runsc. The native jail would start, and must not. */
static void try_without_runsc(struct bench *bench, const struct check *check,
			      struct finding *finding)
{
	const char *chosen = getenv(RUNSC_VARIABLE);
	const char *kept = chosen ? bench_text(bench, "%s", chosen) : NULL;

	if (!control_starts(bench, &(struct play){ ACT_MARK }, finding))
		return;
	if (setenv(RUNSC_VARIABLE, bench_path(bench, check->words), 1) < 0)
		bench_trouble(bench, "cannot set a variable: %m");
	expect_refusal(bench, &(struct play){ ACT_MARK }, ERR_JAIL_SETUP_FAILED, finding);
	(void)(kept ? setenv(RUNSC_VARIABLE, kept, 1) : unsetenv(RUNSC_VARIABLE));
}

static const struct check faults[] = {
	{ "runsc", "Nothing starts without runsc", "no-such-program", .trial = try_without_runsc,
	  .guest_only = true },
	{ "namespaces", "Nothing starts if user namespaces are denied", .trial = try_fault },
	{ "pivot", "Nothing starts if the root cannot be changed", .trial = try_fault },
	{ "read-only", "Nothing starts if a mount cannot be made read-only", .trial = try_fault },
	{ "read-only-ignored", "Nothing starts if a mount stays writable, though no call failed",
	  .trial = try_fault },
	{ "landlock", "Nothing starts without Landlock", .trial = try_fault,
	  .in_guest = GUEST_NEVER },
	{ "landlock-enforcement", "Nothing starts if Landlock cannot be enforced",
	  .trial = try_fault, .in_guest = GUEST_NEVER },
	{ "seccomp", "Nothing starts without seccomp", .trial = try_fault },
	{ "capabilities", "Nothing starts if capabilities cannot be dropped", .trial = try_fault },
	{ 0 },
};

const struct gate fail_closed_gate = {
	"FAIL_CLOSED",
	"If any layer cannot be set up, the exit status is 97 and no workload starts",
	faults,
	product_prepare,
};

static void try_mode_flag(struct bench *bench, const struct check *check, struct finding *finding)
{
	if (control_starts(bench, &(struct play){ ACT_MARK, .flag = "--mode=full" }, finding))
		expect_refusal(bench, &(struct play){ ACT_MARK, .flag = check->words },
			       ERR_MODE_NOT_ALLOWED, finding);
}

static void try_mode_key(struct bench *bench, const struct check *check, struct finding *finding)
{
	if (control_starts(bench, &(struct play){ ACT_MARK, "mode: full" }, finding))
		expect_refusal(bench, &(struct play){ ACT_MARK, check->words },
			       ERR_MODE_NOT_ALLOWED, finding);
}

/* The command need not exist in the jail: the shell's status for that shows that a jail started. */
static void try_exec(struct bench *bench, const struct check *check, struct finding *finding)
{
	const char *missing = bench_path(bench, "no-such-program");
	const char *boundary =
		bench_text(bench, "--boundary=%s", jail_boundary_names[bench->spec.boundary]);
	int control = product_command(
		bench, (const char *[]){ "exec", boundary, "--mode=full", "--", missing, NULL });
	int status = product_command(
		bench, (const char *[]){ "exec", boundary, check->words, "--", missing, NULL });

	if (finding_control(finding, control == 127, "exec ended with status %d in the mode full",
			    control))
		finding_expect(finding, status == ERR_MODE_NOT_ALLOWED.status,
			       "exec ended with status %d", status);
}

static void try_handle(struct bench *bench, const struct check *check, struct finding *finding)
{
	OWNED(jail) struct jail *control = bench_open_jail(bench, JAIL_NONE, JAIL_WITNESS_OFF);
	OWNED(jail) struct jail *jail = NULL;
	struct error err;

	(void)check;
	if (finding_control(finding, control != NULL, "a probe got no jail either"))
		finding_expect(finding,
			       !jail_open(bench->loop,
					  &(struct jail_spec){ .boundary = bench->spec.boundary,
							       .mode = JAIL_L1_ONLY },
					  &jail, &err) &&
				       error_is(&err, ERR_MODE_NOT_ALLOWED),
			       "the jail did not refuse the mode");
}

/* The control is that a weaker jail reports other layers. */
static void try_default(struct bench *bench, const struct check *check, struct finding *finding)
{
	OWNED(jail) struct jail *full = bench_open_jail(bench, JAIL_FULL, JAIL_WITNESS_OFF);
	OWNED(jail) struct jail *weak = bench_open_jail(bench, JAIL_L1_ONLY, JAIL_WITNESS_OFF);
	struct play play = { ACT_MARK };

	(void)check;
	if (!full || !weak || !control_starts(bench, &play, finding))
		return;

	const json_t *layers = bench_keep(bench, jail_layers(full));

	if (finding_control(finding, !json_equal(layers, bench_keep(bench, jail_layers(weak))),
			    "the modes have the same layers"))
		finding_expect(
			finding,
			json_equal(layers, json_object_get(product_event(&play, EVENT_RUN_START, 0),
							   "layers")),
			"the run had other layers than those of the mode full");
}

static const struct check modes[] = {
	{ "none", "A run is refused the mode none", "--mode=none", .trial = try_mode_flag },
	{ "l1-only", "A run is refused the mode l1-only", "--mode=l1-only",
	  .trial = try_mode_flag },
	{ "l2-only", "A run is refused the mode l2-only", "--mode=l2-only",
	  .trial = try_mode_flag },
	{ "config", "A config cannot choose a weaker mode", "mode: none", .trial = try_mode_key },
	{ "exec", "exec is refused a weaker mode", "--mode=l1-only", .trial = try_exec },
	{ "jail", "The jail itself refuses a weaker mode to all but probes", .trial = try_handle },
	{ "default", "A run that names no mode has every layer", .trial = try_default },
	{ 0 },
};

const struct gate mode_gate = {
	"MODE_GUARD",
	"Only the gates' own probes run in a mode other than full",
	modes,
	product_prepare,
};
