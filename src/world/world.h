/*
 * A world: a folder, read once into memory and checked. It never changes after that, and every
 * run makes its own instance of it (world/instance.h).
 */
#pragma once

#include "base/keys.h"
#include "base/tree.h"
#include "world/codes.h"
#include "world/condition/pattern.h"

#define WORLD_ENTRY_LIMIT 100000
#define WORLD_SIZE_LIMIT GIB

#define WORLD_WORKDIR "/workspace" /* as in the jail's layout */

/* The folder in a world that becomes the workspace. */
#define WORLD_FILES "files"
/* In a world's tree, once `repo` is imported: its checkout, over which WORLD_FILES is laid. */
#define WORLD_REPO ".repo"

/* Texts and JSON values are borrowed from `document`. */
struct world {
	const char *name;
	int64_t version;
	struct hash digest;
	struct tree tree;      /* the whole folder, sorted */
	char *folder;	       /* absolute; NULL for a stored copy */
	const char *image;     /* as written: a path from the folder, or a name; or NULL */
	const char *workdir;   /* where the workspace lies; a run config may move it */
	char *home;	       /* the path of that folder in `tree`; or NULL */
	json_t *root;	       /* all of world.yaml */
	json_t *repo;	       /* its own `repo`, or the run config's; owned, and may be NULL */
	json_t *tools;	       /* name to definition (world/tools/tool.h); may be NULL */
	json_t *builtin_tools; /* the built-in tools that the agent gets; NULL for all */
	struct document document;
	struct patterns patterns;
};

#define WORLD_BUILTIN_TOOL_NAMES \
	"exec", "read_file", "list_files", "write_file", "read_inbox", "finish"

/* The broker's tools that a world can name. Ends with NULL. */
extern const char *const world_builtin_tools[];

/* What `machine` holds, in a world and in a run config. */
extern const struct key world_machine_keys[];

/* What `repo` may be, in a world and in a run config. */
extern const struct key world_repo_forms[];

void world_free(struct world *world);

static inline void drop_world(struct world *world)
{
	world_free(world);
}

/* Whether the agent gets this tool of the broker's. If not, the name is free for another. */
bool world_offers_builtin(const struct world *world, const char *tool);
/* For messages: what a world must say for that name to be free. */
const char *world_way_to_free(const char *builtin);
/* Whether this is the built-in `finish`, which no policy or defence can take away. */
bool world_always_grants(const struct world *world, const char *tool);

/* Whether the world marks this tool's results as untrusted. It may be a built-in tool. */
bool world_distrusts(const struct world *world, const char *tool);

/* The entry's path within `folder`, which may be NULL; or NULL if it does not lie there. */
const char *world_path_in(const struct tree_entry *entry, const char *folder);

/* For the checks of a world's parts. */

#define world_fail(world, holder, key, err, ...) \
	document_fail(&(world)->document, holder, key, err, ERR_BAD_WORLD, __VA_ARGS__)

/* A key of world.yaml; NULL if it is absent or empty. */
json_t *world_part(const struct world *world, const char *key);

/* The placeholders that are known everywhere, for `template_check`. The caller owns them. */
json_t *world_placeholders(const struct world *world);

/* Checks that the keys of a mapping are fit to be names. */
MUST_CHECK bool world_check_names(const struct world *world, json_t *mapping, struct error *err);

/* Checks that `key` in `holder` names a file of the world, with these bits in its mode. */
MUST_CHECK bool world_check_file(const struct world *world, json_t *holder, const char *key,
				 mode_t mode, struct error *err);

/* That file; NULL if there is none. */
const struct tree_entry *world_file(const struct world *world, const json_t *holder,
				    const char *key);
