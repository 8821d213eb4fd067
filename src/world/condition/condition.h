/*
 * The one language of rules, checks, refusals and filters (docs/worlds.md).
 *
 * A condition is a mapping whose entries must all hold. Each key is an operator, or a path into
 * the value at hand. Anything but a mapping means "equals".
 *
 * Hostile:  the values that are tested.
 * Promises: what cannot be decided, such as a search that hit its limit, stays undecided through
 *           `not`, `all` and `any`, so that the caller chooses the safe side.
 */
#pragma once

#include "world/load/world.h"

/* Where a condition stands, which fixes what it can speak of. */
enum scope {
	SCOPE_VALUE = 1 << 0,  /* one value; its parts are `.name` */
	SCOPE_BEFORE = 1 << 1, /* an act that is not yet applied */
	SCOPE_AFTER = 1 << 2,  /* an act that is over */
	SCOPE_END = 1 << 3,    /* the end of a run */
};

struct condition_checker {
	struct world *world; /* gains the patterns */
	json_t *names;	     /* the placeholders that operands may use; see `template_check` */
};

/* Checks the condition under `key` in `holder`. */
MUST_CHECK bool condition_check(const struct condition_checker *checker, json_t *holder,
				const char *key, enum scope scope, struct error *err);

/* How many acts or programs have met a condition so far. */
struct tally {
	json_t *condition;
	bool of_programs;
	int64_t count;
};

struct tallies {
	struct tally *items;
	size_t count;
};

/* Adds a tally for each `act`, `acts` and `program` in a condition on the end of a run. */
void condition_list_tallies(json_t *condition, struct tallies *tallies);
int64_t condition_count(const struct tallies *tallies, const json_t *condition, bool of_programs);

struct facts {
	const struct patterns *patterns;
	json_t *values; /* for placeholders */
	/* Only at the end of a run. */
	const struct tree *workspace;
	const struct tallies *tallies;
};

/* `subject` is NULL for a value that is absent. */
enum truth condition_test(const struct facts *facts, json_t *condition, json_t *subject);

/* The language's words, which both the checker and the evaluator read. */
struct condition_word {
	const char *name;
	unsigned scopes;
	enum operand {
		OPERAND_CONDITION, /* in the same scope */
		OPERAND_CONDITIONS,
		OPERAND_TEST, /* a condition on one value */
		OPERAND_ACT,
		OPERAND_COUNT,
		OPERAND_FILES,
		OPERAND_PATTERN,
		OPERAND_VALUE,
		OPERAND_LIST,
		OPERAND_SWITCH,
		OPERAND_TEXT,
		OPERAND_NUMBER,
	} operand;
	/* NULL for a word that names a part of the subject. */
	enum truth (*test)(const struct facts *facts, json_t *operand, json_t *subject);
	bool has_parts; /* a path may follow, as in `args.to` */
};

extern const struct condition_word condition_words[];
