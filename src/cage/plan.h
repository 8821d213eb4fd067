/*
 * Works out the rows that this host and this spec add to the layout, as steps for the launcher, and
 * refuses what must not be seen.
 *
 * An image is hostile, so nothing in it is followed here: a link is copied as a link, and is then
 * resolved inside the jail. The launcher refuses a source whose path holds one.
 */
#pragma once

#include "cage/jail.h"

/* Appends the steps, in the form of launcher/wire.h. */
MUST_CHECK bool plan_root(const struct jail_spec *spec, struct buffer *steps, struct error *err);
