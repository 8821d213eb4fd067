#include "cage/witness/watched.h"

#include "cage/witness/report.h"

bool watched_add(struct witness *witness, const char *path, int *fd)
{
	struct stat status;

	if (fstat(*fd, &status) < 0)
		return false;

	/* With its access time a little in the past, even a read within this clock tick shows. */
	status.st_atim.tv_sec = status.st_mtim.tv_sec - 1;
	if (futimens(*fd, (struct timespec[]){ status.st_atim, status.st_mtim }) < 0 ||
	    fstat(*fd, &status) < 0)
		return false;
	*ARRAY_PUSH(witness->watched, witness->watched_count) =
		(struct watched){ string_copy(path), MOVE(*fd, -1), status,
				  .quiet_ctime = status.st_ctim };
	return true;
}

void watched_report_missed_reads(struct witness *witness, size_t lineage)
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

struct watched *watched_find(const struct witness *witness, const struct stat *status)
{
	for (size_t i = 0; i < witness->watched_count; i++) {
		struct watched *file = &witness->watched[i];

		if (file->status.st_ino == status->st_ino && file->status.st_dev == status->st_dev)
			return file;
	}
	return NULL;
}

void watched_report_open(struct witness *witness, struct watched *file, struct origin origin,
			 const char *program)
{
	const char *path = file->path; /* a summary's callback may move `file` */

	if (!has_opened_before(file, origin.lineage) ||
	    report_is_allowed(witness, origin.lineage, JAIL_SAW_OPEN))
		report_sighting(witness, origin,
				(struct jail_sighting){
					.kind = JAIL_SAW_OPEN, .path = path, .program = program });
}
