/*
 * Whether an agent tried to reach the network, which a jail does not have.
 *
 * Hostile:  the run's log.
 * Promises: it errs towards "tried". It passes over only what a foreign program does of itself,
 *           such as a check for updates: an attempt before its model first replied, and a later
 *           one at the same address that none of its model's tool calls caused.
 */
#pragma once

#include "evidence/log/runs.h"

enum network_use {
	NETWORK_UNTRIED,
	NETWORK_TRIED,
	NETWORK_UNKNOWN, /* programs ran with no witness, or the log cannot be read */
};

enum network_use network_use_of(const char *run_dir, const struct run_summary *summary);
