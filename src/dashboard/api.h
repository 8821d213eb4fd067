/*
 * The API, as a table of routes. docs/reference/dashboard.md is its reference.
 *
 * Hostile:  every request, and all the evidence.
 * Promises: no command, path or URL comes from a request, and no run is ever changed. A handler
 *           does a bounded piece of work, so that the kill switch never waits long for its turn:
 *           what may be slow is paged, or left to a child (jobs.h).
 */
#pragma once

#include "dashboard/access.h"
#include "dashboard/catalog.h"
#include "dashboard/jobs.h"
#include "dashboard/launches.h"
#include "dashboard/offers.h"

struct api {
	const char *program, *runs, *evidence;
	struct access access;
	struct offers offers;
	struct catalog *catalog;
	struct jobs *jobs;
	struct launches *launches;
};

void api_answer(struct api *api, struct request *request, struct reply *reply);

/* Makes `reply` {code, message}, with the HTTP status that goes with the code. */
void api_refuse(const struct error *err, struct reply *reply);
