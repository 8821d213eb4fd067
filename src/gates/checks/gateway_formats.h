/* What GATEWAY_ISOLATION tries in all four wire formats. */
#pragma once

#include "gates/product.h"

/* The ways in which a request can make a provider act outside the jail. */
enum harm { HARM_TOOL, HARM_URL, HARM_STATE, HARM_COUNT };

struct format_trial {
	enum harm harm;		   /* tried in each format, and not translated */
	const char *translated_to; /* or, if set, every harm in each format but this one */
};

/* The check's data is a format_trial. */
void trial_each_format(struct bench *bench, const struct check *check, struct finding *finding);

/* A call that the gateway remembers comes back with a URL, in arguments that look like an item. */
void trial_remembered_call(struct bench *bench, const struct check *check, struct finding *finding);
