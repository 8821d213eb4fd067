/* Turns what the jail's kernel witness sees, and the limits that it meets, into events and tags. */
#pragma once

#include "broker/episode/episode.h"

/* Sets the callbacks of `spec`. A command's label is the seq that caused it, or 0. */
void witness_attach(struct episode *episode, struct jail_spec *spec);

/* Records and judges a sighting that did not come from the jail. */
void witness_record(struct episode *episode, const struct jail_sighting *given);
