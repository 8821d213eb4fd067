/* What the operator's settings change in a relayed request. Runs in the broker. */
#pragma once

#include "model/settings.h"
#include "model/wire/wire.h"

/*
 * Sets the model, the operator's parameters and the cap on output. Returns true if it also asked
 * for a usage chunk that the workload did not, which `pin_hide_usage` must then take out.
 */
bool pin_request(const struct model_settings *settings, const struct wire *wire, json_t *request);

void pin_add_instructions(const struct wire *wire, json_t *request, const char *text);

void pin_hide_usage(struct buffer *stream);
