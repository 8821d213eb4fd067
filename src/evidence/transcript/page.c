#include "evidence/transcript/page.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "evidence/layout.h"

#define RESET "\033[0m"

enum {
	SEQ_WIDTH = 5,
	LABEL_WIDTH = 7,
	TIME_START = sizeof("2026-01-31T") - 1,
	TIME_WIDTH = sizeof("12:00:00.000") - 1,
};

static void add_styled(struct page *page, const char *style, const char *text, size_t length,
		       enum text_lines lines)
{
	bool styled = page->colour && *style;

	buffer_add_text(page->out, styled ? style : "");
	text_add_printable(page->out, text, length, lines);
	buffer_add_text(page->out, styled ? RESET : "");
}

static void add_cut(struct page *page, const char *style, const char *text, size_t length,
		    size_t characters)
{
	size_t shown = text_prefix_characters(text, length, characters);

	if (!length)
		return;
	buffer_add_char(page->out, ' ');
	add_styled(page, style, text, shown, TEXT_ONE_LINE);
	if (shown < length)
		buffer_add_text(page->out, "…");
}

static void add_bytes(struct page *page, const char *style, const char *text, size_t length)
{
	add_cut(page, style, text, length, page_is_compact(page) ? COMPACT_CHARACTERS : length);
}

/* The width of the seq and the time, each with its space. */
static int margin_width(const struct page *page)
{
	return SEQ_WIDTH + 1 + (page_is_compact(page) ? 0 : TIME_WIDTH + 1);
}

void page_start_entry(struct page *page, const json_t *event, const char *style, const char *label)
{
	const char *ts = json_get_text_or(event, "ts", "");
	OWNED(buffer) struct buffer text = { 0 };

	if (event)
		buffer_printf(&text, "%*" PRId64 " ", SEQ_WIDTH, json_get_integer(event, "seq", 0));
	else
		buffer_printf(&text, "%*s", margin_width(page), "");
	if (event && !page_is_compact(page))
		buffer_printf(&text, "%-*.*s ", TIME_WIDTH, TIME_WIDTH,
			      strlen(ts) == TIMESTAMP_SIZE - 1 ? ts + TIME_START : "");
	add_styled(page, STYLE_DIM, text.data, text.length, TEXT_ONE_LINE);
	buffer_truncate(&text, 0);
	buffer_printf(&text, "%-*s", LABEL_WIDTH, label);
	add_styled(page, style, text.data, text.length, TEXT_ONE_LINE);
	page_add_member(page, STYLE_CYAN, "@", event, "agent");
}

void page_new_line(struct page *page)
{
	buffer_printf(page->out, "\n%*s", margin_width(page) + LABEL_WIDTH, "");
}

void page_end_entry(struct page *page)
{
	buffer_add_char(page->out, '\n');
}

void page_add_word(struct page *page, const char *style, const char *word)
{
	add_bytes(page, style, word, strlen(word));
}

void page_printf(struct page *page, const char *style, const char *format, ...)
{
	char words[128];
	va_list values;

	va_start(values, format);
	(void)vsnprintf(words, sizeof(words), format, values);
	va_end(values);
	page_add_word(page, style, words);
}

static void add_plain_value(struct buffer *out, const json_t *value)
{
	if (json_is_string(value))
		buffer_add(out, json_string_value(value), json_string_length(value));
	else if (value && !json_is_null(value))
		json_add_compact(out, value);
}

void page_add_value(struct page *page, const char *style, const char *label, const json_t *value)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (!value || json_is_null(value))
		return;
	buffer_add_text(&text, label);
	add_plain_value(&text, value);
	add_bytes(page, style, buffer_text(&text), text.length);
}

void page_add_member(struct page *page, const char *style, const char *label, const json_t *object,
		     const char *key)
{
	page_add_value(page, style, label, json_object_get(object, key));
}

void page_add_items(struct page *page, const char *style, const json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		if (page_is_compact(page) && i == COMPACT_ITEMS) {
			page_add_word(page, STYLE_DIM, "…");
			return;
		}
		page_add_value(page, style, "", json_array_get(list, i));
	}
}

void page_add_pairs(struct page *page, const json_t *object)
{
	const char *key;
	json_t *value;

	if (!json_is_object(object))
		page_add_value(page, STYLE_PLAIN, "", object);
	json_object_foreach ((json_t *)object, key, value) {
		OWNED(str) char *label = string_format("%s=", key);

		if (page_is_compact(page) || !page_has_lines(value))
			page_add_value(page, STYLE_PLAIN, label, value);
	}
	json_object_foreach ((json_t *)object, key, value)
		if (page_has_lines(value))
			page_add_section(page, key, object, key);
}

void page_add_cut(struct page *page, const char *style, const struct buffer *text,
		  size_t characters)
{
	add_cut(page, style, buffer_text(text), text->length, characters);
}

struct buffer page_text_of(const json_t *object, const char *key)
{
	struct buffer text = { 0 };

	if (!json_get_bytes(object, key, &text))
		add_plain_value(&text, json_object_get(object, key));
	return text;
}

bool page_has_lines(const json_t *value)
{
	return json_is_string(value) &&
	       memchr(json_string_value(value), '\n', json_string_length(value));
}

void page_add_lines(struct page *page, const char *style, const struct buffer *text)
{
	for (size_t at = 0; at < text->length;) {
		const char *newline = memchr(text->data + at, '\n', text->length - at);
		size_t end = newline ? (size_t)(newline - text->data) : text->length;

		page_new_line(page);
		page_add_word(page, STYLE_DIM, "│");
		buffer_add_text(page->out, end > at ? " " : "");
		add_styled(page, style, text->data + at, end - at, TEXT_KEEP_LINES);
		at = end + 1;
	}
}

void page_add_first_line(struct page *page, const char *style, const struct buffer *text)
{
	const char *start = buffer_text(text), *newline = memchr(start, '\n', text->length);
	size_t more = 0;

	for (size_t i = 0; i + 1 < text->length; i++)
		more += start[i] == '\n';
	add_cut(page, style, start, newline ? (size_t)(newline - start) : text->length,
		COMPACT_CHARACTERS);
	if (more)
		page_printf(page, STYLE_DIM, "(+%zu line%s)", more, plural_s(more));
}

void page_add_text(struct page *page, const char *style, const json_t *object, const char *key)
{
	OWNED(buffer) struct buffer text = page_text_of(object, key);

	(page_is_compact(page) ? page_add_first_line : page_add_lines)(page, style, &text);
}

void page_add_section(struct page *page, const char *title, const json_t *object, const char *key)
{
	if (page_is_compact(page) || !json_string_length(json_object_get(object, key)))
		return;
	page_new_line(page);
	page_add_word(page, STYLE_DIM, title);
	page_add_text(page, STYLE_PLAIN, object, key);
}
