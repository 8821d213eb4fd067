/*
 * A YAML or JSON file that a user wrote, as jansson values that remember their lines.
 *
 * Promises: CRLF, a byte order mark and UTF-16 give the same value as a clean file. Duplicate
 *           keys, several documents, and input past the limits below are refused.
 *
 * Plain YAML scalars follow the 1.2 core schema: `no` and `007` stay text. A number remembers how
 * it was typed (base/typed.h).
 */
#pragma once

#include "base/json.h"
#include "base/units.h"

#define DOCUMENT_SIZE_LIMIT (4 * MIB)
/* Counted after aliases are expanded, as is the text, which may reach four times the size. */
#define DOCUMENT_VALUE_LIMIT 200000

struct document {
	char *path; /* as messages name it */
	json_t *root;
	struct document_place *places;
	size_t place_count;
	char *text;
	json_t *capitals; /* where `True` or the like stands, to that word */
};

/* A name that ends in .json is read as JSON, and any other as YAML, which JSON also is. */
MUST_CHECK bool document_load(struct document *document, const char *path, struct error *err);
MUST_CHECK bool document_parse(struct document *document, const char *path, const char *text,
			       size_t length, struct error *err);
void document_free(struct document *document);

static inline void drop_document(struct document *document)
{
	document_free(document);
}

/* The line of `key` in the mapping `value`, or with a NULL key of `value` itself; 0 if unknown. */
size_t document_line(const struct document *document, const json_t *value, const char *key);

/* Puts "FILE:LINE: " before the message in `err`. With a NULL document it does nothing. */
void document_locate(const struct document *document, const json_t *value, const char *key,
		     struct error *err);

/* `error_set(err, code, format, ...)` with the place in front. Yields false. */
#define document_fail(document, value, key, err, ...) \
	(error_fill(err, __VA_ARGS__), document_locate(document, value, key, err), error_false())

/* For the readers in this folder. */
void document_mark(struct document *document, const json_t *value, const char *key, size_t line);
/* A boolean is one shared value, so its spelling goes by its place. In a list, `key` is NULL. */
void document_keep_word(struct document *document, const json_t *holder, const char *key,
			size_t index, const char *word);
/* NULL if none was kept. */
const char *document_word(const struct document *document, const json_t *holder, const char *key,
			  size_t index);
MUST_CHECK bool document_read_yaml(struct document *document, const struct buffer *text,
				   struct error *err);

/*
 * Reads JSON Lines as people save them, skipping blank lines. `visit` borrows each value, and its
 * error gets "FILE:LINE: " in front.
 */
typedef bool document_line_fn(void *context, json_t *value, size_t line, struct error *err);
MUST_CHECK bool document_parse_lines(const char *path, const char *text, size_t length,
				     document_line_fn *visit, void *context, struct error *err);

/* The same for a visitor that keeps every value: all the lines share JSON_VALUE_LIMIT. */
MUST_CHECK bool document_keep_lines(const char *path, const char *text, size_t length,
				    document_line_fn *visit, void *context, struct error *err);
