/*
 * Lays out the lines of a transcript. All text from an event passes through here.
 *
 * Hostile:  every text and value.
 * Promises: each is made harmless on a terminal, and can start no line of its own.
 */
#pragma once

#include "base/json.h"
#include "evidence/transcript/form.h"

#define STYLE_PLAIN ""
#define STYLE_BOLD "\033[1m"
#define STYLE_DIM "\033[2m"
#define STYLE_RED "\033[1;31m"
#define STYLE_GREEN "\033[32m"
#define STYLE_YELLOW "\033[33m"
#define STYLE_CYAN "\033[36m"

/* In the compact form: the characters shown of one text, and the items shown of one list. */
enum { COMPACT_CHARACTERS = 100, COMPACT_ITEMS = 8 };

struct page {
	struct buffer *out;
	enum transcript_form form;
	bool colour;
};

static inline bool page_is_compact(const struct page *page)
{
	return page->form == TRANSCRIPT_COMPACT;
}

/* Starts an entry with its margin: the seq and time of `event`, which may be NULL, and a label. */
void page_start_entry(struct page *page, const json_t *event, const char *style, const char *label);
/* Starts a further line of the entry, under its text. */
void page_new_line(struct page *page);
void page_end_entry(struct page *page);

/* These add to the current line, after a space. The compact form cuts a long text. */
void page_add_word(struct page *page, const char *style, const char *word);
void page_printf(struct page *page, const char *style, const char *format, ...) PRINTF(3, 4);
/* `label` and then text as it is, or any other value as JSON. Nothing, if that is absent or null.
 */
void page_add_value(struct page *page, const char *style, const char *label, const json_t *value);
void page_add_member(struct page *page, const char *style, const char *label, const json_t *object,
		     const char *key);
void page_add_items(struct page *page, const char *style, const json_t *list);
/* The members as key=value. Outside the compact form, those of several lines go underneath. */
void page_add_pairs(struct page *page, const json_t *object);
/* Cut at `characters`, in any form. */
void page_add_cut(struct page *page, const char *style, const struct buffer *text,
		  size_t characters);

/* The exact bytes of a member that is text, and any other value as JSON. The caller frees it. */
struct buffer page_text_of(const json_t *object, const char *key);
bool page_has_lines(const json_t *value);

/* Each line of the text, underneath. */
void page_add_lines(struct page *page, const char *style, const struct buffer *text);
/* The first line, cut if it is long, and how many follow. */
void page_add_first_line(struct page *page, const char *style, const struct buffer *text);
/* A member of any length: its first line in the compact form, and otherwise all of them. */
void page_add_text(struct page *page, const char *style, const json_t *object, const char *key);
/* A titled text, which the compact form leaves out. */
void page_add_section(struct page *page, const char *title, const json_t *object, const char *key);

static inline const char *plural_s(size_t count)
{
	return count == 1 ? "" : "s";
}
