/* Finding gVisor's program, which is an optional dependency. */
#pragma once

#include "base/error.h"

#define RUNSC_VARIABLE "AGENT_CAGE_RUNSC"
#define RUNSC_OLDEST_VERSION 20240729U

struct runsc {
	char *path;	  /* holds no link */
	unsigned version; /* the date of its release, as YYYYMMDD */
};

/* Fails with JAIL_SETUP_FAILED, and says how to get one, if it is missing or too old. */
MUST_CHECK bool runsc_find(struct runsc *runsc, struct error *err);

void drop_runsc(struct runsc *runsc);
