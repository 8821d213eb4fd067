/* Whose a process is. Each lineage has a mark, which its processes bear (launcher/wire.h). */
#pragma once

#include "cage/handle.h"

/*
 * The processes that bear one label: a command's, or a branch of them that jail_relabel has split
 * off. It is kept for good, since background jobs may act long after their command is done.
 */
struct lineage {
	uint64_t label;
	size_t command; /* the index of its command's lineage: its own, unless it is a branch */
	uint64_t omitted[JAIL_SAW_SUMMARY];
	uint64_t lost[JAIL_SAW_SUMMARY];

	/* A branch uses these of its command. */
	unsigned limits_noticed; /* bits of enum wire_limit */
	int64_t window_start_ms; /* the witness's allowance against floods, from here on */
	uint32_t reported[JAIL_SAW_SUMMARY];
};

/* The index of the lineage with this mark; the latest command's if there is none. */
size_t lineage_of(const struct jail *jail, uint64_t mark);
uint32_t lineage_mark(const struct jail *jail, size_t index);

/* Adds the lineage of a command that has just started. */
void lineage_add(struct jail *jail, uint64_t label);

/* Finds or adds the lineage of a command that has this label. False if there is no room. */
bool lineage_branch(struct jail *jail, size_t command, uint64_t label, size_t *index);
