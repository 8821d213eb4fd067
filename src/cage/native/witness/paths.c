#include "cage/native/witness/paths.h"

#include <limits.h>
#include <string.h>

#include "cage/native/witness/peek.h"
#include "cage/native/witness/report.h"

#define MAX_ARGUMENTS 256
#define MAX_ARGUMENT_BYTES 16384 /* in all */

bool look_out_for_file(struct witness *witness, const char *path, int *fd)
{
	struct stat status;

	if (fstat(*fd, &status) < 0)
		return false;

	/* With its access time a little in the past, even a read within this clock tick shows. */
	status.st_atim.tv_sec = status.st_mtim.tv_sec - 1;
	if (futimens(*fd, (struct timespec[]){ status.st_atim, status.st_mtim }) < 0)
		return false;
	*ARRAY_PUSH(witness->watched, witness->watched_count) =
		(struct watched){ string_copy(path), MOVE(*fd, -1), status, NULL, 0 };
	return true;
}

static bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

void look_for_missed_reads(struct witness *witness, size_t lineage)
{
	for (size_t i = 0; i < witness->watched_count; i++) {
		struct watched *file = &witness->watched[i];
		struct stat now;

		if (file->opener_count > 0 || fstat(file->fd, &now) < 0 ||
		    same_time(now.st_atim, file->status.st_atim) ||
		    !same_time(now.st_mtim, file->status.st_mtim))
			continue;
		*ARRAY_PUSH(file->openers, file->opener_count) = lineage;
		report_sighting(
			witness, (struct origin){ lineage, 0 },
			(struct jail_sighting){ .kind = JAIL_SAW_OPEN, .path = file->path });
	}
}

/* Notes that it has now. */
static bool has_opened_before(struct watched *file, size_t lineage)
{
	for (size_t i = file->opener_count; i-- > 0;)
		if (file->openers[i] == lineage)
			return true;
	*ARRAY_PUSH(file->openers, file->opener_count) = lineage;
	return false;
}

/* A lineage's first open of each file is reported even in a flood. */
static void report_if_watched(const struct syscall *waiting, const struct stat *status)
{
	for (size_t i = 0; i < waiting->witness->watched_count; i++) {
		struct watched *file = &waiting->witness->watched[i];

		if (file->status.st_ino != status->st_ino || file->status.st_dev != status->st_dev)
			continue;

		OWNED(str) char *program = peek_program(waiting);
		const char *path = file->path; /* a summary's callback may move `file` */
		struct origin origin;

		if (!syscall_origin(waiting, &origin))
			return;
		if (!has_opened_before(file, origin.lineage) ||
		    report_is_allowed(waiting->witness, origin.lineage, JAIL_SAW_OPEN))
			report_sighting(waiting->witness, origin,
					(struct jail_sighting){ .kind = JAIL_SAW_OPEN,
								.path = path,
								.program = program });
		return;
	}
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

	OWNED(str) char *found = peek_path_of(fd) ?: string_copy(workspace);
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

	OWNED(str) char *by_descriptor = readable && !path[0] ? peek_path_of(place.file) : NULL;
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
