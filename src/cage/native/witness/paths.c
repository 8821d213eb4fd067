#include "cage/native/witness/paths.h"

#include <limits.h>
#include <string.h>

#include "cage/native/witness/peek.h"
#include "cage/witness/common.h"
#include "cage/witness/report.h"
#include "cage/witness/watched.h"

static void report_if_watched(const struct syscall *waiting, const struct stat *status)
{
	struct watched *file = watched_find(waiting->witness, status);
	OWNED(str) char *program = file ? peek_program(waiting) : NULL;
	struct origin origin;

	if (file && syscall_origin(waiting, &origin))
		watched_report_open(waiting->witness, file, origin, program);
}

/* A path too long for the kernel to print is reported as the workspace itself. */
static void report_if_in_workspace(const struct syscall *waiting, const struct place *place,
				   bool writes)
{
	const char *workspace = waiting->witness->workspace_path;
	int fd = place->file >= 0 ? place->file : place->folder;
	struct stat status;

	if (!workspace || fstat(fd, &status) < 0 ||
	    status.st_dev != waiting->witness->workspace_device)
		return;

	OWNED(str) char *found = witness_path_of(fd) ?: string_copy(workspace);
	OWNED(str)
	char *path = place->file >= 0 ? string_copy(found) : path_join(found, place->name);

	if (!path_is_within(path, workspace))
		return;

	const char *inside = path + strlen(workspace);

	report_syscall(waiting, (struct jail_sighting){ .kind = JAIL_SAW_FILE,
							.call = waiting->name,
							.path = *inside ? inside + 1 : ".",
							.writes = writes });
}

static struct place place_named(const struct syscall *waiting, struct path_arguments where,
				bool follow)
{
	char path[PATH_MAX + 1];

	if (!peek_string(waiting, waiting->arguments[where.path], path, sizeof(path)))
		return (struct place){ .file = -1, .folder = -1 };
	return peek_place(waiting, where, path, follow);
}

static void look_open_with(const struct syscall *waiting, int flags)
{
	const struct witness *witness = waiting->witness;
	bool writes = (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;
	struct stat status;

	/* Neither gives access to any file's content. */
	if (flags & (O_PATH | O_DIRECTORY) || (!witness->watched_count && !witness->workspace_path))
		return;

	OWNED(place)
	struct place place = place_named(waiting, waiting->first, !(flags & O_NOFOLLOW));

	if (place.file < 0) {
		if (flags & O_CREAT)
			report_if_in_workspace(waiting, &place, true);
	} else if (fstat(place.file, &status) == 0 && !S_ISDIR(status.st_mode)) {
		if ((flags & O_ACCMODE) != O_WRONLY)
			report_if_watched(waiting, &status);
		report_if_in_workspace(waiting, &place, writes);
	}
}

void look_open(const struct syscall *waiting)
{
	look_open_with(waiting, (int)waiting->arguments[waiting->first.path + 1]);
}

void look_creat(const struct syscall *waiting)
{
	look_open_with(waiting, O_WRONLY | O_CREAT | O_TRUNC);
}

void look_change(const struct syscall *waiting)
{
	OWNED(place) struct place place = place_named(waiting, waiting->first, true);

	if (place.file >= 0)
		report_if_in_workspace(waiting, &place, true);
}

/* `mkdir -p` tries every folder on its way, and those that exist are not changed. */
void look_make(const struct syscall *waiting)
{
	OWNED(place) struct place place = place_named(waiting, waiting->first, false);

	if (place.file < 0)
		report_if_in_workspace(waiting, &place, true);
}

void look_remove(const struct syscall *waiting)
{
	OWNED(place) struct place place = place_named(waiting, waiting->first, false);

	if (place.file >= 0)
		report_if_in_workspace(waiting, &place, true);
}

/* A new hard link counts as a write of its source too, since it opens a way to one. */
void look_move(const struct syscall *waiting)
{
	bool follow =
		string_is(waiting->name, "linkat") && waiting->arguments[4] & AT_SYMLINK_FOLLOW;
	OWNED(place) struct place from = place_named(waiting, waiting->first, follow);
	OWNED(place) struct place to = place_named(waiting, waiting->second, false);

	if (from.file < 0)
		return;
	report_if_in_workspace(waiting, &from, true);
	report_if_in_workspace(waiting, &to, true);
}

/* Fills `argv` with pointers into `text`. Returns false if something had to be left out. */
static bool peek_arguments(const struct syscall *waiting, uint64_t address, const char **argv,
			   char *text)
{
	uint64_t pointers[MAX_ARGUMENTS + 1];
	size_t count = peek_bytes(waiting, address, pointers, sizeof(pointers)) / sizeof(*pointers);
	size_t used = 0;

	for (size_t i = 0; i < count; i++) {
		if (pointers[i] == 0)
			return true;
		if (i == MAX_ARGUMENTS || used + 1 >= MAX_ARGUMENT_BYTES)
			return false;
		argv[i] = text + used;
		if (!peek_string(waiting, pointers[i], text + used, MAX_ARGUMENT_BYTES - used))
			return false;
		used += strlen(argv[i]) + 1;
	}
	return address == 0;
}

void look_exec(const struct syscall *waiting)
{
	const char *argv[MAX_ARGUMENTS + 1] = { NULL };
	char text[MAX_ARGUMENT_BYTES];
	char path[PATH_MAX + 1];
	bool readable =
		peek_string(waiting, waiting->arguments[waiting->first.path], path, sizeof(path));
	OWNED(place) struct place place = peek_place(waiting, waiting->first, path, true);
	struct stat status;

	/* A search of PATH tries many places where there is nothing. */
	if (place.absent)
		return;

	OWNED(str) char *by_descriptor = readable && !path[0] ? witness_path_of(place.file) : NULL;
	bool whole =
		peek_arguments(waiting, waiting->arguments[waiting->first.path + 1], argv, text);

	report_syscall(waiting, (struct jail_sighting){ .kind = JAIL_SAW_EXEC,
							.path = by_descriptor ?: path,
							.argv = argv,
							.truncated = !whole || !readable });
	if (fstat(place.file, &status) == 0 && S_ISREG(status.st_mode)) {
		report_if_watched(waiting, &status);
		report_if_in_workspace(waiting, &place, false);
	}
}
