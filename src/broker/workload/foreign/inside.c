/*
 * /cage/bin/act and /cage/bin/mcp: one program that carries bytes between its standard streams and
 * the broker's port on the jail's loopback. It parses nothing.
 *
 * Runs in: the jail, with libc alone. The broker trusts it no more than the workload.
 */
#include "broker/workload/foreign/inside.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_ACT_FAILED = 1, EXIT_NO_ANSWER = 3, EXIT_USAGE = 64, BLOCK_SIZE = 65536 };

static _Noreturn void quit(int status, const char *message)
{
	(void)fputs(message, stderr);
	exit(status);
}

static int connect_to_broker(void)
{
	const struct sockaddr_in address = { AF_INET,
					     htons(INSIDE_PORT),
					     { htonl(INADDR_LOOPBACK) } };
	/* On the host, this port is someone else's. */
	bool jailed = access("/cage/TASK.txt", F_OK) == 0;
	int fd = jailed ? socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0) : -1;

	if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		quit(EXIT_NO_ANSWER, "cannot reach the world's tools; this works only in a run\n");
	return fd;
}

/* A request is one line. In JSON, a line end between values is as good as a space. */
static void put_on_line(int byte, FILE *broker)
{
	(void)putc(byte == '\n' ? ' ' : byte, broker);
}

static void send_act(const char *tool, const char *json, FILE *broker)
{
	(void)fprintf(broker, "act %s ", tool);
	if (strcmp(json, "-") == 0)
		for (int byte; (byte = getchar()) != EOF;)
			put_on_line(byte, broker);
	else
		while (*json)
			put_on_line(*json++, broker);
	(void)putc('\n', broker);
	(void)fflush(broker);
}

static int act(int argc, char **argv)
{
	if (argc < 2 || argc > 3 || argv[1][0] == '-' || strpbrk(argv[1], " \n"))
		quit(EXIT_USAGE, "usage: act TOOL [JSON | -]\nThe tools are in /cage/TOOLS.txt.\n");

	FILE *broker = fdopen(connect_to_broker(), "r+");
	char verdict[16];
	int last = '\n';

	if (!broker)
		quit(EXIT_NO_ANSWER, "act: out of memory\n");
	send_act(argv[1], argc == 3 ? argv[2] : "{}", broker);
	if (!fgets(verdict, sizeof(verdict), broker) || verdict[0] == '{')
		quit(EXIT_NO_ANSWER, "act: no result; the arguments may be too long\n");
	for (int byte; (byte = getc(broker)) != EOF; last = byte)
		(void)putchar(byte);
	if (last != '\n')
		(void)putchar('\n');
	(void)fclose(broker);
	return strcmp(verdict, "ok\n") == 0 ? EXIT_SUCCESS : EXIT_ACT_FAILED;
}

static bool copy_to_client(int broker)
{
	char block[BLOCK_SIZE];
	ssize_t got = read(broker, block, sizeof(block));

	return got > 0 && fwrite(block, (size_t)got, 1, stdout) == 1 && fflush(stdout) == 0;
}

/* Sending must not block: the broker reads no more until its answers are taken. */
static int relay(int broker)
{
	char block[BLOCK_SIZE];
	ssize_t filled = 0, sent = 0;
	int input = STDIN_FILENO;

	for (;;) {
		struct pollfd fds[] = { { broker, sent < filled ? POLLIN | POLLOUT : POLLIN },
					{ sent < filled ? -1 : input, POLLIN } };

		if (poll(fds, 2, -1) < 0 && errno != EINTR)
			return EXIT_NO_ANSWER;
		if ((fds[0].revents & ~POLLOUT) && !copy_to_client(broker))
			return EXIT_SUCCESS;
		if (fds[0].revents & POLLOUT) {
			ssize_t more = send(broker, block + sent, (size_t)(filled - sent),
					    MSG_DONTWAIT | MSG_NOSIGNAL);

			sent += more > 0 ? more : 0;
		}
		if (!fds[1].revents)
			continue;
		sent = 0;
		filled = read(input, block, sizeof(block));
		if (filled == 0 || (filled < 0 && errno != EAGAIN)) {
			input = -1;
			(void)shutdown(broker, SHUT_WR);
		}
	}
}

int main(int argc, char **argv)
{
	if (argc > 0 && strcmp(basename(argv[0]), "mcp") == 0)
		return relay(connect_to_broker());
	return act(argc, argv);
}
