#include "cage/native/witness/network.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>

#include "cage/dns.h"
#include "cage/lineage.h"
#include "cage/native/witness/peek.h"
#include "cage/native/witness/report.h"

#define MAX_MESSAGES 1024 /* as many as the kernel takes in one syscall */
#define LOOKUPS_PER_TURN 512

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* The kernel takes the unspecified address for "this host". */
static bool is_own_v4(const uint8_t *bytes)
{
	return bytes[0] == 127 || (bytes[0] | bytes[1] | bytes[2] | bytes[3]) == 0;
}

static bool is_own(const union address *address)
{
	const struct in6_addr *v6 = &address->v6.sin6_addr;

	if (address->any.sa_family == AF_INET)
		return is_own_v4((const uint8_t *)&address->v4.sin_addr);
	if (IN6_IS_ADDR_V4MAPPED(v6))
		return is_own_v4(v6->s6_addr + 12);
	return IN6_IS_ADDR_LOOPBACK(v6) || IN6_IS_ADDR_UNSPECIFIED(v6);
}

static void look_at_own_address(const struct syscall *waiting, const union address *address,
				unsigned port)
{
	struct witness *witness = waiting->witness;
	struct jail *jail = witness->jail;
	const uint32_t *v4 = address->any.sa_family == AF_INET
				     ? &address->v4.sin_addr.s_addr
				     : &address->v6.sin6_addr.s6_addr32[3];
	struct origin origin;

	if ((port != DNS_PORT && !jail->on_local) || !syscall_origin(waiting, &origin))
		return;
	if (jail->on_local) {
		jail->on_local(
			jail->context,
			&(struct jail_sighting){ .kind = JAIL_SAW_NETWORK,
						 .label = jail->lineages[origin.lineage].label,
						 .pid = origin.pid,
						 .call = waiting->name },
			(struct jail_port){ ntohl(*v4), (uint16_t)port });
		return;
	}
	free(MOVE(witness->last_lookup, NULL));
	witness->resolver_user = origin;
}

/*
 * Before its first look-up, even of localhost, Chromium connects a datagram socket to this address
 * to learn whether there is a route. No switch turns that off. Such a call sends nothing, and here
 * it fails, which leaves the socket with no peer to send to.
 */
static bool asks_for_a_route(const struct syscall *waiting, const char *address, unsigned port)
{
	if (port != 443 || !string_is(address, "2001:4860:4860::8888") ||
	    !string_is(waiting->name, "connect") ||
	    peek_socket_type(waiting, (int)waiting->arguments[0]) != SOCK_DGRAM ||
	    !peek_program_is_read_only(waiting))
		return false;

	OWNED(str) char *program = peek_program(waiting);

	return program && string_starts(path_name(program), "chrom");
}

static void look_at_address(const struct syscall *waiting, uint64_t pointer, uint32_t size,
			    bool sends)
{
	union address address = { .v6 = { 0 } };
	char text[INET6_ADDRSTRLEN] = "";

	if (!pointer ||
	    peek_bytes(waiting, pointer, &address,
		       size < sizeof(address) ? size : sizeof(address)) < sizeof(address.v4))
		return;
	if (sends && address.any.sa_family == AF_UNSPEC) /* UDP takes that for IPv4 */
		address.any.sa_family = AF_INET;

	int family = address.any.sa_family;
	unsigned port = ntohs(address.v4.sin_port);

	if (family != AF_INET && family != AF_INET6)
		return;
	if (!is_own(&address)) {
		(void)inet_ntop(family,
				family == AF_INET ? (void *)&address.v4.sin_addr
						  : &address.v6.sin6_addr,
				text, sizeof(text));
		report_syscall(waiting, (struct jail_sighting){ .kind = JAIL_SAW_NETWORK,
								.call = waiting->name,
								.address = text,
								.port = port,
								.is_routine = asks_for_a_route(
									waiting, text, port) });
	} else {
		look_at_own_address(waiting, &address, port);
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

/* One look-up asks for two kinds of address, and is reported once. */
static void report_lookup(struct witness *witness, const char *name)
{
	if (dns_names_this_host(name) || string_is(name, witness->last_lookup))
		return;
	free(witness->last_lookup);
	witness->last_lookup = string_copy(name);
	if (report_is_allowed(witness, witness->resolver_user.lineage, JAIL_SAW_NETWORK))
		report_sighting(witness, witness->resolver_user,
				(struct jail_sighting){ .kind = JAIL_SAW_NETWORK,
							.call = "lookup",
							.address = name,
							.port = DNS_PORT });
}

void look_at_lookups(void *context, short revents)
{
	struct witness *witness = context;
	int resolver = witness->jail->slots[SLOT_RESOLVER];
	struct dns_query query;

	(void)revents;
	for (int i = 0; i < LOOKUPS_PER_TURN && witness->jail->lineage_count > 0 && resolver >= 0 &&
			dns_receive(resolver, &query);
	     i++) {
		report_lookup(witness, query.name);
		if (loop_stopped(witness->jail->loop))
			jail_kill(witness->jail);
		dns_answer(resolver, &query, 0);
	}
}
