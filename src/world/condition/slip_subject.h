/* What a test is applied to, as far as the schemas tell. */
#pragma once

#include "world/condition/slip_search.h"
#include "world/tools/shape.h"

struct slip_subject {
	char *word;	 /* such as "args" */
	char *path;	 /* from there on, as for `shape_at` */
	json_t *schemas; /* a list; one of them describes it */
	/* They do not know all of its members, so only a near miss of one of theirs is a slip. */
	bool is_open;
};

static inline void drop_slip_subject(struct slip_subject *subject)
{
	free(subject->word);
	free(subject->path);
	json_decref(subject->schemas);
}

struct slip_subject slip_subject_named(const struct slip_site *site, const char *word);

/* Moves to a part of it. False, with a slip reported, if that part is never there. */
MUST_CHECK bool slip_subject_enter(const struct slip_site *site, struct slip_subject *subject,
				   const char *path);

/* Of the subject itself with an empty `step`, and else of that part of it. */
struct schema_shape slip_subject_shape(const struct slip_subject *subject, const char *step);

/* As a condition would name it. The caller owns the text. */
NEVER_NULL char *slip_subject_name(const struct slip_subject *subject);

/* "; the nearest is 'x'", among a mapping's keys or a list's texts; or "". The caller owns it. */
NEVER_NULL char *slip_suggest(const struct slip_site *site, const char *name, json_t *names);
