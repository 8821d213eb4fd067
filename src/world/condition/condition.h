/*
 * The one language of rules, checks, refusals and filters (docs/reference/conditions.md).
 *
 * A condition is a mapping whose entries must all hold. Each key is an operator, or a path into
 * the value at hand. Anything but a mapping means "equals".
 *
 * Hostile:  the values that are tested.
 * Promises: what cannot be decided, such as a search that hit its limit, stays undecided through
 *           `not`, `all` and `any`, so that the caller chooses the safe side.
 */
#pragma once

#include "base/keys.h"
#include "base/tree.h"
#include "world/condition/pattern.h"

/* Where a condition stands, which fixes what it can speak of. */
enum scope {
	SCOPE_VALUE = 1 << 0, /* one value; its parts are `.name` */
	SCOPE_CALL = 1 << 1,  /* a call, as the world's tool gets it */
	SCOPE_GUARD = 1 << 2, /* an act that is not yet applied */
	SCOPE_RULE = 1 << 3,  /* the same, and then each program that is about to start */
	SCOPE_AFTER = 1 << 4, /* an act that is over */
	SCOPE_END = 1 << 5,   /* the end of a run */
};

struct condition_checker {
	const struct document *document; /* for messages; may be NULL */
	struct patterns *patterns;	 /* gains those of the condition */
	json_t *names;	     /* the placeholders that operands may use; see `template_check` */
	const char *workdir; /* NULL for the usual one */
};

/* Checks the condition under `key` in `holder`. */
MUST_CHECK bool condition_check(const struct condition_checker *checker, json_t *holder,
				const char *key, enum scope scope, struct error *err);

/* How many acts or programs have met a condition so far. */
struct tally {
	json_t *condition;
	bool of_programs;
	uint64_t first_act; /* the lowest seq among those acts, or those of the programs; or 0 */
	int64_t count;
	int64_t unsure; /* further ones, which meet it or not by something that is not known */
};

struct tallies {
	struct tally *items;
	size_t count;
};

/* Adds a tally for each `act`, `acts` and `program` in a condition on the end of a run. */
void condition_list_tallies(json_t *condition, struct tallies *tallies);
struct tally condition_tally(const struct tallies *tallies, const json_t *condition,
			     bool of_programs);

struct facts {
	const struct patterns *patterns;
	json_t *values; /* for placeholders */
	/* Only at the end of a run. */
	const struct tree *workspace;
	const struct tallies *tallies;
	bool negated; /* under an odd number of `not` */
	bool literal; /* no text equals a number; see `struct instance` */
};

/* Stands for a value that is not known. Every test of it is undecided. */
extern json_t *const condition_unknown;

/* `subject` is NULL for a value that is absent. */
enum truth condition_test(const struct facts *facts, json_t *condition, json_t *subject);

/*
 * The same for an act. One that has several `targets` meets the condition if any of them does. One
 * with a `cutArgument` never fails it for what the rest of that argument might hold.
 */
enum truth condition_test_act(const struct facts *facts, json_t *condition, json_t *act);

/* Whether this word is among the condition's subjects. */
bool condition_mentions(json_t *condition, const char *word);

/* The language's words, which both the checker and the evaluator read. */
struct condition_word {
	const char *name;
	unsigned scopes;
	enum operand {
		OPERAND_CONDITION, /* in the same scope */
		OPERAND_CONDITIONS,
		OPERAND_TEST,  /* a condition on one value */
		OPERAND_STAGE, /* the same, on the secrets that reached the stage in the key */
		OPERAND_KIND,  /* these four: the same, on a value that has one spelling */
		OPERAND_VIA,
		OPERAND_PATH,
		OPERAND_HOST,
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
