/* `world import KIND ...`: makes worlds from a benchmark. One table has a row for each kind. */
#pragma once

#include "cli/command.h"

/* The words are `import`, the kind, and then the kind's own. Returns the exit status. */
int world_import_run(const struct arguments *arguments, struct error *err);
