#include "world/internet/packages/fields.h"

#include <string.h>

static bool is_end(const char *line)
{
	return !*line || *line == '\n';
}

static const char *next_line(const char *line)
{
	line = strchrnul(line, '\n');
	return *line ? line + 1 : line;
}

static bool is_field(const char *line, const char *name)
{
	return strncasecmp(line, name, strlen(name)) == 0 && line[strlen(name)] == ':';
}

char *fields_get(const char *text, const char *name)
{
	for (const char *line = text; !is_end(line); line = next_line(line)) {
		if (!is_field(line, name))
			continue;

		const char *value = line + strlen(name) + 1;

		value += strspn(value, " \t");

		size_t length = strcspn(value, "\n");

		while (length && strchr(" \t", value[length - 1]))
			length--;
		return string_copy_bytes(value, length);
	}
	return string_copy("");
}

void fields_add_without(struct buffer *out, const char *text, const char *const *names)
{
	bool is_kept = true;

	for (const char *line = text; !is_end(line); line = next_line(line)) {
		if (*line != ' ' && *line != '\t')
			is_kept = true;
		for (const char *const *name = names; *name; name++)
			is_kept = is_kept && !is_field(line, *name);
		if (is_kept)
			buffer_printf(out, "%.*s\n", (int)strcspn(line, "\n"), line);
	}
}

void fields_fill(struct filler *filler, struct buffer *out, const char *text)
{
	for (; !is_end(text); text = next_line(text)) {
		size_t at = out->length;

		(void)template_add(filler, out, text, strcspn(text, "\n"));
		for (; at < out->length; at++)
			if (out->data[at] == '\n' || out->data[at] == '\r')
				out->data[at] = ' ';
		buffer_add_char(out, '\n');
	}
	(void)template_add(filler, out, text, strlen(text));
}
