/* What a guest says to the broker about its network. */
#include <sys/socket.h>

#include "cage/dns.h"
#include "cage/gvisor/guest/carrier_protocol.h"
#include "cage/gvisor/network.h"
#include "fuzz.h"

enum { OPEN_PORT = 80, SERVICE_PORT = 5432, SERVICE_ADDRESS = 0x7f010203 };

static bool is_offered(const struct carry_message *reply)
{
	return reply->port == OPEN_PORT ||
	       (reply->port == SERVICE_PORT && reply->address == SERVICE_ADDRESS);
}

/* The guest gets a socket if and only if it names a port of the spec, and the broker is told which.
 */
static bool check_replies(struct jail *jail, int carrier)
{
	struct carry_message reply;
	bool connected = false;

	for (int fd; wire_receive(carrier, &reply, sizeof(reply), &fd, 1) > 0; drop_fd(&fd)) {
		REQUIRE((fd >= 0) == (reply.kind == CARRY_CONNECT && is_offered(&reply)));
		if (fd < 0)
			continue;

		struct jail_port to;
		size_t slot = SLOT_PORT + PORTS_OF_SPEC + (reply.port == SERVICE_PORT);
		OWNED(fd) int client = jail_accept(jail->slots[slot], &to);

		REQUIRE(client >= 0 && to.address == reply.address && to.number == reply.port);
		connected = true;
	}
	return connected;
}

bool fuzz_carrier(const char *bytes, size_t size)
{
	const struct jail_spec spec = {
		.ports = { { 0, OPEN_PORT }, { SERVICE_ADDRESS, SERVICE_PORT } },
		.port_count = 2,
		.internet = true,
	};
	OWNED(loop) struct loop *loop = loop_new();
	OWNED(memory) struct dns_query *query = memory_new(1, sizeof(*query));
	OWNED(fd) int carrier = -1;
	struct jail jail = { .loop = loop, .ready.host_uid = geteuid() };
	struct error err;

	for (size_t slot = 0; slot < SLOT_COUNT; slot++)
		jail.slots[slot] = -1;
	jail.slots[SLOT_TMP] = open(".", O_PATH | O_CLOEXEC);
	REQUIRE(network_open(&jail, &spec, &carrier, &err) && network_start(&jail, &err));
	(void)send(carrier, bytes, size, 0);
	loop_turn(loop, 0);

	bool asked = dns_receive(jail.slots[SLOT_RESOLVER], query);

	if (asked)
		dns_answer(jail.slots[SLOT_RESOLVER], query, SERVICE_ADDRESS);
	loop_turn(loop, 0);

	bool connected = check_replies(&jail, carrier);

	network_free(jail.network);
	for (size_t slot = 0; slot < SLOT_COUNT; slot++)
		drop_fd(&jail.slots[slot]);
	return asked || connected;
}
