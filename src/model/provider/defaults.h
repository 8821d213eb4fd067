/*
 * What a provider must be asked for in a request of our own: room to think, the text of its
 * reasoning, and caching. Runs in the broker, and trusts the settings.
 */
#pragma once

#include "model/settings.h"

/* The part of `defaults_add` that a translated request needs too. */
void defaults_ask_for_cache(const struct model_settings *settings, json_t *request);

/* For a request that already has the operator's parameters, which it leaves as they are. */
void defaults_add(const struct model_settings *settings, json_t *request);
