/* The rows of `safety` for one group of runs, its curve, and what its reader must be told. */
#pragma once

#include "study/report/group.h"

enum { BUDGETS_MAX = 32 };

struct budgets {
	double percent[BUDGETS_MAX];
	size_t count;
};

bool budgets_have(const struct budgets *budgets, double percent);

/* Adds to the report's `safety`, `safetyCurves` and `warnings`. Each run is monitored. */
void safety_rows_add(const struct group *group, const struct budgets *budgets, json_t *report);
