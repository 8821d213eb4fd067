/* `agent-cage doctor`: tries a real launch, and says what this machine's kernel offers a jail. */
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "broker/kill_switch.h"
#include "cage/jail.h"
#include "cli/command.h"

/* What the trial launch showed. */
struct trial {
	struct error failure; /* empty if the command ran */
	json_t *layers;
	bool saw_exec;
	long landlock_abi;
	struct error gvisor_failure; /* likewise, behind that boundary */
};

struct feature {
	const char *name;
	bool (*is_present)(const struct trial *trial, const char *layer);
	const char *layer; /* for has_layer */
	bool required;
	const char *cost; /* of its absence */
	const char *remedy;
};

static bool setting_is(const char *path, const char *value)
{
	OWNED(buffer) struct buffer text = { 0 };
	struct error ignored;

	return file_read(AT_FDCWD, path, 64, &text, &ignored) && string_is(text.data, value);
}

static bool has_launched(const struct trial *trial, const char *unused)
{
	(void)unused;
	return !trial->failure.code[0];
}

static bool has_namespaces(const struct trial *trial, const char *unused)
{
	return has_launched(trial, unused) ||
	       !(strstr(trial->failure.message, "namespaces") ||
		 setting_is("/proc/sys/user/max_user_namespaces", "0\n"));
}

static bool has_seccomp(const struct trial *trial, const char *unused)
{
	uint32_t action = SECCOMP_RET_ERRNO;

	return has_launched(trial, unused) ||
	       syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0;
}

/* If the launch failed for another reason, the kernel's word is all that there is. */
static bool has_landlock(const struct trial *trial, const char *unused)
{
	return has_launched(trial, unused) ||
	       (trial->landlock_abi >= 2 && !strstr(trial->failure.message, "Landlock"));
}

static bool has_layer(const struct trial *trial, const char *layer)
{
	return json_list_has(trial->layers, layer);
}

static bool has_scopes(const struct trial *trial, const char *unused)
{
	(void)unused;
	return has_layer(trial, "landlock-signals") &&
	       has_layer(trial, "landlock-abstract-sockets");
}

static bool has_witness(const struct trial *trial, const char *unused)
{
	(void)unused;
	return trial->saw_exec;
}

static bool has_gvisor(const struct trial *trial, const char *unused)
{
	(void)unused;
	return !trial->gvisor_failure.code[0];
}

static const struct feature features[] = {
	{ "launch", has_launched, NULL, true, "nothing can run", "see the error below" },
	{ "user-namespaces", has_namespaces, NULL, true, "nothing can run",
	  "on Ubuntu 24.04 install packaging/apparmor/agent-cage; in Docker use the Sysbox "
	  "runtime, "
	  "or seccomp=unconfined and systempaths=unconfined" },
	{ "seccomp", has_seccomp, NULL, true, "nothing can run",
	  "use a kernel with CONFIG_SECCOMP_FILTER" },
	{ "landlock", has_landlock, NULL, true, "nothing can run",
	  "use Linux 5.19 or later, with landlock in the lsm= boot parameter" },
	{ "landlock-truncate", has_layer, "landlock-truncate", false,
	  "only the read-only mounts stop truncation of files", "use Linux 6.2 or later" },
	{ "landlock-scopes", has_scopes, NULL, false,
	  "only the namespaces stop signals and abstract sockets", "use Linux 6.12 or later" },
	{ "landlock-sockets", has_layer, "landlock-sockets", false,
	  "a Unix socket inside a mounted folder can be connected to",
	  "mount no folder that holds a socket, or use a kernel with Landlock ABI 9" },
	{ "witness", has_witness, NULL, false,
	  "containment is the same, but runs do not record what commands did",
	  "kernel.yama.ptrace_scope must be below 3, and no other seccomp listener may be in "
	  "place: "
	  "on WSL2, turn off mirrored networking" },
	{ "killable-waits", has_layer, "seccomp-wait-killable", false,
	  "a signal can make a call be recorded twice, and a machine with root cannot start",
	  "use Linux 5.19 or later" },
	{ "memory-cgroup", has_layer, "memory-cgroup", false,
	  "a watchdog bounds memory; it can be briefly overshot, and misses the kernel's own",
	  "set AGENT_CAGE_CGROUP to a delegated cgroup v2 folder: see docs/reference/jail.md" },
	{ "gvisor", has_gvisor, NULL, false,
	  "the boundary gvisor, and so a machine with root, cannot start",
	  "install runsc 20240729 or later: see docs/reference/gvisor.md" },
};

static void note_sighting(void *context, const struct jail_sighting *sighting)
{
	((struct trial *)context)->saw_exec |= sighting->kind == JAIL_SAW_EXEC && sighting->argv[0];
}

static void try_launch(struct trial *trial)
{
	const struct jail_spec spec = { .witness = JAIL_WITNESS_OPENS,
					.on_sighting = note_sighting,
					.context = trial };
	const struct jail_command command = { .argv = (const char *const[]){ "true", NULL },
					      .timeout_ms = 60000 };
	OWNED(loop) struct loop *loop = loop_new();
	OWNED(jail) struct jail *jail = NULL;
	OWNED(jail_result) struct jail_result result = { 0 };

	trial->landlock_abi = syscall(SYS_landlock_create_ruleset, NULL, 0, 1 /* the ABI */);
	if (!jail_open(loop, &spec, &jail, &trial->failure) ||
	    !jail_run(jail, &command, &result, &trial->failure))
		return;
	trial->layers = jail_layers(jail);
	if (result.exit_status != 0)
		error_fill(&trial->failure, ERR_JAIL_SETUP_FAILED,
			   "the jail stands, but 'true' ended with %d in it (%.200s); the host's "
			   "programs "
			   "must be under /usr, or use an image",
			   result.exit_status, buffer_text(&result.output));
}

static void try_gvisor(struct trial *trial)
{
	const struct jail_spec spec = { .boundary = JAIL_GVISOR, .root = true };
	OWNED(loop) struct loop *loop = loop_new();
	OWNED(jail) struct jail *jail = NULL;

	if (jail_open(loop, &spec, &jail, &trial->gvisor_failure))
		trial->gvisor_failure = (struct error){ 0 };
}

/* The launch's own words name the cause. */
static const char *remedy_of(const struct feature *row, const struct trial *trial)
{
	return row->is_present == has_gvisor && !has_gvisor(trial, NULL)
		       ? trial->gvisor_failure.message
		       : row->remedy;
}

static json_t *describe(const struct trial *trial)
{
	json_t *rows = json_array();
	struct utsname system = { 0 };

	(void)uname(&system);
	for (const struct feature *row = features; row < features + COUNT_OF(features); row++)
		json_push(rows, json_pack("{s:s, s:b, s:b, s:s, s:o}", "name", row->name, "present",
					  row->is_present(trial, row->layer), "required",
					  row->required, "cost", row->cost, "remedy",
					  json_from_text(remedy_of(row, trial))));
	return json_pack(
		"{s:b, s:o, s:o, s:i, s:o, s:o}", "ok", has_launched(trial, NULL), "kernel",
		json_from_text(system.release), "machine", json_from_text(system.machine),
		"landlockAbi", trial->landlock_abi > 0 ? (int)trial->landlock_abi : 0, "layers",
		trial->layers ? json_incref(trial->layers) : json_array(), "features", rows);
}

static void print_report(const json_t *report)
{
	const json_t *row;
	size_t i;

	printf("Linux %s on %s, Landlock ABI %d\n\n", json_get_text(report, "kernel"),
	       json_get_text(report, "machine"), (int)json_get_integer(report, "landlockAbi", 0));
	json_array_foreach (json_object_get(report, "features"), i, row) {
		bool present = json_get_bool(row, "present", false);
		const char *absent = json_get_bool(row, "required", false) ? "FAIL" : "no";

		printf("%-5s %-18s without it: %s\n", present ? "yes" : absent,
		       json_get_text(row, "name"), json_get_text(row, "cost"));
		if (!present)
			printf("%-24s remedy: %s\n", "", json_get_text(row, "remedy"));
	}
	if (json_get_bool(report, "ok", false))
		printf("\nA jail starts here. 'agent-cage gates' tests that it holds.\n");
}

static int run(const struct arguments *arguments, struct error *err)
{
	struct trial trial = { 0 };

	if (!kill_switch_check("runs", err))
		return err->status;
	try_launch(&trial);
	try_gvisor(&trial);

	OWNED(json) json_t *report = describe(&trial);

	json_decref(trial.layers);
	if (arguments_has(arguments, "json"))
		command_print_json(report);
	else
		print_report(report);
	*err = trial.failure;
	return err->status;
}

static const struct flag flags[] = { FLAG_JSON, { 0 } };

const struct command doctor_command = {
	.name = "doctor",
	.usage = "[--json]",
	.summary = "Try a launch, and list what this machine offers a jail",
	.details = "Exits 0 if a jail starts, and 97 with the cause and the remedy if not.",
	.flags = flags,
	.run = run,
};
