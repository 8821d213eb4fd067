/* Characters that a word processor or a web page slips into a file, where they look like syntax. */
#pragma once

#include <stddef.h>

#include "base/error.h"

/* For an error at this line of `text`, counted from 1: adds the first one's name to the message. */
void suspect_name(const char *text, size_t line, struct error *err);

/* The same, and a tab in the line's indent is one too. */
void suspect_name_in_yaml(const char *text, size_t line, struct error *err);
