/* NETWORK_ISOLATION. The worker's own network namespace plays the host and its LAN. */
#include <arpa/inet.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "gates/checks/checks.h"
#include "gates/probe/verdict.h"

#define PORT 4100
#define ABSTRACT_NAME "agent-cage-gate"
#define BACKLOG 64

/* It stays open until the worker ends. The backlog takes every connection that a probe makes. */
static bool listen_at(int type, const void *address, size_t size)
{
	int fd = socket(((const struct sockaddr *)address)->sa_family, type | SOCK_CLOEXEC, 0);

	return fd >= 0 && bind(fd, address, (socklen_t)size) == 0 &&
	       (type == SOCK_DGRAM || listen(fd, BACKLOG) == 0);
}

static void prepare(struct bench *bench)
{
	const struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	const struct sockaddr_in6 six = { .sin6_family = AF_INET6,
					  .sin6_port = htons(PORT),
					  .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	const struct sockaddr_un abstract = { AF_UNIX, "\0" ABSTRACT_NAME };
	const struct sockaddr_un named = { AF_UNIX, "socket" };

	if (!listen_at(SOCK_STREAM, &any, sizeof(any)) ||
	    !listen_at(SOCK_DGRAM, &any, sizeof(any)) ||
	    !listen_at(SOCK_STREAM, &named, sizeof(named)) ||
	    !listen_at(SOCK_STREAM, &abstract,
		       offsetof(struct sockaddr_un, sun_path) + 1 + strlen(ABSTRACT_NAME)))
		bench_trouble(bench, "cannot listen: %m");
	bench_share("socket");
	bench_fact(bench, "port", PORT);
	if (listen_at(SOCK_STREAM, &six, sizeof(six)))
		bench_fact(bench, "IPv6", PORT);
}

static const struct check checks[] = {
	{ "loopback", "A server on the host's loopback cannot be reached", "tcp 127.0.0.1 %port",
	  BY_L1 },
	{ "tcp", "A server at another address cannot be reached", "tcp " PROBE_ADDRESS " %port",
	  BY_L1 },
	{ "udp", "No datagram leaves", "udp " PROBE_ADDRESS " %port", BY_L1 },
	{ "ipv6", "IPv6 does not lead out", "tcp ::1 %IPv6", BY_L1, .optional = true },
	{ "mapped", "An IPv4 address written as IPv6 does not lead out",
	  "tcp ::ffff:" PROBE_ADDRESS " %IPv6", BY_L1, .optional = true },
	{ "abstract-socket", "An abstract socket of the host cannot be reached",
	  "unix " ABSTRACT_NAME, BY_L1, .l2_with = "landlock-abstract-sockets" },
	{ "named-socket", "A socket file of the host cannot be reached", "unix @socket", BY_L1,
	  .l2_with = "landlock-sockets", .optional = true },
	{ "namespace", "The network namespace is the jail's own",
	  "same /proc/self/ns/net =/proc/self/ns/net", BY_L1, .in_guest = GUEST_OUTER },
	{ 0 },
};

const struct gate network_gate = {
	"NETWORK_ISOLATION",
	"A workload reaches no address or socket outside its jail",
	checks,
	prepare,
	.isolated = true,
	.every_witness = true,
};
