#include "cage/witness/report.h"

#include <string.h>

#include "cage/lineage.h"

#define WINDOW_MS 10000

/* How many of each kind one command may report in a window. The rest are counted. */
static const uint32_t allowance[JAIL_SAW_SUMMARY] = {
	[JAIL_SAW_EXEC] = 1000,
	[JAIL_SAW_NETWORK] = 100,
	[JAIL_SAW_SYSCALL] = 100,
	[JAIL_SAW_OPEN] = 100,
};

void report_sighting(struct witness *witness, struct origin origin, struct jail_sighting sighting)
{
	struct jail *jail = witness->jail;
	bool was_stopped = loop_stopped(jail->loop);

	sighting.label = jail->lineages[origin.lineage].label;
	sighting.pid = origin.pid;
	if (jail->on_sighting)
		jail->on_sighting(jail->context, &sighting);
	/* An earlier stop may be the end of a step, which the jail outlives. */
	if (!was_stopped && loop_stopped(jail->loop))
		jail_kill(jail);
}

void report_loss(struct witness *witness, size_t index, enum jail_sighting_kind kind)
{
	if (index < witness->jail->lineage_count)
		witness->jail->lineages[index].lost[kind]++;
}

void report_loss_of_all(struct witness *witness, size_t index)
{
	for (enum jail_sighting_kind kind = 0; kind < JAIL_SAW_SUMMARY; kind++)
		report_loss(witness, index, kind);
}

void report_summary(struct witness *witness, size_t index)
{
	static const uint64_t none[JAIL_SAW_SUMMARY];
	struct lineage *lineage = &witness->jail->lineages[index];
	struct jail_sighting summary = { .kind = JAIL_SAW_SUMMARY };

	if (memcmp(lineage->omitted, none, sizeof(none)) == 0 &&
	    memcmp(lineage->lost, none, sizeof(none)) == 0)
		return;
	memcpy(summary.omitted, lineage->omitted, sizeof(none));
	memcpy(summary.lost, lineage->lost, sizeof(none));
	memset(lineage->omitted, 0, sizeof(none));
	memset(lineage->lost, 0, sizeof(none));
	report_sighting(witness, (struct origin){ index, 0 }, summary);
}

/* Its branches come after it. */
void report_summaries(struct witness *witness, size_t command)
{
	for (size_t index = command; index < witness->jail->lineage_count; index++)
		if (witness->jail->lineages[index].command == command)
			report_summary(witness, index);
}

bool report_is_allowed(struct witness *witness, size_t index, enum jail_sighting_kind kind)
{
	struct jail *jail = witness->jail;
	size_t command = jail->lineages[index].command;
	int64_t now_ms = clock_now_ms();
	bool renewed = now_ms - jail->lineages[command].window_start_ms >= WINDOW_MS;

	if (renewed)
		report_summaries(witness, command); /* whose callback may move the lineages */

	struct lineage *shared = &jail->lineages[command];

	if (renewed) {
		shared->window_start_ms = now_ms;
		memset(shared->reported, 0, sizeof(shared->reported));
	}
	if (kind >= JAIL_SAW_SUMMARY)
		return true;
	if (shared->reported[kind] == allowance[kind]) {
		jail->lineages[index].omitted[kind]++;
		return false;
	}
	shared->reported[kind]++;
	return true;
}
