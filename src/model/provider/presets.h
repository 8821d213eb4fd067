/* The providers that can be named before the slash in `model: PROVIDER/NAME`. Constant data. */
#pragma once

#include <stdbool.h>

struct model_preset {
	const char *name;
	const char *base_url;
	const char *key_env;	/* sent to `base_url` and nowhere else; NULL for a keyless server */
	const char *api;	/* its default wire format */
	const char *key_header; /* NULL for `Authorization: Bearer` */
	const char *output_cap; /* what its Chat Completions call the cap; NULL for `max_tokens` */
	bool always_paid;
	const char *home_api;	     /* in place of `api` at `base_url`; may be NULL */
	const char *gemini_base_url; /* in place of `base_url`, for `api: gemini`; may be NULL */
};

/* Ends with a row that has no name. */
extern const struct model_preset model_presets[];
