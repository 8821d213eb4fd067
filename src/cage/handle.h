/* The inside of `struct jail`, shared by the files that implement jail.h and by nothing else. */
#pragma once

#include "base/file.h"
#include "cage/jail.h"
#include "cage/native/launcher/wire.h"
#include "cage/usage.h"

/* The order of the listeners, from SLOT_PORT on. */
enum { PORT_OF_GATEWAY, PORT_OF_TOOLS, PORTS_OF_SPEC };

_Static_assert(PORTS_OF_SPEC + JAIL_MAX_PORTS == WIRE_PORTS, "each port needs a slot");

/* What the listener with that place is for. Its number is 0 if there is none. */
struct jail_port jail_spec_port(const struct jail_spec *spec, size_t place);

struct jail {
	struct loop *loop;
	const struct boundary *boundary;
	struct jail_limits limits;
	enum jail_mode mode;
	char *workdir;
	void (*on_sighting)(void *context, const struct jail_sighting *sighting);
	void (*on_local)(void *context, const struct jail_sighting *sighting, struct jail_port to);
	bool (*name_matters)(void *context, const char *name);
	struct jail_usage usage;
	void (*on_limit)(void *context, const char *limit, uint64_t label);
	void *context;

	pid_t warden; /* 0 once the jail has ended */
	int warden_socket;
	int slots[SLOT_COUNT];
	struct guest *guest;	 /* NULL without a guest kernel */
	struct network *network; /* likewise */
	int resolver;		 /* kept from the witness, for jail_take_resolver; or -1 */
	struct wire_ready ready;
	struct watch *warden_watch, *keeper_watch, *init_watch;
	const struct tree *populated; /* what the workspace started as, if it is an overlay */
	struct names mounted;	      /* the mounts in the workspace, from its top */
	bool expired;
	bool home_is_filled;
	bool only_init; /* no command has started since init last found itself alone */
	bool was_full[LIMIT_COUNT];

	uint32_t first_mark; /* marks count down from here, one for each lineage */
	struct lineage *lineages;
	size_t lineage_count;
	size_t branch_count;
	size_t latest_command; /* its lineage */
	struct running *running;
	size_t running_count;
	struct stream *streams;
	struct witness *witness; /* NULL when not witnessed */
};
