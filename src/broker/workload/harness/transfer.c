/* Runs in the jail, with no more rights than any command there. See transfer.h. */
#include "broker/workload/harness/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A named pipe must not make either wait for its other end. */
#define OPEN_FLAGS (O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

/* Returns 0 or an errno, as the next two do. */
static int copy(int from, int to, uint64_t max_bytes)
{
	static char block[256 * 1024];
	ssize_t got;

	for (uint64_t total = 0; (got = read(from, block, sizeof(block))) > 0;) {
		total += (uint64_t)got;
		if (total > max_bytes)
			return EFBIG;
		for (ssize_t sent = 0, wrote; sent < got; sent += wrote)
			if ((wrote = write(to, block + sent, (size_t)(got - sent))) < 0)
				return errno;
	}
	return got < 0 ? errno : 0;
}

static int read_file(const char *path, uint64_t max_bytes)
{
	int file = open(path, O_RDONLY | OPEN_FLAGS);
	struct stat status;

	if (file < 0 || fstat(file, &status) < 0)
		return errno;
	if (S_ISREG(status.st_mode) && (uint64_t)status.st_size > max_bytes)
		return EFBIG;
	return copy(file, STDOUT_FILENO, max_bytes);
}

static int write_file(char *path)
{
	const int flags = O_WRONLY | O_CREAT | O_TRUNC | OPEN_FLAGS;
	int file = open(path, flags, 0666);

	if (file < 0 && errno == ENOENT && path[0]) {
		for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
			*slash = '\0';
			if (mkdir(path, 0777) < 0 && errno != EEXIST)
				return errno;
		}
		file = open(path, flags, 0666);
	}
	return file < 0 ? errno : copy(STDIN_FILENO, file, UINT64_MAX);
}

/* Reads no byte beyond the words, since the rest is the command's own input. */
static int run(size_t size)
{
	char *text = calloc(size + 1, 1);
	char **words = calloc(size + 1, sizeof(*words));
	size_t have = 0, count = 0;
	ssize_t got;

	while (text && have < size && (got = read(STDIN_FILENO, text + have, size - have)) > 0)
		have += (size_t)got;
	if (words && size > 0 && have == size) {
		for (size_t at = 0; at < size; at += strlen(text + at) + 1)
			words[count++] = text + at;
		(void)execvp(words[0], words);
	}

	int status = errno == ENOENT ? TRANSFER_NOT_FOUND : TRANSFER_CANNOT_RUN;

	(void)dprintf(STDERR_FILENO, "%s: %m\n", count ? words[0] : "the command");
	free(words);
	free(text);
	return status;
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "run") == 0)
		return run(strtoull(argv[2], NULL, 10));

	int failure = EINVAL;

	if (argc == 4 && strcmp(argv[1], "read") == 0)
		failure = read_file(argv[2], strtoull(argv[3], NULL, 10));
	else if (argc == 3 && strcmp(argv[1], "write") == 0)
		failure = write_file(argv[2]);
	return failure < TRANSFER_CANNOT_RUN ? failure : EIO;
}
