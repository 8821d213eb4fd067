/*
 * Refuses what looks like a real credential, so that none reaches a workload or a record.
 *
 * Promises: an error names the file, the line and the kind, and never the credential.
 * Not promised: to find one with no well-known shape, such as a password, or one in an archive.
 */
#pragma once

#include "base/json.h"
#include "base/tree.h"
#include "world/codes.h"

/*
 * `fixtures` is a list of shell patterns for the paths to pass over, or NULL. Messages put
 * `label` before each path. Fails with REAL_CREDENTIAL.
 */
MUST_CHECK bool credentials_check_tree(const struct tree *tree, const json_t *fixtures,
				       const char *label, struct error *err);

/* The same for one file, with no advice in the message. */
MUST_CHECK bool credentials_check_file(const struct tree_entry *entry, const json_t *fixtures,
				       const char *label, struct error *err);
