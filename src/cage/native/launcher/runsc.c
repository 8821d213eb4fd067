/*
 * The outer jail's part in the boundary `gvisor`.
 *
 * runsc needs capabilities, to make namespaces and mounts of its own. It gets them as root of a
 * second user namespace, inside the jail's. The kernel locks every mount that it inherits there, so
 * none can be made writable or taken off, and the jail's other namespaces are not its own.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cage/native/launcher/launcher.h"

#define STATE_OPTIONS "mode=0700,size=1m,nr_inodes=512"
#define MEMORY_FILE "/memfd:runsc-memory (deleted)"
#define MEMORY_FILE_MAX_FD 512
#define KIB 1024ULL

/* The broker's third message. */
static char *strings[WIRE_RUNSC_MAX_STRINGS];
static int given[WIRE_RUNSC_MAX_FDS];

/* A user namespace that serves only as a table of ids. Returns -1 on failure. */
static int open_map_for_root(void)
{
	char path[64], line[64];
	pid_t holder = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);
	int map = -1;

	if (holder == 0)
		_exit(0); /* until it is reaped, its namespace can be opened */
	if (holder < 0)
		return -1;
	(void)snprintf(path, sizeof(path), "/proc/%d", holder);
	(void)snprintf(line, sizeof(line), "0 %d 1", JAIL_ID_FOR_ROOT);

	int process = open(path, O_PATH | O_CLOEXEC);

	if (write_text(process, "uid_map", line) && write_text(process, "gid_map", line))
		map = openat(process, "ns/user", O_RDONLY | O_CLOEXEC);
	(void)close(process);
	(void)waitpid(holder, NULL, 0);
	return map;
}

/*
 * An image that root has unpacked belongs to root, and the jail runs as nobody, who could not read
 * its /etc/shadow. Only the host's root can mount it under other ids, so the warden does. Where the
 * file system does not allow that, the builder mounts the image as it is.
 */
void runsc_open_image(struct launch *launch)
{
	const unsigned flags = AT_EMPTY_PATH | AT_RECURSIVE;
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };

	launch->image_tree = -1;
	if (!launch->from_host_root || *launch->image == '\0')
		return;

	int map = open_map_for_root();
	int source = (int)syscall(SYS_openat2, AT_FDCWD, launch->image, &how, sizeof(how));
	int tree = (int)syscall(SYS_open_tree, source, "",
				flags | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	struct mount_attr attributes = { .attr_set = MOUNT_ATTR_IDMAP | MOUNT_ATTR_RDONLY |
						     MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV,
					 .propagation = MS_PRIVATE,
					 .userns_fd = (unsigned)map };

	if (syscall(SYS_mount_setattr, tree, "", flags, &attributes, sizeof(attributes)) == 0)
		launch->image_tree = tree;
	else
		(void)close(tree);
	(void)close(source);
	(void)close(map);
}

void runsc_receive(void)
{
	static char message[WIRE_MAX_BYTES];
	ssize_t size =
		wire_receive(WIRE_BROKER_FD, message, sizeof(message), given, COUNT_OF(given));

	if (size <= 0 || wire_split(message, (size_t)size, strings, COUNT_OF(strings)) < 2)
		fail("the launcher got no arguments for runsc");
}

static bool mount_at(const char *source, const char *path, const char *type, unsigned long flags,
		     const char *options)
{
	return (mkdir(path, 0755) == 0 || errno == EEXIST) &&
	       syscall(SYS_mount, source, path, type, flags, options) == 0;
}

static bool cover(const char *path)
{
	return mount_at("tmpfs", path, "tmpfs", MS_RDONLY | MS_NOSUID | MS_NODEV, "mode=0755");
}

bool runsc_take_place(void)
{
	char map[32];

	(void)snprintf(map, sizeof(map), "0 %d 1", JAIL_USER_ID);
	return prctl(PR_SET_DUMPABLE, 1) == 0 && /* or our id maps would not be ours to write */
	       unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
	       write_text(AT_FDCWD, "/proc/self/setgroups", "deny") &&
	       write_text(AT_FDCWD, "/proc/self/uid_map", map) &&
	       write_text(AT_FDCWD, "/proc/self/gid_map", map) &&
	       mount_at("tmpfs", RUNSC_STATE, "tmpfs", MS_NOSUID | MS_NODEV, STATE_OPTIONS) &&
	       mkdir(RUNSC_ROOT, 0755) == 0 &&
	       mount_at("/", RUNSC_ROOT GUEST_SYSTEM, NULL, MS_BIND | MS_REC, NULL) &&
	       cover(RUNSC_ROOT GUEST_SYSTEM "/dev") && cover(RUNSC_ROOT GUEST_SYSTEM "/proc") &&
	       mount_at(RUNSC_GIFTS, RUNSC_ROOT GUEST_GIFTS, NULL, MS_BIND | MS_REC, NULL);
}

/* It goes to runsc's standard error, which the broker quotes if no guest answers. */
static noreturn void stop_short(const char *what)
{
	(void)dprintf(STDERR_FILENO, "cannot %s: %m\n", what);
	_exit(EXIT_SETUP_FAILED);
}

/* Leaves open only what runsc is to have. */
static void arrange_descriptors(int requests)
{
	int sources[WIRE_RUNSC_MAX_FDS + 1] = { given[0], requests };
	int count = 2;

	for (size_t i = 1; i < COUNT_OF(given) && given[i] >= 0; i++)
		sources[count++] = given[i];
	for (int i = 0; i < count; i++)
		sources[i] = fcntl(sources[i], F_DUPFD_CLOEXEC, STDERR_FILENO + count);
	for (int i = 0; i < count; i++)
		if (dup2(sources[i], STDERR_FILENO + i) < 0)
			stop_short("give runsc its descriptors");
	if (syscall(SYS_close_range, STDERR_FILENO + count, ~0U, 0) < 0)
		stop_short("close descriptors");
}

static void write_bundle(void)
{
	int file = open(RUNSC_STATE "/config.json", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	if (file < 0 || write(file, strings[0], strlen(strings[0])) != (ssize_t)strlen(strings[0]))
		stop_short("write runsc's bundle");
	(void)close(file);
}

static void lower_limit(int resource, uint64_t value)
{
	struct rlimit limit = { 0 };

	(void)getrlimit(resource, &limit);
	limit.rlim_cur = limit.rlim_max = value < limit.rlim_max ? value : limit.rlim_max;
	if (setrlimit(resource, &limit) < 0)
		stop_short("set runsc's limits");
}

/*
 * gVisor 20240729 fails with EBADF when asked for the extended attributes of a link on the host,
 * and `ls -l` then complains of each. So it is told that the host's files have none at all.
 */
static void hide_attributes(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fgetxattr, 1, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fsetxattr, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EOPNOTSUPP),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { COUNT_OF(steps), steps };

	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) < 0)
		stop_short("load a seccomp filter");
}

static noreturn void become_runsc(const struct launch *launch, int to_init)
{
	sigset_t none;

	(void)dup2(given[0], STDERR_FILENO);
	if (!runsc_take_place() || chdir("/") < 0)
		stop_short("make runsc's namespaces");
	write_bundle();
	if (protects(launch, PROCESS_LIMIT))
		lower_limit(RLIMIT_NPROC, launch->setup.processes);
	lower_limit(RLIMIT_CORE, 0);
	lower_limit(RLIMIT_RTPRIO, 0);
	lower_limit(RLIMIT_NICE, 0);
	hide_attributes();
	if (launch->setup.guest_has_root) {
		int listener = owners_load_filter();

		if (listener < 0 || !wire_send(to_init, "", 1, &listener, 1))
			stop_short("get the seccomp listener that 'root' needs");
	}
	arrange_descriptors(launch->requests);
	(void)sigemptyset(&none);
	(void)sigprocmask(SIG_SETMASK, &none, NULL);
	(void)execve(RUNSC_PROGRAM, strings + 1, (char *[]){ NULL });
	stop_short("start runsc");
}

void runsc_serve(const struct launch *launch)
{
	int pair[2];
	int listener = -1;
	char byte;

	must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair), "make", "a socket pair");

	pid_t runsc = must(fork(), "start", "runsc");

	if (runsc == 0)
		become_runsc(launch, pair[1]);
	close_all_but(pair[0]);
	if (wire_receive(pair[0], &byte, 1, &listener, 1) > 0)
		owners_serve(listener, (int)syscall(SYS_pidfd_open, runsc, 0), launch);
	while (wait(NULL) != runsc && errno != ECHILD)
		continue;
	_exit(EXIT_SUCCESS);
}

/* The guest's pages all lie in one file, whether or not any process has them mapped. */
static int open_memory_file(int process)
{
	char path[32], link[sizeof(MEMORY_FILE)];

	for (int fd = 0; fd < MEMORY_FILE_MAX_FD; fd++) {
		(void)snprintf(path, sizeof(path), "fd/%d", fd);
		if (readlinkat(process, path, link, sizeof(link)) == sizeof(link) - 1 &&
		    memcmp(link, MEMORY_FILE, sizeof(link) - 1) == 0)
			return openat(process, path, O_PATH | O_CLOEXEC);
	}
	return -1;
}

uint64_t runsc_memory(DIR *proc)
{
	static char status[64 * KIB];
	static int memory_file = -1;
	uint64_t own_kib = 0, shared_kib = 0;
	struct stat pages;

	for (const struct dirent *entry; (entry = readdir(proc));) {
		if (strtol(entry->d_name, NULL, 10) <= 0)
			continue;

		int process = openat(dirfd(proc), entry->d_name, O_PATH | O_CLOEXEC);

		(void)read_text(process, "status", status, sizeof(status));
		own_kib += number_after(status, "\nRssAnon:") + number_after(status, "\nVmPTE:") +
			   number_after(status, "\nVmSwap:");
		shared_kib += number_after(status, "\nRssShmem:");
		if (memory_file < 0 && number_after(status, "\nRssShmem:") > 0)
			memory_file = open_memory_file(process);
		(void)close(process);
	}
	rewinddir(proc);
	if (memory_file >= 0 && fstat(memory_file, &pages) == 0)
		shared_kib = (uint64_t)pages.st_blocks / 2;
	return (own_kib + shared_kib) * KIB;
}
