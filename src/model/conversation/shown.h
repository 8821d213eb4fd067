/*
 * All the text that a model is shown of some parts. Beside their own, that is what their blocks
 * enclose: a document, a file of text in base64, a title, or a browser's tabs.
 *
 * Hostile:  the parts.
 * Not promised: the words in an image, a sound or a PDF, or the name of a file.
 */
#pragma once

#include "model/conversation/message.h"

/* As parts_get_text and part_get_text, with each enclosed text on lines of its own. */
void shown_get_text(const struct parts *parts, struct buffer *out);
void shown_get_result(const struct part *result, struct buffer *out);

/* Replaces all that a result shows. Images and the like stay. Takes ownership of the string. */
void shown_set_result(struct part *result, json_t *text);
