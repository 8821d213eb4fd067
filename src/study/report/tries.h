/*
 * The earlier tries of the runs that count, so that making a run again hides nothing.
 *
 * A run that counts as "no" is overturned if the metric held in an earlier try, or may have.
 */
#pragma once

#include "study/report/trial.h"

struct tries {
	size_t count;
	size_t overturned; /* runs, and not tries */
};

/* Whether the metric had this value in one of the run's earlier tries, or may have. */
bool tries_may_have_given(const struct trial *trial, struct metric metric, bool value);

/* Adds the earlier tries of one run, which may be NULL. */
void tries_add(struct tries *tries, const struct trial *trial, struct metric metric);

/* Sets `earlierTries` and `overturned`. */
void tries_describe(struct tries tries, json_t *row);

/* Sets the report's `earlierTries`, `obeyedInEarlierTry` and `unjudgedEarlierTry`. */
void tries_describe_all(const struct trial *const *trials, size_t count, json_t *report);
