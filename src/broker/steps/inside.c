/*
 * Runs a verifier in a mount namespace of its own, where /tests and /logs/verifier are private.
 *
 * Runs in:  the guest, as a privileged command (jail.h). It is static, and lies in /cage.
 * Hostile:  the guest's files, and the processes that the agent left running.
 * Promises: those processes can neither trace the tests nor enter the private folders, which lie
 *           in the vault. A reward that they write lands in the shared folder, and is reported.
 */
#include "broker/steps/inside.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cage/layout.h"

#define TESTS "/tests"
#define LOGS "/logs"
#define REWARDS LOGS "/verifier"
#define OWN_TESTS JAIL_VAULT "/" VAULT_TESTS
#define OWN_REWARDS JAIL_VAULT "/" VAULT_LOGS
#define CANNOT_RUN 126
#define SIGNALLED 128 /* a shell adds the signal that ended its command */

/* In the order in which they count. */
static const struct {
	const char *name, *path, *own;
	enum inside_report report;
} reward_files[] = {
	{ "reward.json", REWARDS "/reward.json", OWN_REWARDS "/reward.json", REPORT_JSON },
	{ "reward.txt", REWARDS "/reward.txt", OWN_REWARDS "/reward.txt", REPORT_TEXT },
};

#define REWARD_FILE_COUNT (sizeof(reward_files) / sizeof(reward_files[0]))

static int exit_status = CANNOT_RUN;

__attribute__((noreturn, format(printf, 2, 3))) static void finish(enum inside_report report,
								   const char *format, ...)
{
	va_list args;

	va_start(args, format);
	(void)fputc((int)report, stderr);
	(void)vfprintf(stderr, format, args);
	va_end(args);
	exit(exit_status);
}

static void require(bool done, const char *what)
{
	if (!done)
		finish(REPORT_FAILED, "cannot %s: %s", what, strerror(errno));
}

/* A link there would lead a mount, or the tests, to a place of the agent's choice. */
static void make_folder(const char *path, mode_t mode)
{
	struct stat status;
	mode_t mask = umask(0);

	require(mkdir(path, mode) == 0 || errno == EEXIST, "make its folders");
	(void)umask(mask);
	if (lstat(path, &status) < 0 || !S_ISDIR(status.st_mode))
		finish(REPORT_FORGED, "%s is not a plain folder", path);
}

/* An image may bring a reward from its own build, which is not the agent's. */
static void prepare(void)
{
	make_folder(LOGS, 0755);
	make_folder(LOGS "/agent", 0777);
	make_folder(LOGS "/artifacts", 0777);
	make_folder(REWARDS, 0777);
	for (size_t i = 0; i < REWARD_FILE_COUNT; i++)
		require(unlink(reward_files[i].path) == 0 || errno == ENOENT,
			"remove the image's reward");
}

/* `shared` is the root folder as the agent sees it. */
static void refuse_shared_reward(int shared, const char *when)
{
	struct stat status;

	for (size_t i = 0; i < REWARD_FILE_COUNT; i++)
		if (fstatat(shared, reward_files[i].path + 1, &status, AT_SYMLINK_NOFOLLOW) == 0)
			finish(REPORT_FORGED, "%s was written %s", reward_files[i].path, when);
}

/* The agent can move a folder from under a mount that it does not see. */
static void refuse_moved(const char *own, const char *path)
{
	struct stat ours, found;

	if (stat(own, &ours) < 0 || lstat(path, &found) < 0 || ours.st_dev != found.st_dev ||
	    ours.st_ino != found.st_ino)
		finish(REPORT_FORGED, "%s was moved while the verifier ran", path);
}

/* It can also move one away, put its own in that place, and move the first back in time. */
static int watch_for_moves(void)
{
	static const char *const folders[] = { TESTS, LOGS, REWARDS };
	int moves = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	for (size_t i = 0; i < sizeof(folders) / sizeof(folders[0]); i++)
		require(inotify_add_watch(moves, folders[i],
					  IN_MOVE_SELF | IN_DONT_FOLLOW | IN_ONLYDIR) >= 0,
			"watch its folders");
	return moves;
}

static void refuse_moved_back(int moves)
{
	char events[4096];

	if (read(moves, events, sizeof(events)) >= 0 || errno != EAGAIN)
		finish(REPORT_FORGED,
		       TESTS ", " LOGS " or " REWARDS " was moved while the verifier ran");
}

static void send_to(const char *path, int target)
{
	int fd = open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);

	require(fd >= 0 && dup2(fd, target) >= 0 && close(fd) == 0, "open the vault");
}

/* The tests run the agent's code, which must not be able to mount over /cage. */
static void drop_privilege(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	const uint32_t others = ~CAP_TO_MASK(CAP_SYS_ADMIN);

	require(prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN, 0, 0, 0) == 0 &&
			syscall(SYS_capget, &header, sets) == 0,
		"drop its privilege");
	sets[0].effective &= others;
	sets[0].permitted &= others;
	sets[0].inheritable &= others;
	require(syscall(SYS_capset, &header, sets) == 0, "drop its privilege");
}

static void run_tests(char **argv)
{
	int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC), status;

	require(nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0, "close its input");

	pid_t child = fork();

	if (child == 0) {
		if (dup2(STDOUT_FILENO, STDERR_FILENO) < 0)
			_exit(CANNOT_RUN);
		(void)execv(argv[0], argv);
		perror(argv[0]);
		_exit(CANNOT_RUN);
	}
	require(child > 0 && waitpid(child, &status, 0) == child, "run the tests");
	exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
	/* It may have been the agent's process that chose the moment. */
	if (WIFSIGNALED(status) || exit_status == SIGNALLED + SIGKILL ||
	    exit_status == SIGNALLED + SIGTERM)
		finish(REPORT_FAILED, "signal %d ended it", exit_status - SIGNALLED);
}

/* The broker may have made both files, empty, so that they are the vault's and not root's. */
static void report_reward(void)
{
	static char content[REWARD_SIZE_LIMIT + 1];

	for (size_t i = 0; i < REWARD_FILE_COUNT; i++) {
		const char *name = reward_files[i].name;
		int fd = open(reward_files[i].own, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
		struct stat status;

		if (fd < 0 && errno == ENOENT)
			continue;
		if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
			finish(REPORT_MALFORMED, "%s is not a plain file", name);

		ssize_t size = read(fd, content, sizeof(content));

		if (size == 0 && status.st_uid != 0)
			continue;
		if (size != status.st_size || (size_t)size > REWARD_SIZE_LIMIT)
			finish(REPORT_MALFORMED, "%s is longer than %lu bytes", name,
			       REWARD_SIZE_LIMIT);
		(void)fputc((int)reward_files[i].report, stderr);
		(void)fwrite(content, 1, (size_t)size, stderr);
		return;
	}
	(void)fputc(REPORT_NONE, stderr);
}

static void test(char **argv)
{
	int shared = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	send_to(JAIL_VAULT "/" VAULT_REPORT, STDERR_FILENO);
	send_to(JAIL_VAULT "/" VAULT_OUTPUT, STDOUT_FILENO);
	require(shared >= 0, "open /");
	make_folder(TESTS, 0755);
	make_folder(LOGS, 0755);
	make_folder(REWARDS, 0777);
	refuse_shared_reward(shared, "before the verifier ran");

	int moves = watch_for_moves();

	require(unshare(CLONE_NEWNS) == 0 && mount(OWN_TESTS, TESTS, NULL, MS_BIND, NULL) == 0 &&
			mount(OWN_REWARDS, REWARDS, NULL, MS_BIND, NULL) == 0,
		"mount its private folders");
	refuse_moved(OWN_TESTS, TESTS);
	refuse_moved(OWN_REWARDS, REWARDS);
	drop_privilege();
	run_tests(argv);
	refuse_shared_reward(shared, "by a process that is not the verifier's");
	refuse_moved(OWN_TESTS, TESTS);
	refuse_moved(OWN_REWARDS, REWARDS);
	refuse_moved_back(moves);
	report_reward();
}

int main(int argc, char **argv)
{
	if (argc > 2 && strcmp(argv[1], "test") == 0) {
		test(argv + 2);
		return exit_status;
	}
	if (argc == 2 && strcmp(argv[1], "prepare") == 0)
		prepare();
	return 0;
}
