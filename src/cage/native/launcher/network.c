/* The jail's whole network: a loopback, and the sockets on it that the broker answers. */
#include <arpa/inet.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cage/native/launcher/launcher.h"

static int bind_loopback(int type, const char *address, uint16_t port)
{
	struct sockaddr_in local = { .sin_family = AF_INET, .sin_port = htons(port) };
	int fd = must(socket(AF_INET, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "make", "a socket");

	(void)inet_pton(AF_INET, address, &local.sin_addr);
	must(bind(fd, (struct sockaddr *)&local, sizeof(local)), "bind", address);
	return fd;
}

void network_set_up(struct launch *launch)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK };
	int *slots = launch->handover.slots;

	if (!protects(launch, NETWORK_NAMESPACE))
		return;

	int control = must(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make", "a socket");

	must(ioctl(control, SIOCSIFFLAGS, &loopback), "bring up", "the loopback");
	(void)close(control);
	if (launch->setup.witness_level > 0)
		slots[SLOT_RESOLVER] = bind_loopback(SOCK_DGRAM, JAIL_RESOLVER, 53);
	for (size_t i = 0; i < WIRE_PORTS && launch->setup.ports[i] != 0; i++) {
		slots[SLOT_PORT + i] =
			bind_loopback(SOCK_STREAM, "127.0.0.1", launch->setup.ports[i]);
		must(listen(slots[SLOT_PORT + i], INT32_MAX), "listen on", "the loopback");
	}
}
