#include "study/report/columns.h"

#include <string.h>

#include "base/text.h"

enum { COLUMN_WIDTH_MAX = 64 };

char *columns_cell(const char *text)
{
	struct buffer out = { 0 };

	text_add_printable(&out, text, strlen(text), TEXT_ONE_LINE);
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
