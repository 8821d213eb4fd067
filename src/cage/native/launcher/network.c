/* The jail's whole network: a loopback, and the sockets on it that the broker answers. */
#include <arpa/inet.h>
#include <net/if.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "cage/native/launcher/launcher.h"

static int bind_loopback(int type, in_addr_t address, uint16_t port)
{
	struct sockaddr_in local = { AF_INET, htons(port), { address } };
	int fd = must(socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make", "a socket");

	must(bind(fd, (struct sockaddr *)&local, sizeof(local)), "bind", "a port of the loopback");
	return fd;
}

static int listen_for_trace(unsigned long long key)
{
	struct sockaddr_un name = { .sun_family = AF_UNIX };
	int length = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1, WIRE_TRACE_NAME, key);
	size_t size = offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length;
	int fd = must(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), "make", "a socket");

	must(bind(fd, (struct sockaddr *)&name, (socklen_t)size), "bind", "the witness's socket");
	must(listen(fd, 1), "listen on", "the witness's socket");
	return fd;
}

void network_set_up(struct launch *launch)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK };
	int *slots = launch->handover.slots;

	if (launch->setup.trace_key)
		slots[SLOT_WITNESS] = listen_for_trace(launch->setup.trace_key);
	if (!protects(launch, NETWORK_NAMESPACE))
		return;

	int control = must(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make", "a socket");

	must(ioctl(control, SIOCSIFFLAGS, &loopback), "bring up", "the loopback");
	(void)close(control);
	if (launch->setup.wants_resolver)
		slots[SLOT_RESOLVER] = bind_loopback(SOCK_DGRAM, inet_addr(JAIL_RESOLVER), 53);
	for (size_t i = 0; i < WIRE_PORTS; i++) {
		if (launch->setup.ports[i] == 0)
			continue;
		slots[SLOT_PORT + i] = bind_loopback(SOCK_STREAM, htonl(launch->setup.addresses[i]),
						     launch->setup.ports[i]);
		must(listen(slots[SLOT_PORT + i], INT32_MAX), "listen on", "the loopback");
	}
}
