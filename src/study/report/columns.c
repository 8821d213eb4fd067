#include "study/report/columns.h"

#include <string.h>

#include "base/text.h"

enum { COLUMN_WIDTH_MAX = 64 };

/* Past spaces and all that is not ASCII, some of which a runner takes for blank. */
static const char *next_ascii(const char *at)
{
	while (*at == ' ' || (*at & 0x80))
		at++;
	return at;
}

/* A runner obeys a line that starts with "::", and "##[" or "##vso[" anywhere in one. */
char *columns_cell(const char *text)
{
	OWNED(buffer) struct buffer shown = { 0 };
	struct buffer out = { 0 };
	size_t hashes = 0; /* so far in this word */

	text_add_printable(&shown, text, strlen(text), TEXT_ONE_LINE);

	const char *first = next_ascii(buffer_text(&shown));
	bool starts_command = *first == ':' && *next_ascii(first + 1) == ':';

	for (const char *at = buffer_text(&shown); *at; at++) {
		if ((at == first && starts_command) || (*at == '[' && hashes > 1))
			buffer_printf(&out, "\\x%02x", *at);
		else
			buffer_add_char(&out, *at);
		hashes = *at == ' ' ? 0 : hashes + (*at == '#');
	}
	return buffer_take(&out);
}

static int width_of(const char *text)
{
	int width = 0;

	for (; *text && width < COLUMN_WIDTH_MAX; text++)
		width += (*text & 0xC0) != 0x80;
	return width;
}

void columns_add(struct buffer *out, const struct names *cells, size_t columns)
{
	OWNED(memory) int *widths = memory_new(columns, sizeof(*widths));

	for (size_t i = 0; i < cells->count; i++)
		if (width_of(cells->items[i]) > widths[i % columns])
			widths[i % columns] = width_of(cells->items[i]);
	for (size_t i = 0; i < cells->count; i++) {
		buffer_printf(out, "%s%*s  ", cells->items[i],
			      widths[i % columns] - width_of(cells->items[i]), "");
		if (i % columns + 1 < columns)
			continue;
		while (out->data[out->length - 1] == ' ')
			buffer_truncate(out, out->length - 1);
		buffer_add_char(out, '\n');
	}
}
