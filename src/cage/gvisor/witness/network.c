#include "cage/gvisor/witness/network.h"

#include <arpa/inet.h>
#include <sys/syscall.h>

#include "cage/dns.h"
#include "cage/gvisor/witness/processes.h"
#include "cage/witness/addresses.h"

#define SOCKET_TYPE_MASK 0xf
#define MAX_MESSAGES 1024 /* as many as the kernel takes in one call */

void see_socket(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	struct process *process = process_find(tracer, caller->origin.pid);
	uint64_t family = point->arguments[0];

	if (!process || point->failure)
		return;
	if ((family == AF_INET || family == AF_INET6) &&
	    (point->flags & SOCKET_TYPE_MASK) == SOCK_DGRAM)
		process->datagram_fd = (int)point->result;
	else if (process->datagram_fd == (int)point->result)
		process->datagram_fd = -1;
}

/* In a machine with root nothing is read-only, and a browser is installed where it belongs. */
static bool is_installed(const char *program)
{
	return path_is_within(program, "/usr") || path_is_within(program, "/opt");
}

static void report_attempt(struct tracer *tracer, const struct caller *caller,
			   struct jail_sighting sighting)
{
	if (report_is_allowed(&tracer->witness, caller->origin.lineage, JAIL_SAW_NETWORK))
		report_sighting(&tracer->witness, caller->origin, sighting);
}

void see_connect(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	struct jail_sighting sighting = { .kind = JAIL_SAW_NETWORK, .call = "connect" };
	struct address to;

	if (!address_read(point->address.bytes, point->address.size, false, &to))
		return;
	if (!to.is_own) {
		sighting.address = to.text;
		sighting.port = to.port.number;
		sighting.is_routine =
			address_is_route_test(&to) && (int)point->fd == caller->datagram_fd &&
			program_tests_routes(caller->program) && is_installed(caller->program);
		report_attempt(tracer, caller, sighting);
	} else if (!caller->is_ours) {
		sighting.is_late = true;
		note_own_address(&tracer->witness, caller->origin, sighting, to.port);
	}
}

/* A query need not follow a `connect`. Whoever last sent a datagram is taken to have asked. */
static bool may_ask_resolver(const struct point *point, const struct caller *caller)
{
	if (point->number == SYS_sendto)
		return point->arguments[4] && point->arguments[5] == sizeof(struct sockaddr_in);
	return (int)point->arguments[0] == caller->datagram_fd;
}

/* gVisor refuses TCP Fast Open before it looks for a route, so we cannot tell where it was going.
 */
static bool connects_as_it_sends(const struct point *point)
{
	return point->arguments[point->number == SYS_sendmsg ? 2 : 3] & MSG_FASTOPEN;
}

void see_send(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	uint32_t asked = (uint32_t)point->arguments[2];
	struct jail_sighting sighting = { .kind = JAIL_SAW_NETWORK, .is_late = true };

	if (caller->is_ours)
		return;
	sighting.call = point->number == SYS_sendto    ? "sendto"
			: point->number == SYS_sendmsg ? "sendmsg"
						       : "sendmmsg";

	/* It does not say why. */
	bool stopped_short = point->number == SYS_sendmmsg && point->result < asked &&
			     point->result < MAX_MESSAGES;

	if (!point->has_returned) {
		if (may_ask_resolver(point, caller))
			note_own_address(
				&tracer->witness, caller->origin, sighting,
				(struct jail_port){ ntohl(inet_addr(JAIL_RESOLVER)), DNS_PORT });
	} else if (point->failure == ENETUNREACH || point->failure == EHOSTUNREACH) {
		report_attempt(tracer, caller, sighting);
	} else if (point->failure ? connects_as_it_sends(point) : stopped_short) {
		report_loss(&tracer->witness, caller->origin.lineage, JAIL_SAW_NETWORK);
	}
}
