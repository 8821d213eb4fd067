/* The inside of `struct jail`, shared by the files that implement jail.h and by nothing else. */
#pragma once

#include "base/file.h"
#include "cage/jail.h"
#include "cage/native/launcher/wire.h"

/*
 * The processes that bear one label: a command's, or a branch of them that jail_relabel has split
 * off. It is kept for good, since background jobs may act long after their command is done.
 */
struct lineage {
	uint64_t label;
	size_t command; /* the index of its command's lineage: its own, unless it is a branch */
	uint64_t omitted[JAIL_SAW_SUMMARY];

	/* A branch uses these of its command. */
	unsigned limits_noticed; /* bits of enum wire_limit */
	int64_t window_start_ms; /* the witness's allowance against floods, from here on */
	uint32_t reported[JAIL_SAW_SUMMARY];
};

struct jail {
	struct loop *loop;
	struct jail_limits limits;
	enum jail_mode mode;
	void (*on_sighting)(void *context, const struct jail_sighting *sighting);
	void (*on_limit)(void *context, const char *limit, uint64_t label);
	void *context;

	pid_t warden; /* 0 once the jail has ended */
	int warden_socket;
	int slots[SLOT_COUNT];
	struct wire_ready ready;
	struct watch *warden_watch, *init_watch;
	const struct tree *populated; /* what the workspace started as, if it is an overlay */
	bool expired;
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

/* plan.c: appends the steps that build the root, in the form of launcher/wire.h. */
MUST_CHECK bool plan_root(const struct jail_spec *spec, struct buffer *steps, struct error *err);

/* remedy.c: what the operator can do about the launcher's failure. */
const char *remedy_for(const char *failure);

/* command.c */
void commands_start(struct jail *jail);
/* The jail has ended. Finishes every command, with callbacks unless `quietly`. */
void commands_end(struct jail *jail, bool quietly);
/* The index of the lineage with this mark; the latest command's if there is none. */
size_t lineage_of(const struct jail *jail, uint64_t mark);
uint32_t lineage_mark(const struct jail *jail, size_t index);
/* Finds or adds the lineage of a command that has this label. False if there is no room. */
bool lineage_branch(struct jail *jail, size_t command, uint64_t label, size_t *index);

/* files.c */

/* Until it is dropped, files are reached and made as the jail's user, even by a root broker. */
struct disguise {
	bool worn;
	int dumpable;
	int death_signal;
	pid_t parent;
};

struct disguise disguise_wear(const struct jail *jail);
void drop_disguise(const struct disguise *disguise);

/* Opens beneath `folder`, through no link and no other mount. Sets errno on failure. */
int open_beneath(int folder, const char *path, int flags, mode_t mode);

/* Opens the folder that holds `path`, making what is missing. Sets errno on failure. */
int open_parent(int folder, const char *path);

/* Turns errno into WORKSPACE_FULL or FILE_ERROR, and returns false. */
MUST_CHECK bool file_failure(const char *path, struct error *err);

/* trees.c. With a NULL jail the files are our own. */
MUST_CHECK bool tree_write(const struct jail *jail, int folder, const struct tree *files,
			   struct error *err);

/*
 * Whether an entry of the sorted tree belongs in the shared layer, or else in what is written over
 * it. Borrowed files go in the layer, and a folder goes wherever anything in it does.
 */
bool tree_needs(const struct tree *files, size_t index, bool in_layer);
