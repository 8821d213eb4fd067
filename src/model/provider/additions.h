/*
 * What is added to every call: the API key, and the config's `headers` and `query`.
 *
 * Runs in:  the broker, before a run starts.
 * Trusts:   the config and the environment, which are the operator's.
 * Promises: whatever comes from a variable is a key. Only its variable's name is held here.
 */
#pragma once

#include "base/json.h"

/* Empty when zeroed. */
struct additions {
	/* Each maps a name to a text, or to {env, prefix?}. A header's name is in lower case. */
	json_t *headers, *query;
	json_t *key_envs; /* a list of the variables that those name, each once */
};

/*
 * `key_env` may be NULL, and `key_header` is NULL for `Authorization: Bearer`. Fails with
 * MODEL_CONFIG. Free `out` whatever happens.
 */
MUST_CHECK bool additions_read(const json_t *config, const char *key_env, const char *key_header,
			       struct additions *out, struct error *err);

/* Fails with MODEL_KEY_MISSING unless each variable holds a key. `model` is for the message. */
MUST_CHECK bool additions_check_keys(const struct additions *additions, const char *model,
				     struct error *err);

void additions_free(struct additions *additions);
