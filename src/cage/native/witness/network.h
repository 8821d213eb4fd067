/*
 * Attempts on the network. Addresses are read from the system calls that take them. Names are read
 * from the queries themselves: we are the jail's name server, and answer that no name exists.
 */
#pragma once

#include "cage/native/witness/syscall.h"

look_fn look_connect, look_sendto, look_sendmsg, look_sendmmsg;
loop_fn look_at_lookups;
