/* What the operator's settings change in a relayed request. Runs in the broker. */
#pragma once

#include "model/settings.h"
#include "model/wire/wire.h"

/*
 * Sets the model, the operator's parameters and the cap on output, in a request without its
 * history. Returns true if it also asked for a report of usage that the workload did not.
 */
bool pin_request(const struct model_settings *settings, const struct wire *wire, json_t *request);
