/* Requests and replies of each wire format, drawn at random. */
#pragma once

#include "base/buffer.h"
#include "base/hash.h"

/* Appends JSON text. The rules for a format NAME are NAME_request, NAME_reply and NAME_odd_reply.
 */
void grammar_draw(const char *rule, struct choices *choices, struct buffer *out);

/* Appends `text` with " for ', and \" for `. */
void grammar_requote(const char *text, struct buffer *out);
