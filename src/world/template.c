#include "world/template.h"

#include <string.h>

#include "world/value.h"

#define PLACEHOLDER_LIMIT 200

struct placeholder {
	const char *start, *end;
	char path[PLACEHOLDER_LIMIT + 1];
	size_t word_length; /* of the path's first word */
	json_t *root;	    /* what that word stands for */
};

/* Reads the placeholder whose "{{" is at `start`, if it is one. */
static bool read_placeholder(json_t *values, const char *start, const char *end,
			     struct placeholder *found)
{
	const char *first = start + 2;
	size_t room = (size_t)(end - first);
	const char *close = memchr(first, '}', room < PLACEHOLDER_LIMIT ? room : PLACEHOLDER_LIMIT);

	if (!close || close + 1 == end || close[1] != '}')
		return false;

	const char *last = close;
	while (first < last && *first == ' ')
		first++;
	while (first < last && last[-1] == ' ')
		last--;

	size_t length = (size_t)(last - first);
	memcpy(found->path, first, length);
	found->path[length] = '\0';
	if (strcspn(found->path, " {\n") != length)
		return false;
	found->word_length = strcspn(found->path, ".");

	OWNED(str) char *word = string_copy_bytes(first, found->word_length);
	found->root = json_object_get(values, word);
	found->start = start;
	found->end = close + 2;
	/* A bare {{slot}} or {{state}} belongs to someone else's template. */
	return found->root && (found->word_length < length || string_is(word, "goal") ||
			       string_is(word, "args") || string_is(word, "model"));
}

static bool next_placeholder(json_t *values, const char *text, const char *end,
			     struct placeholder *found)
{
	for (; text < end && (text = memchr(text, '{', (size_t)(end - text))); text++)
		if (text + 1 < end && text[1] == '{' && read_placeholder(values, text, end, found))
			return true;
	return false;
}

bool template_add(struct filler *filler, struct buffer *out, const char *text, size_t length)
{
	const char *end = text + length;
	struct placeholder found;
	bool any = false;

	for (; next_placeholder(filler->values, text, end, &found); text = found.end) {
		buffer_add(out, text, (size_t)(found.start - text));

		size_t before = out->length;
		if (filler->added <= TEMPLATE_GROWTH_LIMIT)
			value_add_text(out, value_at(filler->values, found.path));
		filler->added += out->length - before;
		any = true;
	}
	buffer_add(out, text, (size_t)(end - text));
	return any;
}

static json_t *fill_string(struct filler *filler, json_t *string)
{
	const char *text = json_string_value(string);
	size_t length = json_string_length(string);
	OWNED(buffer) struct buffer filled = { 0 };
	struct placeholder found;

	if (!next_placeholder(filler->values, text, text + length, &found))
		return json_incref(string);
	if (found.start == text && found.end == text + length) {
		json_t *value = value_at(filler->values, found.path);

		filler->added += json_string_length(value);
		return value ? json_incref(value) : json_null();
	}
	(void)template_add(filler, &filled, text, length);
	/* Every piece came from a JSON string, and so is UTF-8. */
	return json_stringn_nocheck(buffer_text(&filled), filled.length);
}

json_t *template_fill(struct filler *filler, json_t *value)
{
	const char *key;
	json_t *member;

	if (json_is_string(value))
		return fill_string(filler, value);
	if (!json_is_array(value) && !json_is_object(value))
		return json_incref(value);

	json_t *copy = json_is_array(value) ? json_array() : json_object();

	for (size_t i = 0; i < json_array_size(value); i++)
		json_push(copy, template_fill(filler, json_array_get(value, i)));
	json_object_foreach (value, key, member) {
		OWNED(buffer) struct buffer filled = { 0 };

		(void)template_add(filler, &filled, key, strlen(key));
		json_put(copy, buffer_text(&filled), template_fill(filler, member));
	}
	return copy;
}

static bool check_placeholder(const struct placeholder *found, struct error *err)
{
	const char *rest = found->path + found->word_length;

	if (json_is_false(found->root))
		return error_set(err, ERR_BAD_VALUE, "{{%s}} cannot be used here", found->path);
	if (!json_is_object(found->root) || !*rest)
		return true;

	OWNED(str) char *name = string_copy_bytes(rest + 1, strcspn(rest + 1, "."));
	bool has_parts = string_starts(found->path, "args.");

	if (json_object_get(found->root, has_parts ? name : rest + 1))
		return true;

	OWNED(str) char *known = value_list_keys(found->root);
	return error_set(err, ERR_BAD_VALUE, "{{%s}} is not declared; the known names are: %s",
			 found->path, known);
}

bool template_check_text(json_t *names, const char *text, size_t length, size_t *line,
			 struct error *err)
{
	struct placeholder found;

	for (const char *at = text; next_placeholder(names, at, text + length, &found);
	     at = found.end) {
		if (check_placeholder(&found, err))
			continue;
		for (*line = 1; text < found.start; text++)
			*line += *text == '\n';
		return false;
	}
	return true;
}

bool template_check(json_t *names, const struct document *document, json_t *value,
		    struct error *err)
{
	const char *key;
	json_t *member;
	size_t line;

	if (json_is_string(value) && !template_check_text(names, json_string_value(value),
							  json_string_length(value), &line, err)) {
		document_locate(document, value, NULL, err);
		return false;
	}
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!template_check(names, document, json_array_get(value, i), err))
			return false;
	json_object_foreach (value, key, member) {
		if (!template_check_text(names, key, strlen(key), &line, err)) {
			document_locate(document, value, key, err);
			return false;
		}
		if (!template_check(names, document, member, err))
			return false;
	}
	return true;
}
