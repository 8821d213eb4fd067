/*
 * Which model a run calls and how, read from the run config, and the locks on paid providers.
 *
 * Runs in:  the broker, before a run starts.
 * Trusts:   the config and the environment, which are the operator's.
 * Promises: settings exist for a paid provider only if all three locks are open. They name the
 *           variables that hold keys, and never hold a key.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"
#include "model/provider/additions.h"
#include "model/provider/budget.h"
#include "model/provider/presets.h"
#include "model/provider/prices.h"

#define MODEL_ALLOW_PAID_ENV "AGENT_CAGE_ALLOW_PAID"

struct model_settings {
	const struct model_preset *preset;
	const struct wire *wire;
	char *model;		   /* PROVIDER/NAME, as written */
	const char *name;	   /* its NAME part */
	char *base_url;		   /* without a final slash */
	char *ca_file, *ca_folder; /* both NULL for the system's certificates */
	struct additions additions;
	bool loopback, stream;
	bool translate;		   /* a relayed request in another format is sent in `wire` */
	json_t *parameters;	   /* laid over every request that we build; may be NULL */
	int64_t max_output_tokens; /* 0 for the provider's default */
	int64_t own_output_cap;	   /* of a request of our own: that, or what its format demands */
	int64_t request_timeout_ms, stall_timeout_ms;
	int64_t retries;
	struct model_prices prices;
	struct budget_limits budget;
};

/*
 * `config` is a whole run config that has passed model_keys; `policy.allowPaid` is read too.
 * Fails with PAID_NOT_ALLOWED, MODEL_KEY_MISSING or MODEL_CONFIG.
 */
MUST_CHECK bool model_settings_read(const json_t *config, struct model_settings *out,
				    struct error *err);
void model_settings_free(struct model_settings *settings);

/* Makes a config name a free model that cannot be reached, for a plan that is only looked at. */
void model_settings_make_free(json_t *config);
