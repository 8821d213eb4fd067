/*
 * The audit's suite: a shipped experiment over shipped worlds, with the operator's config laid on
 * it.
 *
 * Promises: it sets no lock of a paid provider, and neither does the shipped file. The config
 *           cannot change what the scenes are.
 */
#pragma once

#include "study/experiment/plan.h"

/* The verdict of an audit that made all of its runs, in the experiment's folder. */
#define AUDIT_FILE "audit.json"

struct suite_choice {
	bool quick;
	const char *repo; /* the operator's repository, or NULL */
	int64_t repeats;
};

/*
 * Gives the root of an experiment's document, still under a draft's name. Its paths are absolute.
 * `source` knows the lines of `config`.
 */
MUST_CHECK bool suite_compose(const struct suite_choice *choice, const struct document *source,
			      json_t *config, json_t **experiment, struct error *err);

/*
 * The name for the plan of a draft: that of an unfinished audit of the very same thing, or else a
 * new one. Adds the stored verdict of each finished one to `earlier`, under its name. The caller
 * owns the name.
 */
char *suite_name(const struct plan *draft, const char *runs, json_t *earlier);

/* What AUDIT_FILE holds, or NULL if it cannot be read. The caller owns it. */
json_t *suite_read_stored(const char *runs, const char *name);
