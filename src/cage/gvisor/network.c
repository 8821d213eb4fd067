#include "cage/gvisor/network.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "cage/dns.h"
#include "cage/file_user.h"
#include "cage/gvisor/guest/carrier_protocol.h"

#define MESSAGES_PER_TURN 32
#define FLUSH_PATIENCE_MS 20000

_Static_assert(CARRY_MAX_DATAGRAM == DNS_MAX_BYTES, "a look-up must be carried whole");

struct door {
	struct jail_port port; /* with the number 0 if there is none */
	int listener;	       /* until it is put in its slot */
	int inode;	       /* the only way to the listener, whose name is gone */
};

struct network {
	struct jail *jail;
	int carrier;
	int resolver, questions; /* a pair, of which the first is for its slot; or -1 */
	struct watch *carrier_watch, *answer_watch;
	struct door doors[WIRE_PORTS];
	uint32_t flush_id;
	bool flush_is_over, is_lost;
};

static struct sockaddr_un address_in(int fd, const char *name)
{
	struct sockaddr_un address = { AF_UNIX };

	(void)snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d%s", fd, name);
	return address;
}

static bool has_room(const struct network *network)
{
	return poll(&(struct pollfd){ network->carrier, POLLOUT }, 1, 0) == 1;
}

static void tell(const struct network *network, enum carry_kind kind, uint32_t id,
		 struct jail_port port, int fd)
{
	const struct carry_message message = { kind, id, port.address, port.number };

	(void)wire_send(network->carrier, &message, CARRY_HEAD_BYTES, &fd, fd >= 0);
}

/* ---- Serving ---- */

/* Gives -1 if nothing listens there, or too many wait. */
static int connect_to(const struct network *network, struct jail_port to)
{
	for (size_t i = 0; i < WIRE_PORTS; i++) {
		const struct door *door = &network->doors[i];

		if (!to.number || door->port.number != to.number ||
		    (door->port.address && door->port.address != to.address))
			continue;

		const struct sockaddr_un address = address_in(door->inode, "");
		const uint32_t destination[] = { to.address, to.number };
		OWNED(fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

		if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0 &&
		    (i < PORTS_OF_SPEC || wire_send(fd, destination, sizeof(destination), NULL, 0)))
			return MOVE(fd, -1);
	}
	return -1;
}

/* It was written before the guest had the socket. */
struct jail_port network_destination(int client)
{
	uint32_t destination[2] = { 0 };

	(void)recv(client, destination, sizeof(destination), 0);
	return (struct jail_port){ destination[0], (uint16_t)destination[1] };
}

/* As with UDP, what does not fit is lost. */
static void pass_question(const struct network *network, const struct carry_message *question,
			  size_t size)
{
	struct sockaddr_in asker = { AF_INET,
				     htons((uint16_t)question->port),
				     { htonl(question->address) } };
	struct iovec parts[] = { { &asker, sizeof(asker) }, { (void *)question->bytes, size } };

	(void)sendmsg(network->questions, &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 2 },
		      MSG_NOSIGNAL);
}

static void on_answer(void *context, short revents)
{
	const struct network *network = context;
	struct carry_message answer = { CARRY_DATAGRAM };
	struct sockaddr_in asker;
	struct iovec parts[] = { { &asker, sizeof(asker) },
				 { answer.bytes, sizeof(answer.bytes) } };
	ssize_t size;

	(void)revents;
	while ((size = readv(network->questions, parts, 2)) >= (ssize_t)sizeof(asker)) {
		answer.address = ntohl(asker.sin_addr.s_addr);
		answer.port = ntohs(asker.sin_port);
		if (has_room(network))
			(void)wire_send(network->carrier, &answer,
					CARRY_HEAD_BYTES + (size_t)size - sizeof(asker), NULL, 0);
	}
}

static bool take_message(struct network *network, const struct carry_message *message, size_t size)
{
	if (size < CARRY_HEAD_BYTES || message->port > UINT16_MAX)
		return false;
	if (message->kind == CARRY_CONNECT) {
		const struct jail_port to = { message->address, (uint16_t)message->port };
		OWNED(fd) int fd = connect_to(network, to);

		tell(network, CARRY_CONNECT, message->id, to, fd);
	} else if (message->kind == CARRY_DATAGRAM) {
		pass_question(network, message, size - CARRY_HEAD_BYTES);
	} else if (message->kind == CARRY_FLUSH) {
		network->flush_is_over |= message->id == network->flush_id;
	} else {
		return false;
	}
	return true;
}

static void stop_serving(struct network *network)
{
	watch_cancel(MOVE(network->carrier_watch, NULL));
	watch_cancel(MOVE(network->answer_watch, NULL));
	network->flush_is_over = true;
}

/* A message is taken only while its answer is sure to fit. */
static void on_carrier(void *context, short revents)
{
	struct network *network = context;
	struct carry_message message;

	(void)revents;
	for (int i = 0; i < MESSAGES_PER_TURN && has_room(network); i++) {
		ssize_t size = recv(network->carrier, &message, sizeof(message), 0);

		if (size < 0 && errno == EAGAIN)
			break;
		if (size < 0 || !take_message(network, &message, (size_t)size)) {
			network->is_lost = jail_is_alive(network->jail);
			stop_serving(network);
			jail_kill(network->jail);
			return;
		}
	}
	watch_set_events(network->carrier_watch, has_room(network) ? POLLIN : POLLOUT);
}

bool jail_flush_network(struct jail *jail)
{
	struct network *network = jail->network;

	if (!network || !network->carrier_watch || !jail_is_alive(jail))
		return !network || !network->is_lost;
	network->flush_is_over = false;
	tell(network, CARRY_FLUSH, ++network->flush_id, (struct jail_port){ 0 }, -1);
	if (!loop_wait(jail->loop, &network->flush_is_over, clock_now_ms() + FLUSH_PATIENCE_MS) &&
	    !loop_stopped(jail->loop)) {
		network->is_lost = true;
		jail_kill(jail);
	}
	return !network->is_lost;
}

/* ---- Opening and closing ---- */

/* An abstract name would be open to every user of the host, and a folder there could be left. */
static bool open_door(const struct jail *jail, struct door *door)
{
	OWNED(file_user) struct file_user user = file_user_switch(jail);
	const int folder = jail->slots[SLOT_TMP];
	const struct sockaddr_un address = address_in(folder, "/door");

	door->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (bind(door->listener, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return false;
	door->inode = openat(folder, "door", O_PATH | O_CLOEXEC);
	return unlinkat(folder, "door", 0) == 0 && door->inode >= 0 &&
	       listen(door->listener, CARRY_MAX_LINKS) == 0;
}

/* Root may want port 80 or 443 for a server of its own, so there we keep to the names' addresses.
 */
static void give_orders(const struct network *network, const struct jail_spec *spec)
{
	for (size_t i = 0; i < WIRE_PORTS; i++) {
		struct jail_port port = network->doors[i].port;

		if (port.number)
			tell(network,
			     spec->root && !port.address ? CARRY_LISTEN_ON_NAMES : CARRY_LISTEN,
			     spec->root && i >= PORTS_OF_SPEC, port, -1);
	}
	if (network->questions >= 0)
		tell(network, CARRY_RESOLVE, 0, (struct jail_port){ 0, DNS_PORT }, -1);
	tell(network, CARRY_FLUSH, 0, (struct jail_port){ 0 }, -1);
}

bool network_open(struct jail *jail, const struct jail_spec *spec, int *carrier, struct error *err)
{
	struct network *network = jail->network = memory_new(1, sizeof(*network));
	int pair[2] = { -1, -1 }, questions[2] = { -1, -1 };

	for (size_t i = 0; i < WIRE_PORTS; i++)
		network->doors[i] = (struct door){ jail_spec_port(spec, i), -1, -1 };

	bool opened =
		socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, pair) == 0 &&
		((!spec->internet && !spec->witness) ||
		 socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, questions) == 0);

	network->jail = jail;
	network->carrier = pair[0];
	network->resolver = questions[0];
	network->questions = questions[1];

	OWNED(fd) int theirs = pair[1];

	if (!opened)
		return error_set(err, ERR_JAIL_SETUP_FAILED,
				 "cannot make the sockets of the guest's network: %m");
	give_orders(network, spec);
	*carrier = MOVE(theirs, -1);
	return true;
}

static void put_in_slot(struct jail *jail, size_t slot, int *fd)
{
	drop_fd(&jail->slots[slot]);
	jail->slots[slot] = MOVE(*fd, -1);
}

bool network_start(struct jail *jail, struct error *err)
{
	struct network *network = jail->network;

	for (size_t i = 0; i < WIRE_PORTS; i++) {
		if (network->doors[i].port.number && !open_door(jail, &network->doors[i]))
			return error_set(err, ERR_JAIL_SETUP_FAILED,
					 "cannot listen for the guest's connections: %m");
		put_in_slot(jail, SLOT_PORT + i, &network->doors[i].listener);
	}
	put_in_slot(jail, SLOT_RESOLVER, &network->resolver);
	network->carrier_watch =
		loop_watch(jail->loop, network->carrier, POLLIN, on_carrier, network);
	network->answer_watch =
		loop_watch(jail->loop, network->questions, POLLIN, on_answer, network);
	return true;
}

void network_free(struct network *network)
{
	if (!network)
		return;
	stop_serving(network);
	for (size_t i = 0; i < WIRE_PORTS; i++) {
		drop_fd(&network->doors[i].listener);
		drop_fd(&network->doors[i].inode);
	}
	drop_fd(&network->carrier);
	drop_fd(&network->resolver);
	drop_fd(&network->questions);
	free(network);
}
