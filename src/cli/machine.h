/* The flags that say what kind of jail a command opens. */
#pragma once

#include "cage/jail.h"
#include "cli/command.h"

#define FLAG_BOUNDARY                                                                     \
	{                                                                                 \
		"boundary", "NAME", "native (the default), or gvisor for a second kernel" \
	}
#define FLAGS_OF_MACHINE                                                                \
	{ "workdir", "PATH", "Where the workspace lies (default /workspace)" },         \
	{                                                                               \
		"root", NULL, "Be root under gVisor, with a system that can be changed" \
	}

/* Reads those flags and --image into `spec`, which borrows the caller's `*image`. */
MUST_CHECK bool machine_read_flags(const struct arguments *arguments, struct jail_spec *spec,
				   char **image, struct error *err);
