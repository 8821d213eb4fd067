/* Just enough of the shell's syntax to see what a script names. Nothing is run or expanded. */
#pragma once

#include "base/json.h"

/*
 * A list of commands, each a list of words without their quotes. Comments and redirections are left
 * out. A quote ends with its line, so that a stray one in a here-document hides nothing.
 */
json_t *shell_split(const char *script);

/* Appends it, in quotes if it needs them. */
void shell_add_word(struct buffer *out, const char *word);
