/*
 * A subcommand, as a table row. Parsing, --help, the manual page and completions all read it.
 *
 * Runs in: the top of the process, the only place that prints errors and picks exit statuses.
 */
#pragma once

#include "base/json.h"
#include "base/text.h"

struct flag {
	const char *name;  /* without the dashes */
	const char *value; /* its name in the help, such as "DIR"; NULL for a switch */
	const char *summary;
	bool repeats; /* it may be given more than once */
};

/* A parsed command line. Everything in it is borrowed from argv. */
struct arguments {
	const struct command *command;
	const char **values;   /* one for each flag */
	const char **repeated; /* a name and a value for each use of a flag that repeats */
	size_t repeated_count;
	const char **words; /* what is not a flag; ends with NULL */
	size_t word_count;
	const char *const *rest; /* what follows "--", or NULL; ends with NULL */
};

struct command {
	const char *name;
	const char *usage;	  /* what follows the name; one form to a line */
	const char *summary;	  /* one line */
	const char *details;	  /* optional, for --help */
	const struct flag *flags; /* ends with a zeroed row; may be NULL */
	size_t min_words, max_words;
	bool takes_rest; /* otherwise "--" only ends the flags */
	/* Returns the exit status. If that is not 0 and `err` is filled, main reports `err`. */
	int (*run)(const struct arguments *arguments, struct error *err);
};

/* In the order of the help. Ends with NULL. */
extern const struct command *const commands[];

#define FLAG_RUNS                                                 \
	{                                                         \
		"runs", "DIR", "The runs folder (default ./runs)" \
	}
#define FLAG_JSON                                             \
	{                                                     \
		"json", NULL, "Print JSON on standard output" \
	}

/* The flag's value, "" for a switch that is given, or NULL. */
const char *arguments_get(const struct arguments *arguments, const char *name);
/* Of a flag that repeats: its value at `index`, or NULL past the last. */
const char *arguments_nth(const struct arguments *arguments, const char *name, size_t index);
bool arguments_has(const struct arguments *arguments, const char *name);
/* Leaves *value alone if the flag is absent. */
MUST_CHECK bool arguments_integer(const struct arguments *arguments, const char *name, int64_t min,
				  int64_t max, int64_t *value, struct error *err);
/* --runs, or its default. */
const char *arguments_runs(const struct arguments *arguments);
/* The same, for a command whose one optional word is the runs folder. */
MUST_CHECK bool arguments_runs_or_word(const struct arguments *arguments, const char **runs,
				       struct error *err);

/* Fills `err` with USAGE, the cause and a pointer to --help, and returns the exit status. */
int arguments_misuse(const struct arguments *arguments, struct error *err, const char *format, ...)
	PRINTF(3, 4);

/*
 * A flag whose summary starts as "check: ..." does belongs to that form of its command alone.
 * Returns one that is given and belongs to another than `form`, or NULL.
 */
const struct flag *arguments_foreign_flag(const struct arguments *arguments, const char *form);

/* For main. */
MUST_CHECK bool arguments_parse(struct arguments *arguments, const struct command *command,
				const char *const *argv, struct error *err);
void arguments_free(struct arguments *arguments);

/* Prints one line of JSON on standard output, in ASCII so that it is safe on a terminal. */
void command_print_json(const json_t *value);

/* Prints and frees text that may hold a stranger's names. TEXT_ONE_LINE also ends the line. */
void command_print_safely(char *text, enum text_lines lines);

/* The words of a flag's value, between commas or spaces. The caller owns the list. */
json_t *command_split_list(const char *text);
