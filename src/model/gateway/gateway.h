/*
 * The gateway: lets a foreign workload call the run's model, with no key and no network.
 *
 * Runs in:  the broker. The HTTP itself is parsed by a confined process (server/).
 * Hostile:  that process, as much as the workload behind it.
 * Promises: a request reaches the provider only through the allow-list, the pin, the budget and the
 *           record. What the workload gets of a reply is written from what was recorded, once the
 *           hooks have agreed.
 */
#pragma once

#include "model/gateway/codes.h"
#include "model/gateway/hooks.h"

struct gateway;

/* Borrows `listener`. Turns the model's loop until the process says that it is confined. */
MUST_CHECK bool gateway_open(struct model *model, int listener, const struct gateway_hooks *hooks,
			     struct gateway **out, struct error *err);

/* Fails with HELPER_FAILED if its process is dying, of which the workload may hear before we do. */
MUST_CHECK bool gateway_check(const struct gateway *gateway, struct error *err);

/* Gives up the calls under way, which is recorded. Not from inside a hook. Accepts NULL. */
void gateway_close(struct gateway *gateway);
