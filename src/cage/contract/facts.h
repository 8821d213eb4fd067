/*
 * What is measured of an image, as a JSON object that can be cached:
 *
 *   shell       whether /bin/sh runs; without it nothing else can be measured
 *   os, python  the release's name and Python's version, where they could be read
 *   modules     import names beyond the standard library; allModules if that is every one
 *   unittest    whether Python has that module
 *   commands    those worth naming, the most useful first
 *   missing     those that agents reach for, and that are absent
 *   pathFiles   how many names the folders on PATH hold, so that any addition shows
 *   languages   tesseract's
 *   watched     more folders whose change would make these facts stale
 */
#pragma once

#include "base/json.h"
#include "cage/jail.h"

/* Opens a `full` jail with the files of `spec`, and none of its hooks or other limits. */
MUST_CHECK bool facts_open_jail(struct loop *loop, const struct jail_spec *spec, struct jail **jail,
				struct error *err);

/* Runs `script` there with /bin/sh and the usual PATH. `argument` is its $1. */
MUST_CHECK bool facts_run_script(struct jail *jail, const char *script, const char *argument,
				 struct jail_result *result, struct error *err);

MUST_CHECK bool facts_measure(struct loop *loop, const struct jail_spec *spec, json_t **facts,
			      struct error *err);

enum facts_age { FACTS_CACHED, FACTS_FRESH };

/* Through the user's cache, which a new measurement always updates. */
MUST_CHECK bool facts_get(struct loop *loop, const struct jail_spec *spec, enum facts_age age,
			  json_t **facts, struct error *err);
