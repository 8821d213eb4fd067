/*
 * The broker's side of the boundary `gvisor`: a guest kernel, inside the native jail's namespaces.
 *
 *   broker --- warden --- init --- runsc --- gofer
 *        \                            `----- the guest kernel: guest/guest.h
 *         `-- two sockets -------------------'
 *
 * The workspace and the scratch folders are the outer jail's, so the broker reaches them as it does
 * a native jail's, and they outlive the guest. The warden keeps the clock, and kills.
 *
 * Trusts:   the launcher, and runsc until the first command starts.
 * Hostile:  every message and file that comes from the guest.
 */
#pragma once

#include "cage/handle.h"

/* As boundary.h describes them. */
MUST_CHECK bool gvisor_start(struct jail *jail, const struct jail_spec *spec, struct error *err);
json_t *gvisor_layers(const struct jail *jail);
