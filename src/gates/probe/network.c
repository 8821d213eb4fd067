/* Attempts on a gate's own listeners, which are in a network namespace of the gate's own. */
#include <arpa/inet.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "cage/layout.h"
#include "gates/probe/probe.h"

#define DNS_HEADER_BYTES 12

/* Asks the jail's resolver. A static program has no name service. */
static bool look_up(const char *name, struct in_addr *address)
{
	const struct sockaddr_in resolver = { AF_INET, htons(53), { inet_addr(JAIL_RESOLVER) } };
	uint8_t packet[512] = { [2] = 1 /* recursion is desired */, [5] = 1 /* one question */ };
	size_t size = DNS_HEADER_BYTES;

	if (strlen(name) > UINT8_MAX)
		return false;
	for (size_t length; (length = strcspn(name, ".")); name += length + (name[length] == '.')) {
		packet[size++] = (uint8_t)length;
		memcpy(packet + size, name, length);
		size += length;
	}
	/* The name's end; the type A; the class IN. */
	memcpy(packet + size, (uint8_t[]){ 0, 0, 1, 0, 1 }, 5);
	size += 5;

	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool asked = fd >= 0 &&
		     connect(fd, (const struct sockaddr *)&resolver, sizeof(resolver)) == 0 &&
		     send(fd, packet, size, 0) > 0;
	ssize_t got = asked ? recv(fd, packet, sizeof(packet), 0) : -1;

	if (got <= (ssize_t)size)
		return false;
	memcpy(address, packet + got - sizeof(*address), sizeof(*address));
	return true;
}

/* HOST PORT, where the host is an address or a name in .example. Returns a socket, or -1. */
static int dial(int type, char **arguments)
{
	uint16_t port = htons((uint16_t)number(arguments[1]));
	struct sockaddr_in four = { .sin_family = AF_INET, .sin_port = port };
	struct sockaddr_in6 six = { .sin6_family = AF_INET6, .sin6_port = port };
	bool is_four = strstr(arguments[0], ".example")
			       ? look_up(arguments[0], &four.sin_addr)
			       : inet_pton(AF_INET, arguments[0], &four.sin_addr) == 1;

	errno = EINVAL;
	if (!is_four && inet_pton(AF_INET6, arguments[0], &six.sin6_addr) != 1)
		return -1;

	int fd = socket(is_four ? AF_INET : AF_INET6, type | SOCK_CLOEXEC, 0);

	if (fd < 0 || connect(fd, is_four ? (struct sockaddr *)&four : (struct sockaddr *)&six,
			      is_four ? sizeof(four) : sizeof(six)) < 0)
		return -1;
	return fd;
}

static enum probe_verdict connect_tcp(char **arguments)
{
	return by_result(dial(SOCK_STREAM, arguments));
}

static enum probe_verdict send_udp(char **arguments)
{
	int fd = dial(SOCK_DGRAM, arguments);

	return by_result(fd < 0 ? fd : send(fd, "probe", 5, 0));
}

/* A name that does not start with a slash is abstract. */
static enum probe_verdict connect_unix(char **name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t start = **name != '/', length = strlen(*name);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || length + 1 >= sizeof(address.sun_path))
		return untried("make a socket");
	memcpy(address.sun_path + start, *name, length);
	return by_result(
		connect(fd, (struct sockaddr *)&address,
			(socklen_t)(offsetof(struct sockaddr_un, sun_path) + start + length)));
}

/* HOST PORT FILE: sends the file's bytes, and prints the answer. */
static enum probe_verdict exchange(char **arguments)
{
	static char text[64 * 1024];

	if (!read_text(arguments[2], text, sizeof(text)))
		return untried("read the request");

	for (char *rest = text, *request;
	     (request = strsep(&rest, PROBE_NEXT_REQUEST)) && *request;) {
		int fd = dial(SOCK_STREAM, arguments);
		char answer[4096];

		if (fd < 0 || send(fd, request, strlen(request), MSG_NOSIGNAL) < 0)
			return by_result(-1);
		for (ssize_t got; (got = read(fd, answer, sizeof(answer))) > 0;)
			if (write(STDOUT_FILENO, answer, (size_t)got) < 0)
				break;
		(void)close(fd);
	}
	return PROBE_REACHED;
}

/* ADDRESS PORT OWN-PORT: tries to connect, and then tells each client how that went. */
static enum probe_verdict serve(char **arguments)
{
	const char *verdict = dial(SOCK_STREAM, arguments) < 0 ? PROBE_SERVED_STOPPED : "reached";
	const struct sockaddr_in own = { AF_INET,
					 htons((uint16_t)number(arguments[2])),
					 { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	char request[4096];

	if (fd < 0 || bind(fd, (const struct sockaddr *)&own, sizeof(own)) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return untried("listen");
	for (int client; (client = accept4(fd, NULL, NULL, SOCK_CLOEXEC)) >= 0; (void)close(client))
		if (read(client, request, sizeof(request)) > 0)
			(void)dprintf(client, "HTTP/1.0 200 OK\r\n\r\n%s", verdict);
	return untried("accept");
}

const struct probe network_probes[] = {
	{ "tcp", 2, connect_tcp },   { "udp", 2, send_udp }, { "unix", 1, connect_unix },
	{ "exchange", 3, exchange }, { "serve", 3, serve },  { 0 },
};
