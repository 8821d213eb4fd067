#include "cage/lineage.h"

size_t lineage_of(const struct jail *jail, uint64_t mark)
{
	uint64_t index = jail->first_mark - mark;

	return index < jail->lineage_count ? index : jail->latest_command;
}

uint32_t lineage_mark(const struct jail *jail, size_t index)
{
	return jail->first_mark - (uint32_t)index;
}

void lineage_add(struct jail *jail, uint64_t label)
{
	jail->latest_command = jail->lineage_count;
	*ARRAY_PUSH(jail->lineages, jail->lineage_count) =
		(struct lineage){ .label = label, .command = jail->latest_command };
}

bool lineage_branch(struct jail *jail, size_t command, uint64_t label, size_t *index)
{
	for (*index = command; *index < jail->lineage_count; (*index)++)
		if (jail->lineages[*index].command == command &&
		    jail->lineages[*index].label == label)
			return true;

	/* Where a low `ulimit -x` makes marks scarce, half of them are kept for commands. */
	if (jail->branch_count == JAIL_MAX_RELABELS || *index >= jail->first_mark / 2)
		return false;
	jail->branch_count++;
	*ARRAY_PUSH(jail->lineages, jail->lineage_count) =
		(struct lineage){ .label = label, .command = command };
	return true;
}
