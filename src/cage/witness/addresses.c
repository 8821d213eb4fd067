#include "cage/witness/addresses.h"

#include <arpa/inet.h>
#include <string.h>

#include "cage/dns.h"
#include "cage/lineage.h"
#include "cage/witness/report.h"

#define LOOKUPS_PER_TURN 512

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* The kernel takes the unspecified address for "this host". */
static bool is_own_v4(const uint8_t *bytes)
{
	return bytes[0] == 127 || (bytes[0] | bytes[1] | bytes[2] | bytes[3]) == 0;
}

static bool is_own(const union socket_address *address)
{
	const struct in6_addr *v6 = &address->v6.sin6_addr;

	if (address->any.sa_family == AF_INET)
		return is_own_v4((const uint8_t *)&address->v4.sin_addr);
	if (IN6_IS_ADDR_V4MAPPED(v6))
		return is_own_v4(v6->s6_addr + 12);
	return IN6_IS_ADDR_LOOPBACK(v6) || IN6_IS_ADDR_UNSPECIFIED(v6);
}

bool address_read(const void *bytes, size_t size, bool sends, struct address *to)
{
	union socket_address address = { .v6 = { 0 } };

	if (size < sizeof(address.v4))
		return false;
	memcpy(&address, bytes, size < sizeof(address) ? size : sizeof(address));
	if (sends && address.any.sa_family == AF_UNSPEC) /* UDP takes that for IPv4 */
		address.any.sa_family = AF_INET;

	int family = address.any.sa_family;

	if (family != AF_INET && family != AF_INET6)
		return false;
	*to = (struct address){ .is_own = is_own(&address),
				.port.number = ntohs(address.v4.sin_port) };
	if (to->is_own)
		to->port.address = ntohl(family == AF_INET ? address.v4.sin_addr.s_addr
							   : address.v6.sin6_addr.s6_addr32[3]);
	else
		(void)inet_ntop(family,
				family == AF_INET ? (void *)&address.v4.sin_addr
						  : &address.v6.sin6_addr,
				to->text, sizeof(to->text));
	return true;
}

bool address_is_route_test(const struct address *to)
{
	return to->port.number == 443 && string_is(to->text, "2001:4860:4860::8888");
}

bool program_tests_routes(const char *program)
{
	return program && string_starts(path_name(program), "chrom");
}

bool own_address_matters(const struct witness *witness, struct jail_port to)
{
	return to.number == DNS_PORT || witness->jail->on_local;
}

void note_own_address(struct witness *witness, struct origin origin, struct jail_sighting sighting,
		      struct jail_port to)
{
	struct jail *jail = witness->jail;

	sighting.label = jail->lineages[origin.lineage].label;
	sighting.pid = origin.pid;
	if (jail->on_local) {
		jail->on_local(jail->context, &sighting, to);
	} else if (to.number == DNS_PORT) {
		free(MOVE(witness->last_lookup, NULL));
		witness->resolver_user = origin;
	}
}

/* One look-up asks for two kinds of address, and is reported once. */
static void report_lookup(struct witness *witness, const char *name)
{
	const struct jail *jail = witness->jail;

	if (dns_names_this_host(name) || string_is(name, witness->last_lookup))
		return;
	free(witness->last_lookup);
	witness->last_lookup = string_copy(name);
	if ((jail->name_matters && jail->name_matters(jail->context, name)) ||
	    report_is_allowed(witness, witness->resolver_user.lineage, JAIL_SAW_NETWORK))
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
		dns_answer(resolver, &query, 0);
	}
}
