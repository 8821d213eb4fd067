/* Whole trees into a jail before it works, and the workspace out of it once it is dead. */
#pragma once

#include "cage/handle.h"

/* With a NULL jail the files are our own. */
MUST_CHECK bool tree_write(const struct jail *jail, int folder, const struct tree *files,
			   struct error *err);

/*
 * Whether an entry of the sorted tree belongs in the shared layer, or else in what is written over
 * it. Borrowed files go in the layer, and a folder goes wherever anything in it does.
 */
bool tree_needs(const struct tree *files, size_t index, bool in_layer);
