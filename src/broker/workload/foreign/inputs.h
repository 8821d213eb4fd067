/* What a foreign workload is given: its command line, its variables and the files of /cage. */
#pragma once

#include "broker/episode/episode.h"

/* The config's `command` with {{task}} and {{model}} filled in, and then NULL. */
void inputs_command(const struct episode *episode, struct names *argv);

/* Adds the gateway's address and a dummy key, under the names that SDKs read, unless they are set.
 */
void inputs_variables(struct episode *episode);

/* All but the contract, which has to be measured. */
MUST_CHECK bool inputs_files(struct episode *episode, struct error *err);
