/*
 * Carries bytes between its standard streams and a port on the loopback. It parses nothing.
 *
 * Runs in: a service's jail, with libc alone. The broker trusts it no more than the service.
 */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "internet/relay/protocol.h"

enum { EXIT_USAGE = 64, BLOCK_SIZE = 65536, RETRY_MS = 5, LINGER_S = 5 };

/* From another address, an attempt cannot meet itself on a port that is still free. */
static int connect_to(uint16_t port, uint32_t source)
{
	const struct sockaddr_in from = { AF_INET, 0, { htonl(source) } };
	const struct sockaddr_in to = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return -1;
	(void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	if ((!source || bind(fd, (const struct sockaddr *)&from, sizeof(from)) == 0) &&
	    connect(fd, (const struct sockaddr *)&to, sizeof(to)) == 0)
		return fd;
	(void)close(fd);
	return -1;
}

/* Until `from` ends. False if `to` went away first. */
static bool copy(int from, int to)
{
	char block[BLOCK_SIZE];

	for (;;) {
		struct pollfd fds[] = { { from, POLLIN }, { to, 0 } };

		int ready = poll(fds, 2, -1);

		if (ready < 0 && errno == EINTR)
			continue;
		if (ready < 0 || fds[1].revents)
			return false;

		ssize_t got = read(from, block, sizeof(block));

		if (got <= 0)
			return true;
		for (ssize_t done = 0, wrote; done < got; done += wrote)
			if ((wrote = write(to, block + done, (size_t)(got - done))) <= 0)
				return false;
	}
}

/* The broker sees only our own status, and must not take a lost sender for a silent client. */
static void share_senders_death(int signal, siginfo_t *sender, void *context)
{
	(void)signal;
	(void)context;
	if (sender->si_code == CLD_KILLED || sender->si_code == CLD_DUMPED)
		_exit(128 + sender->si_status);
}

/* A process for each direction, so that neither can hold the other up. */
static int relay(int service, bool is_stream)
{
	const struct sigaction on_child = { .sa_sigaction = share_senders_death,
					    .sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP };

	(void)sigaction(SIGCHLD, &on_child, NULL);

	pid_t sender = service < 0 ? -1 : fork();

	if (sender < 0)
		return EXIT_FAILURE;
	if (sender == 0) {
		(void)close(STDOUT_FILENO);
		if (copy(STDIN_FILENO, service) && is_stream)
			(void)shutdown(service, SHUT_WR);
		return EXIT_SUCCESS;
	}
	(void)close(STDIN_FILENO);
	if (!copy(service, STDOUT_FILENO))
		(void)alarm(LINGER_S);
	(void)close(STDOUT_FILENO);
	if (!is_stream) {
		(void)signal(SIGCHLD, SIG_DFL);
		(void)kill(sender, SIGKILL);
	}
	(void)waitpid(sender, NULL, 0);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	/* On the host, the port is someone else's. */
	if (argc != 3 || access(RELAY_PATH, F_OK) != 0)
		return EXIT_USAGE;

	uint16_t port = (uint16_t)strtoul(argv[2], NULL, 10);

	(void)signal(SIGPIPE, SIG_IGN);
	if (strcmp(argv[1], RELAY_WAIT) != 0)
		return relay(connect_to(port, 0), strcmp(argv[1], RELAY_STREAM) == 0);
	while (connect_to(port, INADDR_LOOPBACK + 1) < 0)
		(void)poll(NULL, 0, RETRY_MS);
	return EXIT_SUCCESS;
}
