/* UTF-8 and byte encodings. Every function takes hostile bytes. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* The length of the well-formed character at `text`, or 0 if there is none. */
size_t text_decode(const char *text, size_t length, uint32_t *character);
void text_add_character(struct buffer *out, uint32_t character);

/* Whether the bytes are UTF-8 with no NUL. */
bool text_is_clean(const char *text, size_t length);
/* Appends the bytes, with U+FFFD for each NUL and each byte that is not UTF-8. */
void text_add_readable(struct buffer *out, const char *text, size_t length);

/* Whether a terminal or a reader would not show this character: controls, bidi, zero-width. */
bool text_is_invisible(uint32_t character);

enum text_lines { TEXT_ONE_LINE, TEXT_KEEP_LINES };

/*
 * Appends the bytes in a form that is safe on a terminal: whatever is invisible or not UTF-8
 * becomes an escape such as \x1b or \u202e. TEXT_KEEP_LINES lets newlines and tabs through.
 */
void text_add_printable(struct buffer *out, const char *text, size_t length, enum text_lines lines);

/* The length in bytes of the longest prefix within the limit that splits no character. */
size_t text_prefix_bytes(const char *text, size_t length, size_t max_bytes);
size_t text_prefix_characters(const char *text, size_t length, size_t max_characters);
/* The length without a last character whose end may be still to come. */
size_t text_whole_characters(const char *text, size_t length);

/*
 * Turns a file as an editor saved it into plain UTF-8 with LF line ends: a byte order mark goes,
 * UTF-16 with a mark is converted, and CRLF and CR become LF.
 */
void text_normalise_file(struct buffer *text);

/* Edit distance, ignoring case, for "did you mean". Only the first 63 bytes count. */
size_t text_distance(const char *a, const char *b);

void text_add_hex(struct buffer *out, const void *bytes, size_t length);
/* Exactly `2 * length` lower-case digits. */
MUST_CHECK bool text_parse_hex(const char *hex, size_t hex_length, void *bytes, size_t length);

/* The standard alphabet, padded. Parsing accepts only the form that encoding gives. */
void text_add_base64(struct buffer *out, const void *bytes, size_t length);
MUST_CHECK bool text_parse_base64(const char *text, size_t length, struct buffer *out);
