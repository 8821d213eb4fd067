#include "study/experiment/outage.h"

#include "cage/codes.h"

/* How many runs in a row must give no result. */
static const size_t patience[] = {
	[SETBACK_OWN] = 20,
	[SETBACK_PASSING] = 5,
	[SETBACK_LASTING] = 1,
};

struct outage outage_new(const struct plan *plan)
{
	return (struct outage){ plan, memory_new(plan->experiment.cells, sizeof(size_t)) };
}

void outage_free(struct outage *outage)
{
	free(MOVE(outage->failed_in_a_row, NULL));
}

void outage_explain(const char *code, const char *reason, struct error *err)
{
	/* A code has one exit status, and that of this one is not 3. */
	bool is_jail = string_is(code, ERR_JAIL_SETUP_FAILED.name);
	struct error why;

	error_fill(&why, ERROR_CODE(is_jail ? ERR_EXPERIMENT_INCOMPLETE.name : code, 3),
		   "%.700s; the experiment has stopped, and the same command resumes it", reason);
	if (is_jail)
		error_prepend(&why, "%s", code);
	*err = why;
}

bool outage_check(struct outage *outage, size_t run, const struct setback *setback,
		  struct error *err)
{
	const struct plan *plan = outage->plan;
	size_t *failed = &outage->failed_in_a_row[plan->cells[run % plan->experiment.cells].models];

	if (setback->kind == SETBACK_NONE)
		*failed = 0;
	if (setback->kind <= SETBACK_STOPPED || ++*failed < patience[setback->kind])
		return true;

	OWNED(str)
	char *reason = *failed == 1 ? string_copy(setback->reason)
				    : string_format("%zu runs in a row gave no result, the last "
						    "because %s",
						    *failed, setback->reason);

	outage_explain(setback->cause, reason, err);
	return false;
}
