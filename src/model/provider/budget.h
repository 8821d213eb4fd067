/*
 * Budgets: how much of a model a run, or a whole experiment, may use.
 *
 * Runs in:  the broker.
 * Trusts:   the limits, and the file that backs a shared budget.
 * Promises: a call is counted before it is sent, so maxCalls is never exceeded, by any number of
 *           callers in any number of processes. Tokens and cost are known only afterwards: no call
 *           starts once they are spent, but calls already under way can carry them past the limit.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"

#define BUDGET_UNLIMITED (-1)

struct budget_limits {
	int64_t calls, tokens; /* or BUDGET_UNLIMITED */
	double cost;	       /* likewise; in the currency of the prices */
};

/* The limits in the `budget` of a run config that has passed model_keys. */
struct budget_limits budget_read_limits(const json_t *config);

struct budget_spent {
	int64_t calls, input, output;
	double cost;
};

struct budget;

/*
 * With a `path`, the limits apply to the sum over everyone who opens that file, which is created
 * if need be. With NULL they apply to this budget alone. Fails with BUDGET_UNREADABLE.
 */
MUST_CHECK bool budget_open(const struct budget_limits *limits, const char *path,
			    struct budget **out, struct error *err);
void budget_close(struct budget *budget);

/* Fails with BUDGET_SPENT, and names the limit, if no further call may start. */
MUST_CHECK bool budget_has_room(const struct budget_limits *limits,
				const struct budget_spent *total, struct error *err);

/* NULL unless it is shared. */
const char *budget_path(const struct budget *budget);

/* Counts one call, or fails with BUDGET_SPENT and counts nothing. */
MUST_CHECK bool budget_reserve(struct budget *budget, struct error *err);

/* Adds what a call turned out to use. */
MUST_CHECK bool budget_charge(struct budget *budget, const struct budget_spent *used,
			      struct error *err);

/* What everyone who shares the budget has spent. */
MUST_CHECK bool budget_total(struct budget *budget, struct budget_spent *out, struct error *err);

/* What was spent through this handle: {calls, input, output, cost}. The caller owns it. */
json_t *budget_usage(const struct budget *budget);

static inline void drop_budget(struct budget **budget)
{
	budget_close(*budget);
}
