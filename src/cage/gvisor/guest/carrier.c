#include "cage/gvisor/guest/carrier.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cage/gvisor/guest/carrier_protocol.h"
#include "cage/gvisor/guest/guest.h"
#include "cage/gvisor/guest/links.h"
#include "cage/layout.h"
#include "cage/native/launcher/wire.h"

enum { EVENTS_PER_TURN = 64, NAMED_PORTS = 2, MAX_NAMES = 1024, FLUSH_ROUNDS = 4096 };
/* What an event is for, beyond the ids of the links. */
enum { FOR_BROKER = CARRY_MAX_LINKS, FOR_SOURCES };

/*
 * Held from the start. A server that lacks SO_REUSEADDR then fails to bind every address, where it
 * would otherwise keep us off a name's, and be sent what was meant for that name.
 */
#define RESERVED_ADDRESS 0x7f010000U

static const int broker = GUEST_CARRIER_FD;
static int resolver = -1;
static int poller;
static int sources; /* an epoll set of the listeners and the resolver, to pause them as one */
static bool is_paused;

static bool owes_flush;
static uint32_t flush_id;

static uint16_t named_ports[NAMED_PORTS];
static size_t named_port_count;
static struct name {
	uint32_t address; /* 0 for a free entry */
	uint64_t last_use;
	int listeners[NAMED_PORTS];
} names[MAX_NAMES];

static int need(int result)
{
	if (result < 0) {
		perror("the guest's network");
		_exit(EXIT_FAILURE);
	}
	return result;
}

static void watch(int set, int operation, int fd, uint32_t events, uint32_t purpose)
{
	need(epoll_ctl(set, operation, fd, &(struct epoll_event){ events, { .u32 = purpose } }));
}

/* ---- Listening ---- */

/* With SO_REUSEADDR on both, gVisor lets one address and all addresses have the same port. */
static int open_source(int type, uint32_t address, uint32_t port, bool shares)
{
	const struct sockaddr_in local = { AF_INET, htons((uint16_t)port), { htonl(address) } };
	int fd = need(socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));

	if (shares)
		need(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
	need(bind(fd, (const struct sockaddr *)&local, sizeof(local)));
	if (type == SOCK_STREAM)
		need(listen(fd, CARRY_MAX_LINKS));
	watch(sources, EPOLL_CTL_ADD, fd, EPOLLIN, (uint32_t)fd);
	return fd;
}

static void listen_on_name(uint32_t address)
{
	static uint64_t uses;
	struct name *name = names;

	for (size_t i = 0; i < MAX_NAMES && name->address != address; i++)
		if (names[i].address == address || names[i].last_use < name->last_use)
			name = &names[i];
	name->last_use = ++uses;
	if (name->address == address)
		return;
	for (size_t i = 0; i < named_port_count; i++) {
		if (name->address) {
			watch(sources, EPOLL_CTL_DEL, name->listeners[i], 0, 0);
			(void)close(name->listeners[i]);
		}
		name->listeners[i] = open_source(SOCK_STREAM, address, named_ports[i], true);
	}
	name->address = address;
}

/* ---- To the broker ---- */

static void tell(const struct carry_message *message, size_t datagram_size)
{
	need(wire_send(broker, message, CARRY_HEAD_BYTES + datagram_size, NULL, 0) ? 0 : -1);
}

static bool broker_has_room(void)
{
	return poll(&(struct pollfd){ broker, POLLOUT }, 1, 0) == 1;
}

static void take_question(void)
{
	struct carry_message message = { CARRY_DATAGRAM };
	struct sockaddr_in asker = { 0 };
	ssize_t size = recvfrom(resolver, message.bytes, sizeof(message.bytes), 0,
				(struct sockaddr *)&asker, &(socklen_t){ sizeof(asker) });

	message.address = ntohl(asker.sin_addr.s_addr);
	message.port = ntohs(asker.sin_port);
	if (size >= 0)
		tell(&message, (size_t)size);
}

static void take_client(int listener)
{
	int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct sockaddr_in local = { 0 };

	if (client < 0)
		return;
	(void)getsockname(client, (struct sockaddr *)&local, &(socklen_t){ sizeof(local) });
	(void)setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	tell(&(struct carry_message){ CARRY_CONNECT, links_add(client),
				      ntohl(local.sin_addr.s_addr), ntohs(local.sin_port) },
	     0);
}

/* Returns whether nothing is left that could be taken now, as the links are. */
static bool serve_sources(void)
{
	struct epoll_event events[EVENTS_PER_TURN];
	int count = links_have_room() ? epoll_wait(sources, events, EVENTS_PER_TURN, 0) : 0;

	for (int i = 0; i < count && links_have_room() && broker_has_room(); i++)
		if ((int)events[i].data.u32 == resolver)
			take_question();
		else
			take_client((int)events[i].data.u32);
	return count == 0;
}

static void answer_flush(void)
{
	static int rounds; /* a workload that never stops sending must not put the answer off */

	if (!broker_has_room() || (!serve_sources() && ++rounds < FLUSH_ROUNDS) ||
	    !broker_has_room())
		return;
	tell(&(struct carry_message){ CARRY_FLUSH, flush_id }, 0);
	owes_flush = false;
	rounds = 0;
}

/* ---- From the broker ---- */

/* An answer has at most one record, which ends with the address. */
static void take_answer(const struct carry_message *answer, size_t size)
{
	enum { RECORD_COUNT_AT = 7 };
	const struct sockaddr_in asker = { AF_INET,
					   htons((uint16_t)answer->port),
					   { htonl(answer->address) } };
	uint32_t address;

	if (named_port_count && size > RECORD_COUNT_AT && answer->bytes[RECORD_COUNT_AT]) {
		memcpy(&address, answer->bytes + size - sizeof(address), sizeof(address));
		if (ntohl(address) != RESERVED_ADDRESS)
			listen_on_name(ntohl(address));
	}
	(void)sendto(resolver, answer->bytes, size, 0, (const struct sockaddr *)&asker,
		     sizeof(asker));
}

static void take_order(void)
{
	struct carry_message order;
	int host;
	ssize_t size = wire_receive(broker, &order, sizeof(order), &host, 1);

	if (size < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (size < (ssize_t)CARRY_HEAD_BYTES)
		_exit(EXIT_FAILURE);
	if (order.kind == CARRY_LISTEN) {
		(void)open_source(SOCK_STREAM, order.address, order.port, order.id);
	} else if (order.kind == CARRY_LISTEN_ON_NAMES && named_port_count < NAMED_PORTS) {
		named_ports[named_port_count++] = (uint16_t)order.port;
		(void)open_source(SOCK_STREAM, RESERVED_ADDRESS, order.port, true);
	} else if (order.kind == CARRY_RESOLVE) {
		resolver =
			open_source(SOCK_DGRAM, ntohl(inet_addr(JAIL_RESOLVER)), order.port, false);
	} else if (order.kind == CARRY_CONNECT) {
		links_join(order.id, host, poller);
	} else if (order.kind == CARRY_DATAGRAM) {
		take_answer(&order, (size_t)size - CARRY_HEAD_BYTES);
	} else if (order.kind == CARRY_FLUSH) {
		owes_flush = true;
		flush_id = order.id;
	}
}

/* ---- The loop ---- */

/* What cannot be taken stays queued in the guest's kernel. */
static void choose_events(void)
{
	static bool awaits_broker;
	bool is_full = !broker_has_room();

	if (awaits_broker != (is_full || owes_flush)) {
		awaits_broker = !awaits_broker;
		watch(poller, EPOLL_CTL_MOD, broker, EPOLLIN | (awaits_broker ? EPOLLOUT : 0),
		      FOR_BROKER);
	}
	if (is_paused != (is_full || !links_have_room())) {
		is_paused = !is_paused;
		watch(poller, EPOLL_CTL_MOD, sources, is_paused ? 0 : EPOLLIN, FOR_SOURCES);
	}
}

static void serve(void)
{
	struct epoll_event events[EVENTS_PER_TURN];
	int count = epoll_wait(poller, events, EVENTS_PER_TURN, -1);
	bool may_have_filled = false;

	for (int i = 0; i < count; i++) {
		uint32_t purpose = events[i].data.u32;

		may_have_filled |= purpose >= FOR_BROKER;
		if (purpose == FOR_SOURCES)
			(void)serve_sources();
		else if (purpose != FOR_BROKER)
			links_serve(purpose, poller);
		else if (events[i].events != EPOLLOUT)
			take_order();
	}
	if (owes_flush)
		answer_flush();
	if (may_have_filled || is_paused)
		choose_events();
}

/* Closes `ready` once it listens. */
static noreturn void be_carrier(int ready)
{
	const rlim_t most = 2 * CARRY_MAX_LINKS + NAMED_PORTS * MAX_NAMES + 2 * WIRE_PORTS;

	(void)close(GUEST_KEEPER_FD);
	(void)close(GUEST_REQUESTS_FD);
	need(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most }));
	need(seteuid(GUEST_KEEPER_ID));
	poller = need(epoll_create1(EPOLL_CLOEXEC));
	sources = need(epoll_create1(EPOLL_CLOEXEC));
	watch(poller, EPOLL_CTL_ADD, broker, EPOLLIN, FOR_BROKER);
	watch(poller, EPOLL_CTL_ADD, sources, EPOLLIN, FOR_SOURCES);
	while (!owes_flush)
		take_order();
	choose_events();
	need((int)write(ready, "", 1));
	(void)close(ready);
	for (;;)
		serve();
}

int carrier_start(void)
{
	int pace[2];

	must(pipe2(pace, O_CLOEXEC), "make", "a pipe");
	if (must(fork(), "start", "the guest's network") == 0)
		be_carrier(pace[1]);
	(void)close(pace[1]);
	(void)close(broker);
	return pace[0];
}

void carrier_await(int pace)
{
	char byte;

	if (read(pace, &byte, 1) != 1)
		fail("the guest's network did not start");
	(void)close(pace);
}
