/* How the system of a guest with root starts: what is put over the image, or over the jail's root.
 */
#pragma once

#include "cage/jail.h"

/* Appends entries (guest/protocol.h). Those for the workspace must wait until it is filled. */
MUST_CHECK bool system_plan(const struct jail_spec *spec, struct buffer *entries,
			    struct buffer *for_workspace, struct error *err);
