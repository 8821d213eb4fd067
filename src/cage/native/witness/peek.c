#include "cage/native/witness/peek.h"

#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "cage/witness/common.h"

#define SMALLEST_PAGE 4096
#define USUAL_STRING_BYTES 256
#define MAX_LINKS 40
#define MAX_COMPONENTS 4096

size_t peek_bytes(const struct syscall *waiting, uint64_t address, void *bytes, size_t size)
{
	struct iovec ours = { bytes, size };
	const uint64_t theirs[] = { address, size }; /* an iovec whose pointer is not one of ours */
	long got = syscall(SYS_process_vm_readv, waiting->thread, &ours, 1UL, theirs, 1UL, 0UL);

	return got > 0 ? (size_t)got : 0;
}

/* A page at a time, since the next one need not be mapped. */
bool peek_string(const struct syscall *waiting, uint64_t address, char *text, size_t size)
{
	size_t length = 0;

	for (size_t got = 1; got > 0 && length < size - 1; length += got) {
		size_t wanted = SMALLEST_PAGE - (address + length) % SMALLEST_PAGE;

		if (wanted > size - 1 - length)
			wanted = size - 1 - length;
		if (length == 0 && wanted > USUAL_STRING_BYTES)
			wanted = USUAL_STRING_BYTES;
		got = peek_bytes(waiting, address + length, text + length, wanted);
		if (memchr(text + length, '\0', got))
			return true;
	}
	text[length] = '\0';
	return false;
}

void drop_place(struct place *place)
{
	drop_fd(&place->file);
	drop_fd(&place->folder);
}

/* A process that may not be dumped has a /proc/PID/fd that is closed to all but root. */
static int borrow_descriptor(const struct syscall *waiting, int number)
{
	OWNED(fd) int process = (int)syscall(SYS_pidfd_open, syscall_inner_id(waiting, "Tgid:"), 0);

	return (int)syscall(SYS_pidfd_getfd, process, number, 0);
}

int peek_socket_type(const struct syscall *waiting, int number)
{
	OWNED(fd) int theirs = borrow_descriptor(waiting, number);
	socklen_t size = sizeof(int);
	int type;

	return getsockopt(theirs, SOL_SOCKET, SO_TYPE, &type, &size) == 0 ? type : -1;
}

static int open_start(const struct syscall *waiting, struct path_arguments where)
{
	int folder = where.folder < 0 ? AT_FDCWD : (int)waiting->arguments[where.folder];
	char link[64];

	if (folder == AT_FDCWD)
		(void)snprintf(link, sizeof(link), "/proc/%d/cwd", waiting->thread);
	else
		(void)snprintf(link, sizeof(link), "/proc/%d/fd/%d", waiting->thread, folder);

	int start = open(link, O_PATH | O_CLOEXEC);

	return start < 0 && errno == EACCES ? borrow_descriptor(waiting, folder) : start;
}

static void move_to(int *here, int next)
{
	drop_fd(here);
	*here = next;
}

/*
 * Follows the link `name`, which is open as `link`. Returns the path to walk on from *here, which
 * it may move. /proc/self must mean the process, and only the kernel can follow /proc's other
 * links.
 */
static char *follow(const struct syscall *waiting, int *here, int link, const char *name)
{
	char target[PATH_MAX] = "";
	struct statfs system;

	if (fstatfs(link, &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
		if (string_is(name, "self"))
			return string_format("%d", syscall_inner_id(waiting, "NStgid:"));
		if (string_is(name, "thread-self"))
			return string_format("%d/task/%d", syscall_inner_id(waiting, "NStgid:"),
					     syscall_inner_id(waiting, "NSpid:"));
		move_to(here, openat(*here, name, O_PATH | O_CLOEXEC));
	} else if (readlinkat(link, "", target, sizeof(target) - 1) > 0 && target[0] == '/') {
		move_to(here, fcntl(waiting->witness->jail->slots[SLOT_ROOT], F_DUPFD_CLOEXEC, 0));
	}
	return string_copy(target);
}

/* As the kernel would. ".." stops at the jail's root, which has nothing above it. */
static struct place walk(const struct syscall *waiting, int start, const char *path,
			 bool follow_last)
{
	struct place place = { .file = fcntl(start, F_DUPFD_CLOEXEC, 0), .folder = -1 };
	OWNED(str) char *pending = string_copy(path);
	const char *next = pending + strspn(pending, "/");
	int links = 0;

	for (int steps = 0; *next && place.file >= 0; steps++) {
		size_t length = strcspn(next, "/");
		struct stat status;

		(void)snprintf(place.name, sizeof(place.name), "%.*s", (int)length, next);
		next += length + strspn(next + length, "/");

		OWNED(fd)
		int entry = openat(place.file, place.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

		if (entry < 0 || fstat(entry, &status) < 0) {
			place.absent = errno == ENOENT || errno == ENOTDIR;
			if (errno == ENOENT && !*next)
				place.folder = MOVE(place.file, -1);
			move_to(&place.file, -1);
		} else if (links > MAX_LINKS || steps > MAX_COMPONENTS) {
			move_to(&place.file, -1);
		} else if (S_ISLNK(status.st_mode) && (*next || follow_last)) {
			OWNED(str) char *target = follow(waiting, &place.file, entry, place.name);
			OWNED(str) char *walked = pending;

			pending = string_format("%s/%s", target, next);
			next = pending + strspn(pending, "/");
			links++;
		} else {
			move_to(&place.file, MOVE(entry, -1));
		}
	}
	return place;
}

struct place peek_place(const struct syscall *waiting, struct path_arguments where,
			const char *path, bool follow_last)
{
	bool absolute = path[0] == '/';
	OWNED(fd) int own = absolute ? -1 : open_start(waiting, where);
	int start = absolute ? waiting->witness->jail->slots[SLOT_ROOT] : own;
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC | (follow_last ? 0 : O_NOFOLLOW),
		.resolve = RESOLVE_NO_SYMLINKS | (absolute ? RESOLVE_IN_ROOT : RESOLVE_BENEATH),
	};

	/* Most paths have no link, and one syscall then shows even that nothing is there. */
	int file = (int)syscall(SYS_openat2, start, path, &how, sizeof(how));

	if (file < 0 && errno == ENOENT && path[0] && waiting->witness->level < JAIL_WITNESS_FILES)
		return (struct place){ .file = -1, .folder = -1, .absent = true };

	/* This fails on any path that goes through /proc/self, or up. */
	how.resolve ^= RESOLVE_NO_SYMLINKS | RESOLVE_NO_MAGICLINKS;
	if (file < 0 && errno == ELOOP)
		file = (int)syscall(SYS_openat2, start, path, &how, sizeof(how));
	if (file >= 0)
		return (struct place){ .file = file, .folder = -1 };
	return walk(waiting, start, path, follow_last);
}

char *peek_program(const struct syscall *waiting)
{
	OWNED(str) char *link = string_format("/proc/%d/exe", waiting->thread);
	OWNED(fd) int program = open(link, O_PATH | O_CLOEXEC);
	OWNED(str) char *path = witness_path_of(program);
	struct stat running, named;

	if (!path || path[0] != '/')
		return NULL;

	/* The kernel also names a program that was removed, and the launcher by its host path. */
	OWNED(place) struct place place = peek_place(waiting, waiting->first, path, false);

	if (fstat(program, &running) < 0 || fstat(place.file, &named) < 0 ||
	    running.st_dev != named.st_dev || running.st_ino != named.st_ino)
		return NULL;
	return MOVE(path, NULL);
}

bool peek_program_is_read_only(const struct syscall *waiting)
{
	OWNED(str) char *link = string_format("/proc/%d/exe", waiting->thread);
	struct statfs system;

	return statfs(link, &system) == 0 && system.f_flags & ST_RDONLY;
}
