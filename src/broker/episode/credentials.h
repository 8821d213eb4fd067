/* Keeps the operator's API keys out of the jail and the record, whatever the workload is. */
#pragma once

#include "broker/episode/plan.h"

/*
 * Looks for the run's own keys, and for those in the presets' variables. Fails with KEY_EXPOSED if
 * the config holds one, and with MOUNT_REFUSED if a small file at the top of a mount does.
 */
MUST_CHECK bool credentials_check(struct run_plan *plan, struct error *err);

/* The same for the keys of one more of the run's models. */
MUST_CHECK bool credentials_check_keys(const struct run_plan *plan,
				       const struct model_settings *settings, struct error *err);
