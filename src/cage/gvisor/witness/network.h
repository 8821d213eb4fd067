/*
 * Attempts on the network. Only `connect` has a trace point with its address. Of a send we hear the
 * registers and the result, and the guest has no route but to itself: so one that fails for want
 * of a route was addressed to the outside.
 */
#pragma once

#include "cage/gvisor/witness/state.h"

point_fn see_socket, see_connect, see_send;
