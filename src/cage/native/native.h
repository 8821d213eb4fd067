/* The broker's side of the native boundary: namespaces, seccomp and Landlock, by the launcher. */
#pragma once

#include "cage/handle.h"
#include "cage/plan.h"

/* As boundary.h describes them. */
MUST_CHECK bool native_start(struct jail *jail, const struct jail_spec *spec, struct error *err);
void native_stop(struct jail *jail);
json_t *native_layers(const struct jail *jail);

/* The two halves of native_start, for a boundary that lies inside this one. */
MUST_CHECK bool native_begin(struct jail *jail, const struct jail_spec *spec,
			     const struct outer_jail *outer, struct error *err);
MUST_CHECK bool native_await(struct jail *jail, struct error *err);
