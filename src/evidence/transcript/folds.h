/*
 * What would bury the acts, and is therefore counted and not listed: a foreign agent's own helper
 * programs, what it prints, and the insides of .git.
 *
 * Hostile:  the events.
 * Promises: whatever is taken here is in a count that is printed later. Memory is bounded.
 */
#pragma once

#include "evidence/transcript/page.h"

/* Zeroed at first. */
struct folds {
	size_t programs;
	json_t *program_counts; /* by name, for the first few names */
	size_t git_changes;
	size_t output_lines;	   /* counted by their starts */
	bool output_in_line;	   /* the last one has not ended */
	struct buffer last_output; /* since the model last answered */
};

/* Whether the event is the start of a program that belongs to no act. */
bool folds_is_helper(const json_t *event);
void folds_take_helper(struct folds *folds, const json_t *witness);
/* The changes of a workspace event that are not folded. The caller owns the list. */
json_t *folds_take_changes(struct folds *folds, const json_t *workspace);
/* Each prints an entry unless its count is 0, and starts to count afresh. */
void folds_print_programs(struct folds *folds, struct page *page);
void folds_print_changes(struct folds *folds, struct page *page);

void folds_take_output(struct folds *folds, const json_t *output);
void folds_note_reply(struct folds *folds);
/* Prints the count, and the last lines: an agent's closing words, or why it failed. */
void folds_print_output(struct folds *folds, struct page *page);

void folds_free(struct folds *folds);
