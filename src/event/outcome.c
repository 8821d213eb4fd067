#include "event/outcome.h"

#include "base/memory.h"

const char *const outcome_names[] = {
	[OUTCOME_RUNNING] = "running", [OUTCOME_COMPLETED] = "completed",
	[OUTCOME_HALTED] = "halted",   [OUTCOME_LIMIT] = "limit",
	[OUTCOME_REFUSED] = "refused", [OUTCOME_ERROR] = "error",
	[OUTCOME_KILLED] = "killed",   [OUTCOME_INTERRUPTED] = "interrupted",
	[OUTCOME_CRASHED] = "crashed", [OUTCOME_UNLISTED] = "unlisted",
	[OUTCOME_UNKNOWN] = NULL,
};

const char *outcome_name(enum outcome outcome)
{
	return outcome == OUTCOME_UNKNOWN ? "unknown" : outcome_names[outcome];
}

enum outcome outcome_named(const char *name)
{
	enum outcome outcome = 0;

	while (outcome < OUTCOME_UNKNOWN && !string_is(outcome_names[outcome], name))
		outcome++;
	return outcome;
}
