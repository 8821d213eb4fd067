/*
 * The jail that one tool server lives in.
 *
 * Trusts:   the run's image and mounts, which are the operator's.
 * Promises: it shares no file or process with the workload's jail, or with another server's.
 */
#pragma once

#include "cage/jail.h"
#include "world/instance.h"

/* What all of a run's servers have in common. All borrowed. */
struct server_setting {
	struct instance *instance;
	const char *model;	      /* PROVIDER/NAME, which they are told; or NULL */
	const struct jail_spec *like; /* its image, mounts and hidden paths are theirs too */
	uint64_t lifetime_ms;
};

/* Only reads. Adds what a record should say of the place to `description`. */
MUST_CHECK bool server_place_describe(const json_t *definition, json_t *description,
				      struct error *err);

MUST_CHECK bool server_place_open(struct loop *loop, const struct server_setting *setting,
				  const json_t *definition, struct jail **jail, struct error *err);
