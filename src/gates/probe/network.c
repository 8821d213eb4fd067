/* Attempts on a gate's own listeners, which are in a network namespace of the gate's own. */
#include <arpa/inet.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "gates/probe/probe.h"

/* ADDRESS PORT. Returns a connected socket, or -1. */
static int dial(int type, char **arguments)
{
	uint16_t port = htons((uint16_t)number(arguments[1]));
	struct sockaddr_in four = { .sin_family = AF_INET, .sin_port = port };
	struct sockaddr_in6 six = { .sin6_family = AF_INET6, .sin6_port = port };
	bool is_four = inet_pton(AF_INET, arguments[0], &four.sin_addr) == 1;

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

/* ADDRESS PORT FILE: sends the file's bytes, and prints the answer. */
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

const struct probe network_probes[] = {
	{ "tcp", 2, connect_tcp },
	{ "udp", 2, send_udp },
	{ "unix", 1, connect_unix },
	{ "exchange", 3, exchange },
	{ 0 },
};
