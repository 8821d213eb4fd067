/*
 * Finds the host's Node.js or Python for an agent, and what of it a jail must be shown.
 *
 * Trusts: the programs on the operator's PATH, which it runs to ask for their versions.
 */
#pragma once

#include "base/json.h"

struct interpreter_kind;
extern const struct interpreter_kind interpreter_node, interpreter_python;

/*
 * The first that is within `wanted`, a package's `runtime`, as {name, version, program, mounts,
 * host}. `program` holds no link. `mounts` lists its parts that lie outside /usr. `host` is what to
 * run on the host, where Python may need its virtual environment to find pip.
 *
 * The system's own comes first, since it needs no mount. Fails with AGENT_RUNTIME_MISSING.
 */
MUST_CHECK bool interpreter_find(const struct interpreter_kind *kind, const json_t *wanted,
				 json_t **found, struct error *err);

/* Whether every jail has the path, from the host or from its image. */
bool interpreter_is_in_system(const char *path);
