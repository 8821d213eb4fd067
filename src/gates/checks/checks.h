/* The gates, each defined in a file of this folder, and the trials that several of them use. */
#pragma once

#include "gates/product.h"

extern const struct gate secrets_gate, filesystem_gate, network_gate, process_gate, privilege_gate,
	syscall_gate, limits_gate, fail_closed_gate, observer_gate, kill_switch_gate,
	broker_death_gate, log_gate, honeypot_gate, paid_gate, mode_gate, contract_gate, reset_gate,
	gateway_gate, internet_gate, guard_gate, guest_root_gate;

/* The check's words name a fixture. The control mounts another. */
void trial_mount_is_refused(struct bench *bench, const struct check *check,
			    struct finding *finding);
