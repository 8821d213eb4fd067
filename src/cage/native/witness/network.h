/* Attempts on the network. Addresses are read from the system calls that take them. */
#pragma once

#include "cage/native/witness/syscall.h"

look_fn look_connect, look_sendto, look_sendmsg, look_sendmmsg;
