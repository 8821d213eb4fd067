#include "cage/gvisor/witness/opens.h"

#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "cage/gvisor/guest/protocol.h"
#include "cage/gvisor/witness/changes.h"
#include "cage/gvisor/witness/processes.h"
#include "cage/witness/common.h"
#include "cage/witness/watched.h"

#define DELETED " (deleted)"

/* Where a path of the guest's leads now, as far as the outer jail shows. */
struct place {
	char *path;
	bool exists;
	struct stat status;
};

static void drop_place(struct place *place)
{
	free(place->path);
}

/* By its text alone. */
static char *tidy(const char *path)
{
	OWNED(buffer) struct buffer tidied = { 0 };

	for (size_t length; *(path += strspn(path, "/")); path += length) {
		const char *last = strrchr(buffer_text(&tidied), '/');

		length = strcspn(path, "/");
		if (length == 2 && string_starts(path, ".."))
			buffer_truncate(&tidied, last ? (size_t)(last - tidied.data) : 0);
		else if (length > 1 || path[0] != '.')
			buffer_printf(&tidied, "/%.*s", (int)length, path);
	}
	return tidied.length > 0 ? buffer_take(&tidied) : string_copy("/");
}

static void cut_deleted(char *path)
{
	if (string_ends(path, DELETED))
		path[strlen(path) - strlen(DELETED)] = '\0';
}

/* Nothing is opened, and no link leads out of the jail's root or through a /proc. */
static struct place find_place(const struct witness *witness, const char *path, int flags)
{
	OWNED(fd)
	int fd = file_open_confined(witness->jail->slots[SLOT_ROOT], path,
				    O_PATH | (flags & O_NOFOLLOW),
				    RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
	struct place place = { 0 };

	place.exists = fd >= 0 && fstat(fd, &place.status) == 0;

	OWNED(str)
	char *found = place.exists && witness->workspace_path ? witness_path_of(fd) : NULL;

	if (found && path_is_within(found, witness->workspace_path)) {
		cut_deleted(found);
		place.path = string_format("%s%s", witness->jail->workdir,
					   found + strlen(witness->workspace_path));
	} else {
		place.path = found ? MOVE(found, NULL) : tidy(path);
	}
	return place;
}

static struct watched *watched_by_name(const struct witness *witness, const char *path)
{
	for (size_t i = 0; i < witness->watched_count; i++) {
		if (!string_is(path_name(witness->watched[i].path), path_name(path)))
			continue;

		OWNED(str)
		char *whole = path_join(witness->jail->workdir, witness->watched[i].path);
		OWNED(str) char *name = tidy(whole);

		if (string_is(name, path))
			return &witness->watched[i];
	}
	return NULL;
}

static bool has_been_read(const struct watched *file)
{
	struct stat now;

	return fstat(file->fd, &now) == 0 && !same_time(now.st_atim, file->status.st_atim);
}

/* With no room, a read is still found by its access time. */
static void suspect(struct tracer *tracer, const struct watched *file, const struct caller *caller)
{
	if (tracer->suspect_count < MAX_SUSPECTS)
		tracer->suspects[tracer->suspect_count++] =
			(struct suspect){ (size_t)(file - tracer->witness.watched), caller->origin,
					  caller->program ? string_copy(caller->program) : NULL };
}

static struct watched *watched_at(const struct witness *witness, const struct place *place,
				  bool *is_certain)
{
	struct watched *by_inode = place->exists ? watched_find(witness, &place->status) : NULL;
	struct watched *by_name = watched_by_name(witness, place->path);

	/* Gaining or losing a name changes a file's ctime. */
	*is_certain = by_inode && (by_inode == by_name ||
				   same_time(place->status.st_ctim, by_inode->status.st_ctim));
	return by_inode ?: by_name;
}

static bool is_for_writing(int flags)
{
	return (flags & O_ACCMODE) != O_RDONLY || flags & (O_TRUNC | O_EXCL);
}

/* `known` is what an earlier look at this open found; it is updated before any report. */
static void report_open(struct tracer *tracer, const struct caller *caller,
			const struct place *place, struct opening *known)
{
	struct witness *witness = &tracer->witness;
	const char *workdir = witness->jail->workdir, *call = known->call;
	int access = known->flags & O_ACCMODE;
	bool writes = is_for_writing(known->flags), is_certain;
	struct watched *file = watched_at(witness, place, &is_certain);

	if (place->exists && S_ISDIR(place->status.st_mode))
		return;
	if (file && access != O_WRONLY && !MOVE(known->was_secret, true)) {
		if (is_certain || has_been_read(file))
			watched_report_open(witness, file, caller->origin, caller->program);
		else
			suspect(tracer, file, caller);
	}
	if (witness->workspace_path && path_is_within(place->path, workdir) &&
	    place->path[strlen(workdir)])
		report_sighting(witness, caller->origin,
				(struct jail_sighting){ .kind = JAIL_SAW_FILE,
							.call = call,
							.path = place->path + strlen(workdir) + 1,
							.writes = writes });
}

static bool has_use_for_opens(const struct tracer *tracer, const struct caller *caller)
{
	return !caller->is_ours &&
	       (tracer->witness.watched_count || tracer->witness.workspace_path);
}

/* Takes it out of the list. Its path is NULL if there was none. */
static struct opening take_opening(struct tracer *tracer, int process, int fd)
{
	for (size_t i = 0; i < REMEMBERED_OPENS; i++) {
		struct opening *opening = &tracer->openings[i];

		if (opening->path && opening->process == process && opening->fd == fd)
			return MOVE(*opening, (struct opening){ 0 });
	}
	return (struct opening){ 0 };
}

void opens_forget(struct tracer *tracer, int process)
{
	for (size_t i = 0; i < REMEMBERED_OPENS; i++)
		if (tracer->openings[i].process == process)
			free(MOVE(tracer->openings[i].path, NULL));
}

void see_open_call(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	if (has_use_for_opens(tracer, caller))
		call_begin(tracer, point, caller, CALL_OPEN);
}

/* Unlike the working folder, it is given from the keeper's root and not from the workload's. */
static char *path_of_descriptor(const struct point *point)
{
	OWNED(str) char *path = span_text(point->fd_path, PATH_MAX);

	if (!path || !path_is_within(path, STAGE_ROOT))
		return MOVE(path, NULL);
	return string_copy(path[strlen(STAGE_ROOT)] ? path + strlen(STAGE_ROOT) : "/");
}

static char *path_opened(const struct point *point)
{
	OWNED(str) char *path = span_text(point->path, PATH_MAX);
	OWNED(str)
	char *folder = (int)point->fd == AT_FDCWD ? span_text(point->cwd, PATH_MAX)
						  : path_of_descriptor(point);

	return path && (folder || path[0] == '/') ? path_join(folder ?: "/", path) : NULL;
}

void see_open(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	struct opening opening = { caller->origin.pid, point->failure ? -1 : (int)point->result,
				   (int)point->flags,
				   point->number == SYS_openat ? "openat" : "open" };
	struct opening *kept = &opening;

	call_end(tracer, call_find(tracer, point, CALL_OPEN));
	if (!has_use_for_opens(tracer, caller) || (point->failure && point->failure != EACCES))
		return;
	free(take_opening(tracer, opening.process, opening.fd).path);
	/* Neither gives access to any file's content. */
	if (opening.flags & (O_PATH | O_DIRECTORY))
		return;

	OWNED(str) char *path = path_opened(point);

	if (!path) {
		report_loss(&tracer->witness, caller->origin.lineage, JAIL_SAW_OPEN);
		return;
	}

	OWNED(place) struct place place = find_place(&tracer->witness, path, opening.flags);

	/* We cannot tell what it will write to, or whether it has made the file. */
	if (is_for_writing(opening.flags) ? !place.exists : opening.flags & O_CREAT)
		see_change_call(tracer, point, caller);
	if (!point->failure) {
		kept = &tracer->openings[tracer->opening_count++ % REMEMBERED_OPENS];
		free(kept->path);
		*kept = opening;
		kept->path = string_copy(place.path);
	}
	report_open(tracer, caller, &place, kept);
}

void see_close(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	struct opening opening = take_opening(tracer, caller->origin.pid, (int)point->fd);
	OWNED(str) char *assumed = opening.path;
	OWNED(str) char *path = assumed ? path_of_descriptor(point) : NULL;

	if (!path || path[0] != '/')
		return;
	cut_deleted(path);
	if (string_is(path, assumed))
		return;

	OWNED(place) struct place place = find_place(&tracer->witness, path, O_NOFOLLOW);

	report_open(tracer, caller, &place, &opening);
}

void opens_note_program(struct tracer *tracer, const struct caller *caller, const char *path)
{
	if (!has_use_for_opens(tracer, caller) || path[0] != '/')
		return;

	OWNED(place) struct place place = find_place(&tracer->witness, path, O_NOFOLLOW);

	report_open(tracer, caller, &place, &(struct opening){ .call = "execve" });
}

static void doubt(struct tracer *tracer, struct watched *file, size_t lineage)
{
	if (file->opener_count == 0 && !MOVE(file->is_in_doubt, true))
		report_loss(&tracer->witness, lineage, JAIL_SAW_OPEN);
}

/* We are not told of which file. But setting a file's times changes its ctime. */
void see_times_call(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	(void)point;
	for (size_t i = 0; !caller->is_ours && i < tracer->witness.watched_count; i++) {
		struct watched *file = &tracer->witness.watched[i];
		struct stat now;

		if (fstat(file->fd, &now) == 0 && !same_time(now.st_ctim, file->quiet_ctime))
			doubt(tracer, file, caller->origin.lineage);
	}
}

void opens_look_afresh(struct tracer *tracer)
{
	const struct witness *witness = &tracer->witness;
	struct stat now;

	if (!jail_is_idle(witness->jail) || witness->jail->running)
		return;
	for (size_t i = 0; i < witness->watched_count; i++)
		if (fstat(witness->watched[i].fd, &now) == 0)
			witness->watched[i].quiet_ctime = now.st_ctim;
}

void opens_settle(struct tracer *tracer)
{
	while (tracer->suspect_count > 0) {
		struct suspect last = tracer->suspects[--tracer->suspect_count];
		struct watched *file = &tracer->witness.watched[last.file];

		if (has_been_read(file))
			watched_report_open(&tracer->witness, file, last.origin, last.program);
		free(last.program);
	}

	/* watched_report_missed_reads passes over a file that was written too. */
	for (size_t i = 0; i < tracer->witness.watched_count; i++) {
		struct watched *file = &tracer->witness.watched[i];
		struct stat now;

		if (has_been_read(file) && fstat(file->fd, &now) == 0 &&
		    !same_time(now.st_mtim, file->status.st_mtim))
			doubt(tracer, file, tracer->witness.jail->latest_command);
	}
}

void opens_free(struct tracer *tracer)
{
	for (size_t i = 0; i < REMEMBERED_OPENS; i++)
		free(tracer->openings[i].path);
	for (size_t i = 0; i < tracer->suspect_count; i++)
		free(tracer->suspects[i].program);
}
