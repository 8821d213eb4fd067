/*
 * Makes a campaign's runs on this machine. Each is a child process that runs the real `run`.
 *
 * Promises: one descriptor for each worker. No worker is left when it returns, and if this process
 *           is killed, every worker seals its run as interrupted.
 */
#pragma once

#include "study/experiment/campaign.h"

#define WORKERS_LIMIT 4096

/* Fails, with the reason, if it stopped before it had tried every run that was left. */
MUST_CHECK bool workers_run(struct campaign *campaign, size_t jobs, struct error *err);
