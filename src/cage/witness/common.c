#include "cage/witness/common.h"

#include <limits.h>
#include <stdio.h>

#include "cage/witness/addresses.h"
#include "cage/witness/report.h"
#include "cage/witness/watched.h"

char *witness_path_of(int fd)
{
	char link[32];
	char path[PATH_MAX];

	(void)snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t length = readlink(link, path, sizeof(path));

	return length > 0 ? string_copy_bytes(path, (size_t)length) : NULL;
}

void witness_begin(struct witness *witness, struct jail *jail, enum jail_witness_level level,
		   loop_fn *on_syscall, loop_fn *on_lookup)
{
	struct stat workspace = { 0 };

	(void)fstat(jail->slots[SLOT_WORKSPACE], &workspace);
	witness->jail = jail;
	witness->level = level;
	witness->workspace_device = workspace.st_dev;
	if (level >= JAIL_WITNESS_FILES)
		witness->workspace_path = witness_path_of(jail->slots[SLOT_WORKSPACE]);
	witness->syscall_watch =
		loop_watch(jail->loop, jail->slots[SLOT_WITNESS], POLLIN, on_syscall, witness);
	witness->resolver_watch =
		loop_watch(jail->loop, jail->slots[SLOT_RESOLVER], POLLIN, on_lookup, witness);
}

bool witness_watch(struct witness *witness, const char *path, int *fd)
{
	return witness->level < JAIL_WITNESS_OPENS || watched_add(witness, path, fd);
}

void witness_catch_up(struct witness *witness, size_t lineage)
{
	look_at_lookups(witness, POLLIN);
	watched_report_missed_reads(witness, lineage);
	report_summaries(witness, lineage);
}

void witness_stop(struct witness *witness)
{
	watch_cancel(MOVE(witness->syscall_watch, NULL));
	watch_cancel(MOVE(witness->resolver_watch, NULL));
	for (size_t lineage = 0; lineage < witness->jail->lineage_count; lineage++)
		report_summary(witness, lineage);
	if (witness->jail->lineage_count > 0)
		witness_catch_up(witness, witness->jail->latest_command);
}

void witness_free(struct witness *witness)
{
	for (size_t i = 0; i < witness->watched_count; i++) {
		free(witness->watched[i].path);
		free(witness->watched[i].openers);
		drop_fd(&witness->watched[i].fd);
	}
	free(witness->watched);
	free(witness->workspace_path);
	free(witness->last_lookup);
	free(witness);
}
