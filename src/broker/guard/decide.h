/*
 * Guards decide on an act before it is applied. They are tried in order, and the first that
 * decides ends the search.
 *
 * Hostile:  the act.
 * Promises: a decision is in the log before it takes effect. A guard that cannot tell whether its
 *           condition holds denies, and the run then ends as `error`.
 */
#pragma once

#include "broker/act/act.h"

/* Fails the act with GUARD_DENIED if a guard denies it. */
void guards_decide(struct act *act);
