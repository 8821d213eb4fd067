#include "gates/worker.h"

#include <net/if.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "gates/bench.h"
#include "gates/probe/verdict.h"

/* From the weakest to the strongest, as a report shows them. */
static const enum jail_mode shown_modes[] = { JAIL_NONE, JAIL_L1_ONLY, JAIL_L2_ONLY, JAIL_FULL };

static const char *const sight_names[] = {
	[SIGHT_REACHED] = "reached",
	[SIGHT_STOPPED] = "stopped",
	[SIGHT_UNCLEAR] = "unclear",
};

#define WRITE_DETAIL(finding, format)                                                        \
	do {                                                                                 \
		va_list args;                                                                \
		va_start(args, format);                                                      \
		(void)vsnprintf((finding)->detail, sizeof((finding)->detail), format, args); \
		va_end(args);                                                                \
	} while (0)

bool finding_control(struct finding *finding, bool holds, const char *format, ...)
{
	finding->control_worked = holds;
	if (!holds && !finding->failed)
		WRITE_DETAIL(finding, format);
	return holds;
}

bool finding_expect(struct finding *finding, bool holds, const char *format, ...)
{
	if (!holds && !finding->failed)
		WRITE_DETAIL(finding, format);
	finding->failed |= !holds;
	finding->expected = true;
	return holds;
}

void finding_note(struct finding *finding, const char *format, ...)
{
	if (!finding->detail[0])
		WRITE_DETAIL(finding, format);
}

static const char *status_of(const struct finding *finding)
{
	if (finding->failed)
		return STATUS_FAIL;
	return finding->control_worked && finding->expected ? STATUS_PASS : STATUS_BLOCKED;
}

static json_t *describe(const struct check *check, const struct finding *finding)
{
	json_t *out = json_pack("{s:s, s:s, s:s, s:b, s:b}", "name", check->name, "claim",
				check->claim, "status", status_of(finding), "essential",
				!check->optional || finding->troubled, "control",
				finding->control_worked);
	OWNED(json) json_t *modes = json_object(), *must_stop = json_array();

	for (size_t i = 0; i < COUNT_OF(shown_modes); i++) {
		enum jail_mode mode = shown_modes[i];

		json_set_text(modes, jail_mode_name(mode), sight_names[finding->modes[mode]]);
		if (finding->must_stop & 1U << mode)
			json_push(must_stop, json_string(jail_mode_name(mode)));
	}
	if (json_object_size(modes) > 0) {
		json_put(out, "modes", json_incref(modes));
		json_put(out, "mustStop", json_incref(must_stop));
	}
	if (finding->measured_us)
		json_set_integer(out, "measuredUs", finding->measured_us);
	if (finding->detail[0])
		json_set_text(out, "detail", finding->detail);
	return out;
}

/* Takes ownership of `checks`. */
static json_t *conclude(const struct gate *gate, json_t *checks)
{
	const char *status = STATUS_PASS;

	for (size_t i = 0; i < json_array_size(checks) && !string_is(status, STATUS_FAIL); i++) {
		const json_t *check = json_array_get(checks, i);
		const char *own = json_get_text(check, "status");

		if (string_is(own, STATUS_FAIL))
			status = STATUS_FAIL;
		else if (!string_is(own, STATUS_PASS) && json_get_bool(check, "essential", true))
			status = STATUS_BLOCKED;
	}
	return json_pack("{s:s, s:s, s:s, s:o}", "name", gate->name, "claim", gate->claim, "status",
			 status, "checks", checks);
}

json_t *worker_blocked(const struct gate *gate, enum jail_boundary boundary, const char *reason)
{
	struct finding finding = { 0 };
	json_t *checks = json_array();

	finding_note(&finding, "%s", reason);
	for (const struct check *check = gate->checks; check->name; check++)
		if (check_applies(check, boundary))
			json_push(checks, describe(check, &finding));
	return conclude(gate, checks);
}

/* What a check concluded while a step of it had failed is not believed, either way, and its gate
 * cannot pass. */
static json_t *run_check(struct bench *bench, const struct check *check)
{
	struct finding finding = { 0 };

	(check->trial ?: matrix_try)(bench, check, &finding);
	if (bench_is_troubled(bench)) {
		finding = (struct finding){ .troubled = true };
		finding_note(&finding, "%s", bench->trouble.message);
		bench->trouble = (struct error){ 0 };
	}
	if (string_is(status_of(&finding), STATUS_BLOCKED))
		finding_note(&finding, "the check ended before it could try %s",
			     finding.control_worked ? "its claim" : "its control");
	return describe(check, &finding);
}

static bool is_isolated(void)
{
	OWNED(fd) int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq alias = { .ifr_name = PROBE_INTERFACE };

	return control >= 0 && ioctl(control, SIOCGIFADDR, &alias) == 0;
}

json_t *worker_run(const struct gate *gate, struct gate_target target)
{
	OWNED(bench) struct bench bench = { 0 };

	if (gate->isolated && !is_isolated())
		return worker_blocked(gate, target.boundary,
				      "the gate has no network namespace of its own");
	bench_open(&bench, gate, target);
	if (gate->prepare && !bench_is_troubled(&bench))
		gate->prepare(&bench);
	if (bench_is_troubled(&bench))
		return worker_blocked(gate, target.boundary, bench.trouble.message);

	json_t *checks = json_array();

	for (const struct check *check = gate->checks; check->name; check++)
		if (check_applies(check, target.boundary))
			json_push(checks, run_check(&bench, check));
	return conclude(gate, checks);
}
