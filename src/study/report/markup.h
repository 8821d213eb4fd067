/*
 * The pieces of a web page that has no script.
 *
 * Hostile:  every text.
 * Promises: text stays text, and what is invisible in it is written as an escape.
 */
#pragma once

#include "base/buffer.h"

/* Up to and with the heading. `style` is the page's own CSS. */
void markup_open(struct buffer *out, const char *title, const char *style);

/* On one line; fit for an attribute too. */
void markup_add_text(struct buffer *out, const char *text);
void markup_add_element(struct buffer *out, const char *name, const char *text);
/* It keeps line ends and tabs. */
void markup_add_lines(struct buffer *out, const char *text);
