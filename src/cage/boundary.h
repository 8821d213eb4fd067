/*
 * A boundary is what stands between a workload and the host. Its row holds all that is particular
 * to it. The layout, commands, files and limits are the same behind every one.
 */
#pragma once

#include "cage/handle.h"

struct boundary {
	/*
	 * Sets up every layer of the mode, and fills in the jail's `warden`, `warden_socket`,
	 * `slots` and `ready`. From then on the sockets speak launcher/wire.h.
	 */
	bool (*start)(struct jail *jail, const struct jail_spec *spec, struct error *err);
	/* Returns once every process is dead, with `warden` at 0. It may follow a failed start. */
	void (*stop)(struct jail *jail);
	json_t *(*layers)(const struct jail *jail);

	/* NULL if this jail can have no witness. The others are then never used. */
	struct witness *(*witness_new)(struct jail *jail, enum jail_witness_level level);
	/* For jail_watch. It may take over `*fd`, the open file. Sets errno on failure. */
	bool (*witness_watch)(struct witness *witness, const char *path, int *fd);
	bool (*witness_relabel)(struct witness *witness, uint64_t label);
	/* These two are NULL for a witness that sees each call before it is carried out. */
	void (*witness_expect)(struct witness *witness); /* a command is about to start */
	void (*witness_hear)(struct witness *witness);	 /* for jail_hear_witness */
	/* A command is done: reports what was counted, or found after the fact. */
	void (*witness_catch_up)(struct witness *witness, size_t lineage);
	/* The jail has ended. */
	void (*witness_stop)(struct witness *witness);
	void (*witness_free)(struct witness *witness);
};

/* By enum jail_boundary. */
extern const struct boundary boundaries[];
