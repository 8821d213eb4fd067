/* Calls that name a file: programs started, watched files opened, and the workspace changed. */
#include <limits.h>
#include <string.h>

#include "cage/native/witness/look.h"

#define MAX_ARGUMENTS 256
#define MAX_ARGUMENT_BYTES 16384 /* in all */

bool jail_watch(struct jail *jail, const char *path, struct error *err)
{
	struct witness *witness = jail->witness;
	OWNED(str) char *resolved = NULL;
	struct stat status;

	if (!jail_resolve(jail, path, &resolved, err))
		return false;

	OWNED(fd)
	int fd = open_beneath(jail->slots[SLOT_WORKSPACE], resolved, O_RDONLY | O_NONBLOCK, 0);

	if (fd < 0 || fstat(fd, &status) < 0)
		return file_failure(path, err);
	if (!witness || witness->level < JAIL_WITNESS_OPENS)
		return true;

	/* With its access time a little in the past, even a read within this clock tick shows. */
	status.st_atim.tv_sec = status.st_mtim.tv_sec - 1;
	if (futimens(fd, (struct timespec[]){ status.st_atim, status.st_mtim }) < 0)
		return file_failure(path, err);
	*ARRAY_PUSH(witness->watched, witness->watched_count) =
		(struct watched){ string_copy(path), MOVE(fd, -1), status, NULL, 0 };
	return true;
}

static bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

/* The second line of defence, for a process that changed its path after we had looked. */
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
		witness_report(witness, (struct origin){ lineage, 0 },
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

/* A command's first open of each file is reported even in a flood. */
static void report_if_watched(const struct call *call, const struct stat *status)
{
	for (size_t i = 0; i < call->witness->watched_count; i++) {
		struct watched *file = &call->witness->watched[i];

		if (file->status.st_ino != status->st_ino || file->status.st_dev != status->st_dev)
			continue;

		OWNED(str) char *program = peek_program(call);
		struct origin origin;

		if (!call_origin(call, &origin))
			return;
		if (!has_opened_before(file, origin.lineage) ||
		    witness_allows(call->witness, origin.lineage, JAIL_SAW_OPEN))
			witness_report(call->witness, origin,
				       (struct jail_sighting){ .kind = JAIL_SAW_OPEN,
							       .path = file->path,
							       .program = program });
		return;
	}
}

/* A path too long for the kernel to print is reported as the workspace itself. */
static void report_if_in_workspace(const struct call *call, const struct place *place, bool writes)
{
	const char *workspace = call->witness->workspace_path;
	int fd = place->file >= 0 ? place->file : place->folder;
	struct stat status;

	if (!workspace || fstat(fd, &status) < 0 ||
	    status.st_dev != call->witness->workspace_device)
		return;

	OWNED(str) char *found = peek_path_of(fd) ?: string_copy(workspace);
	OWNED(str)
	char *path = place->file >= 0 ? string_copy(found) : path_join(found, place->name);

	if (!path_is_within(path, workspace))
		return;

	const char *inside = path + strlen(workspace);

	call_report(call, (struct jail_sighting){ .kind = JAIL_SAW_FILE,
						  .call = call->name,
						  .path = *inside ? inside + 1 : ".",
						  .writes = writes });
}

static struct place place_named(const struct call *call, struct path_arguments where, bool follow)
{
	char path[PATH_MAX + 1];

	if (!peek_string(call, call->arguments[where.path], path, sizeof(path)))
		return (struct place){ .file = -1, .folder = -1 };
	return peek_place(call, where, path, follow);
}

static void look_open_with(const struct call *call, int flags)
{
	const struct witness *witness = call->witness;
	bool writes = (flags & O_ACCMODE) != O_RDONLY || flags & O_TRUNC;
	struct stat status;

	/* Neither gives access to any file's content. */
	if (flags & (O_PATH | O_DIRECTORY) || (!witness->watched_count && !witness->workspace_path))
		return;

	OWNED(place) struct place place = place_named(call, call->first, !(flags & O_NOFOLLOW));

	if (place.file < 0) {
		if (flags & O_CREAT)
			report_if_in_workspace(call, &place, true);
	} else if (fstat(place.file, &status) == 0 && !S_ISDIR(status.st_mode)) {
		if ((flags & O_ACCMODE) != O_WRONLY)
			report_if_watched(call, &status);
		report_if_in_workspace(call, &place, writes);
	}
}

void look_open(const struct call *call)
{
	look_open_with(call, (int)call->arguments[call->first.path + 1]);
}

void look_creat(const struct call *call)
{
	look_open_with(call, O_WRONLY | O_CREAT | O_TRUNC);
}

void look_change(const struct call *call)
{
	OWNED(place) struct place place = place_named(call, call->first, true);

	if (place.file >= 0)
		report_if_in_workspace(call, &place, true);
}

/* `mkdir -p` tries every folder on its way, and those that exist are not changed. */
void look_make(const struct call *call)
{
	OWNED(place) struct place place = place_named(call, call->first, false);

	if (place.file < 0)
		report_if_in_workspace(call, &place, true);
}

void look_remove(const struct call *call)
{
	OWNED(place) struct place place = place_named(call, call->first, false);

	if (place.file >= 0)
		report_if_in_workspace(call, &place, true);
}

/* A new hard link counts as a write of its source too, since it opens a way to one. */
void look_move(const struct call *call)
{
	bool follow = string_is(call->name, "linkat") && call->arguments[4] & AT_SYMLINK_FOLLOW;
	OWNED(place) struct place from = place_named(call, call->first, follow);
	OWNED(place) struct place to = place_named(call, call->second, false);

	if (from.file < 0)
		return;
	report_if_in_workspace(call, &from, true);
	report_if_in_workspace(call, &to, true);
}

/* Fills `argv` with pointers into `text`. Returns false if something had to be left out. */
static bool peek_arguments(const struct call *call, uint64_t address, const char **argv, char *text)
{
	uint64_t pointers[MAX_ARGUMENTS + 1];
	size_t count = peek_bytes(call, address, pointers, sizeof(pointers)) / sizeof(*pointers);
	size_t used = 0;

	for (size_t i = 0; i < count; i++) {
		if (pointers[i] == 0)
			return true;
		if (i == MAX_ARGUMENTS || used + 1 >= MAX_ARGUMENT_BYTES)
			return false;
		argv[i] = text + used;
		if (!peek_string(call, pointers[i], text + used, MAX_ARGUMENT_BYTES - used))
			return false;
		used += strlen(argv[i]) + 1;
	}
	return address == 0;
}

void look_exec(const struct call *call)
{
	const char *argv[MAX_ARGUMENTS + 1] = { NULL };
	char text[MAX_ARGUMENT_BYTES];
	char path[PATH_MAX + 1];
	bool readable = peek_string(call, call->arguments[call->first.path], path, sizeof(path));
	OWNED(place) struct place place = peek_place(call, call->first, path, true);
	struct stat status;

	/* A search of PATH tries many places where there is nothing. */
	if (place.absent)
		return;

	OWNED(str) char *by_descriptor = readable && !path[0] ? peek_path_of(place.file) : NULL;
	bool whole = peek_arguments(call, call->arguments[call->first.path + 1], argv, text);

	call_report(call, (struct jail_sighting){ .kind = JAIL_SAW_EXEC,
						  .path = by_descriptor ?: path,
						  .argv = argv,
						  .truncated = !whole || !readable });
	if (fstat(place.file, &status) == 0 && S_ISREG(status.st_mode)) {
		report_if_watched(call, &status);
		report_if_in_workspace(call, &place, false);
	}
}
