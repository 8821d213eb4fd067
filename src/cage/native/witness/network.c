#include "cage/native/witness/network.h"

#include <sys/socket.h>

#include "cage/native/witness/peek.h"
#include "cage/witness/addresses.h"

#define MAX_MESSAGES 1024 /* as many as the kernel takes in one syscall */

static bool asks_for_a_route(const struct syscall *waiting, const struct address *to)
{
	if (!address_is_route_test(to) || !string_is(waiting->name, "connect") ||
	    peek_socket_type(waiting, (int)waiting->arguments[0]) != SOCK_DGRAM ||
	    !peek_program_is_read_only(waiting))
		return false;

	OWNED(str) char *program = peek_program(waiting);

	return program_tests_routes(program);
}

static void look_at_address(const struct syscall *waiting, uint64_t pointer, uint32_t size,
			    bool sends)
{
	struct jail_sighting sighting = { .kind = JAIL_SAW_NETWORK, .call = waiting->name };
	char bytes[sizeof(struct sockaddr_in6)];
	struct address to;
	struct origin origin;

	if (!pointer)
		return;

	size_t got =
		peek_bytes(waiting, pointer, bytes, size < sizeof(bytes) ? size : sizeof(bytes));

	if (!address_read(bytes, got, sends, &to))
		return;
	if (!to.is_own) {
		sighting.address = to.text;
		sighting.port = to.port.number;
		sighting.is_routine = asks_for_a_route(waiting, &to);
		report_syscall(waiting, sighting);
	} else if (own_address_matters(waiting->witness, to.port) &&
		   syscall_origin(waiting, &origin)) {
		note_own_address(waiting->witness, origin, sighting, to.port);
	}
}

void look_connect(const struct syscall *waiting)
{
	look_at_address(waiting, waiting->arguments[1], (uint32_t)waiting->arguments[2], false);
}

void look_sendto(const struct syscall *waiting)
{
	look_at_address(waiting, waiting->arguments[4], (uint32_t)waiting->arguments[5], true);
}

static bool look_at_message(const struct syscall *waiting, uint64_t pointer)
{
	struct msghdr message;

	if (peek_bytes(waiting, pointer, &message, sizeof(message)) != sizeof(message))
		return false;
	look_at_address(waiting, (uintptr_t)message.msg_name, message.msg_namelen, true);
	return true;
}

void look_sendmsg(const struct syscall *waiting)
{
	(void)look_at_message(waiting, waiting->arguments[1]);
}

void look_sendmmsg(const struct syscall *waiting)
{
	for (uint32_t i = 0; i < (uint32_t)waiting->arguments[2] && i < MAX_MESSAGES; i++)
		if (!look_at_message(waiting, waiting->arguments[1] + i * sizeof(struct mmsghdr)))
			break;
}
