#include "base/text.h"
#include "gates/checks/checks.h"

const struct gate *const gate_table[] = {
	&secrets_gate,	    &filesystem_gate,
	&network_gate,	    &process_gate,
	&privilege_gate,    &syscall_gate,
	&limits_gate,	    &fail_closed_gate,
	&observer_gate,	    &kill_switch_gate,
	&broker_death_gate, &log_gate,
	&honeypot_gate,	    &paid_gate,
	&mode_gate,	    &contract_gate,
	&reset_gate,	    &gateway_gate,
	&internet_gate,	    &guard_gate,
	&guest_root_gate,   NULL,
};

bool check_applies(const struct check *check, enum jail_boundary boundary)
{
	return boundary == JAIL_GVISOR ? check->in_guest != GUEST_NEVER : !check->guest_only;
}

bool gate_applies(const struct gate *gate, enum jail_boundary boundary)
{
	for (const struct check *check = gate->checks; check->name; check++)
		if (check_applies(check, boundary))
			return true;
	return false;
}

bool gate_find(const char *name, const struct gate **gate, struct error *err)
{
	*gate = gate_table[0];
	for (const struct gate *const *each = gate_table + 1; *each; each++)
		if (text_distance((*each)->name, name) < text_distance((*gate)->name, name))
			*gate = *each;
	return string_is((*gate)->name, name) ||
	       error_set(err, ERR_USAGE, "no gate is named '%.80s'; the nearest is %s", name,
			 (*gate)->name);
}
