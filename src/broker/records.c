#include "broker/records.h"

#include <string.h>

#include "base/text.h"

static bool parse_list(const char *path, const struct buffer *text, document_line_fn *visit,
		       void *context, struct error *err)
{
	OWNED(json) json_t *list = NULL;

	if (!json_parse_foreign(text->data, text->length, &list, err))
		return error_wrap(err, "%s, read as one JSON list", path);
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!visit(context, json_array_get(list, i), i + 1, err))
			return error_wrap(err, "%s: item %zu", path, i + 1);
	return true;
}

bool records_parse(const char *path, const struct buffer *file, document_line_fn *visit,
		   void *context, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	buffer_add(&text, buffer_text(file), file->length);
	text_normalise_file(&text);
	/* The reader of lines says where a file stops being text. */
	if (buffer_text(&text)[strspn(buffer_text(&text), " \t\n")] == '[' &&
	    text_is_clean(text.data, text.length))
		return parse_list(path, &text, visit, context, err);
	buffer_free(&text);
	return document_parse_lines(path, buffer_text(file), file->length, visit, context, err);
}
