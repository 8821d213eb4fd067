#include "cage/native/witness/network.h"

#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>

#include "cage/native/witness/peek.h"
#include "cage/native/witness/report.h"

#define MAX_MESSAGES 1024 /* as many as the kernel takes in one syscall */
#define DNS_PORT 53
#define DNS_HEADER_BYTES 12
#define DNS_QUESTION_TAIL_BYTES 4
#define DNS_MAX_LABEL 63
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

static void look_at_address(const struct syscall *waiting, uint64_t pointer, uint32_t size,
			    bool sends)
{
	union address address = { .v6 = { 0 } };
	char text[INET6_ADDRSTRLEN] = "";
	struct origin origin;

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
								.port = port });
	} else if (port == DNS_PORT && syscall_origin(waiting, &origin)) {
		free(MOVE(waiting->witness->last_lookup, NULL));
		waiting->witness->resolver_user = origin;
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

/* Appends the first question's name. Returns where that question ends, or 0 if there is none. */
static size_t read_question(const uint8_t *query, size_t size, struct buffer *name)
{
	size_t at = DNS_HEADER_BYTES;

	while (at < size && query[at] != 0) {
		size_t length = query[at++];

		if (length > DNS_MAX_LABEL || at + length > size || memchr(query + at, 0, length))
			return 0;
		if (name->length > 0)
			buffer_add_char(name, '.');
		buffer_add(name, query + at, length);
		at += length;
	}
	at += 1 + DNS_QUESTION_TAIL_BYTES;
	return at <= size ? at : 0;
}

/* A server that starts up asks for the name of its own address. */
static bool names_this_host(const char *name)
{
	if (string_ends(name, ".ip6.arpa"))
		return string_is(name + strspn(name, "0."), "ip6.arpa");
	return string_ends(name, ".127.in-addr.arpa") || string_is(name, "0.0.0.0.in-addr.arpa") ||
	       string_is(name, "localhost") || string_is(name, JAIL_HOSTNAME);
}

/* One look-up asks for two kinds of address, and is reported once. */
static void report_lookup(struct witness *witness, const char *name)
{
	if (names_this_host(name) || string_is(name, witness->last_lookup))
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
	static const uint8_t no_such_name[] = { 0x81, 0x83, 0, 1, 0, 0, 0, 0, 0, 0 };
	struct witness *witness = context;
	int resolver = witness->jail->slots[SLOT_RESOLVER];

	(void)revents;
	for (int i = 0; i < LOOKUPS_PER_TURN && witness->jail->lineage_count > 0; i++) {
		OWNED(buffer) struct buffer name = { 0 };
		union address asker;
		socklen_t asker_size = sizeof(asker);
		uint8_t query[512];
		ssize_t size = recvfrom(resolver, query, sizeof(query), 0, &asker.any, &asker_size);

		if (size < 0)
			return;

		size_t end = read_question(query, (size_t)size, &name);

		report_lookup(witness, buffer_text(&name));
		if (loop_stopped(witness->jail->loop))
			jail_kill(witness->jail);
		memcpy(query + 2, no_such_name, sizeof(no_such_name)); /* after the query's id */
		if (end > 0)
			(void)sendto(resolver, query, end, 0, &asker.any, asker_size);
	}
}
