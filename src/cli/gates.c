/* agent-cage gates */
#include "gates/gates.h"

#include <stdio.h>
#include <string.h>

#include "broker/kill_switch.h"
#include "broker/user.h"
#include "cli/command.h"
#include "cli/machine.h"
#include "gates/admit.h"
#include "gates/worker.h"

/* `*only` ends with NULL, and the caller frees it. */
static bool choose(const char *names, enum jail_boundary boundary, const struct gate ***only,
		   struct error *err)
{
	OWNED(str) char *list = string_copy(names);
	size_t count = 0;

	for (char *rest = list; rest;) {
		const struct gate **gate = ARRAY_PUSH(*only, count);

		if (!gate_find(strsep(&rest, ","), gate, err))
			return error_wrap(err, "--only");
		if (!gate_applies(*gate, boundary))
			return error_set(err, ERR_USAGE, "--only: %s is no gate of the boundary %s",
					 (*gate)->name, jail_boundary_names[boundary]);
	}
	*ARRAY_PUSH(*only, count) = NULL;
	return true;
}

static bool work(const char *name, struct gate_target target, struct error *err)
{
	const struct gate *gate;

	if (!gate_find(name, &gate, err))
		return false;

	OWNED(json) json_t *result = worker_run(gate, target);

	command_print_json(result);
	return true;
}

/* The result is shown before it is stored, so that a folder that cannot be written loses nothing.
 */
static bool present(const struct arguments *arguments, const json_t *evidence, struct error *err)
{
	OWNED(buffer) struct buffer summary = { 0 };
	OWNED(str) char *folder = NULL;

	gates_summarise(evidence, &summary);
	if (arguments_has(arguments, "json"))
		command_print_json(evidence);
	else
		(void)fputs(buffer_text(&summary), stdout);
	(void)fflush(stdout);
	if (!gates_write(evidence, arguments_get(arguments, "evidence") ?: "evidence", &folder,
			 err))
		return error_wrap(err, "--evidence");
	(void)fprintf(stderr, "The evidence is in %s\n", folder);
	return true;
}

static bool run_gates(const struct arguments *arguments, struct gate_target target,
		      struct error *err)
{
	const char *names = arguments_get(arguments, "only");
	const char *user = arguments_get(arguments, "user");
	OWNED(memory) const struct gate **only = NULL;
	OWNED(json) json_t *evidence = NULL;

	if ((names && !choose(names, target.boundary, &only, err)) ||
	    (user && !user_become(user, err)) ||
	    !gates_run(&(struct gates_request){ arguments_runs(arguments), target, only },
		       &evidence, err))
		return false;
	gates_remember(evidence, target);

	bool stored = present(arguments, evidence, err);

	return gates_passed(evidence, ERR_GATES_FAILED, err) && stored;
}

static bool print_standing(const struct arguments *arguments, struct gate_target target,
			   struct error *err)
{
	OWNED(json) json_t *standing = gates_standing(target);
	const json_t *last = json_object_get(standing, "last");
	bool admitted = json_get_bool(standing, "admitted", false);

	if (arguments_has(arguments, "json"))
		command_print_json(standing);
	else if (admitted)
		command_print_safely(
			string_format(
				"The gates passed on this machine and build at %s.",
				json_get_text_or(json_object_get(standing, "gates"), "ts", "")),
			TEXT_ONE_LINE);
	(void)fflush(stdout);
	if (admitted)
		return true;
	if (!last)
		return error_set(err, ERR_GATES_NOT_PASSED,
				 "the gates have not yet run in full on this machine and build, as "
				 "it is now");
	return gates_passed(last, ERR_GATES_NOT_PASSED, err) &&
	       error_set(err, ERR_GATES_NOT_PASSED,
			 "the last pass of the gates was withdrawn; run 'agent-cage gates' again");
}

static bool check_status_flags(const struct arguments *arguments, struct error *err)
{
	static const char *const for_a_run[] = { "only", "evidence", "user", "worker" };

	for (size_t i = 0; i < COUNT_OF(for_a_run); i++)
		if (arguments_has(arguments, for_a_run[i]))
			return !arguments_misuse(arguments, err, "--status takes no --%s",
						 for_a_run[i]);
	return true;
}

static int run(const struct arguments *arguments, struct error *err)
{
	const char *worker = arguments_get(arguments, "worker");
	bool only_asks = arguments_has(arguments, "status");
	OWNED(str) char *image = NULL;
	struct jail_spec spec = { 0 };

	if (!(only_asks ? check_status_flags(arguments, err)
			: kill_switch_check(arguments_runs(arguments), err)) ||
	    !machine_read_flags(arguments, &spec, &image, err))
		return err->status;

	const struct gate_target target = { spec.boundary, image };

	if (only_asks)
		return print_standing(arguments, target, err) ? 0 : err->status;

	bool ok = worker ? work(worker, target, err) : run_gates(arguments, target, err);

	return ok ? 0 : err->status;
}

static const struct flag flags[] = {
	{ "evidence", "DIR", "Where to make the folder of results (default ./evidence)" },
	{ "image", "DIR", "The jail's root (default: the host's /usr)" },
	FLAG_BOUNDARY,
	{ "only", "GATE,...", "Run only these gates; that never admits a run" },
	{ "status", NULL, "Run no gate; exit 0 if they have passed here, and 77 if not" },
	{ "user", "NAME", "When started as root, become this user first" },
	{ "runs", "DIR", "The runs folder whose kill switch to obey; nothing is written there" },
	FLAG_JSON,
	{ "worker", "GATE", "Internal: how this command starts each gate" },
	{ 0 },
};

const struct command gates_command = {
	.name = "gates",
	.usage = "[--boundary NAME] [--image DIR] [--only GATE,...|--status] [--json]",
	.summary = "Prove on this machine that the jail and the broker contain a workload",
	.details = "Each check makes a harmless attempt on a fixture of its own. It passes only if "
		   "the\n"
		   "attempt works with the protection off, and fails with it on. The exit status "
		   "is 0\n"
		   "if every gate is TESTED_PASS, 2 under the kill switch, and otherwise 1.",
	.flags = flags,
	.run = run,
};
