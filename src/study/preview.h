/*
 * What a world or a config would run, for a program that starts runs but does not host them.
 *
 * Promises: runs nothing, and calls no provider.
 */
#pragma once

#include "base/file.h"
#include "model/codes.h"

#define PREVIEW_SCRIPT_SUFFIX ".jsonl"

struct world_preview {
	char *name, *folder;
	bool is_swarm;
	struct names scripts; /* the whole path of each of its own */
};

/* `name` is as `agent-cage run` takes it. Fills the zeroed `preview`. */
MUST_CHECK bool preview_world(const char *name, struct world_preview *preview, struct error *err);

static inline void drop_world_preview(struct world_preview *preview)
{
	free(preview->name);
	free(preview->folder);
	names_free(&preview->scripts);
}

/* Shuts the environment's lock on paid providers, for this process and for its children. */
void preview_forbid_paid(void);

/* Checks a config's keys and its model, as a run would. It may fail with PAID_NOT_ALLOWED. */
MUST_CHECK bool preview_config(const char *path, struct error *err);
