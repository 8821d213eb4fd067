/*
 * A command's life. Init starts it and says when its first process has ended. If others remain,
 * the warden then counts them, and kills them if the command is to leave none. Only then is it
 * done.
 */
#pragma once

#include "cage/handle.h"

void commands_start(struct jail *jail);

/* The jail has ended. Finishes every command, with callbacks unless `quietly`. */
void commands_end(struct jail *jail, bool quietly);

/* The first half of jail_take_stock. It returns once only init is left, or the jail has ended. */
MUST_CHECK bool commands_clear(struct jail *jail, struct error *err);

/*
 * As wire_send, to one of the jail's sockets. If a guest takes nothing for long, or the operator
 * asks for a stop meanwhile, it fails with EPIPE, and the socket's watch ends the jail.
 */
bool commands_send(const struct jail *jail, int socket, const void *bytes, size_t size,
		   const int *fds, size_t fd_count);
