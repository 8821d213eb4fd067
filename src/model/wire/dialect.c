#include "model/wire/dialect.h"

#include <string.h>

#include "model/wire/members.h"

#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
#define MEDIA_TYPE_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789+-./"
#define MEDIA_TYPE_MAX 100

/* ---- Tools ---- */

static json_t *parse_constant(const char *text)
{
	json_t *value = NULL;
	struct error err;

	if (text && !json_parse(text, strlen(text), &value, &err))
		abort();
	return value;
}

bool offer_set_built_in(struct offer *offer, const struct built_in *table, const json_t *tool)
{
	while (table->type && !string_starts(json_get_text_or(tool, "type", ""), table->type))
		table++;
	if (!table->type)
		return false;
	if (!offer->description)
		offer->description = json_from_text(table->description);
	if (!offer->schema)
		offer->schema = parse_constant(table->schema);
	offer->blank = parse_constant(table->blank);
	offer->fixed = parse_constant(table->fixed);
	return true;
}

void offer_set_free_text(struct offer *offer, json_t *grammar)
{
	const json_t *definition = json_object_get(grammar, "definition");
	OWNED(buffer) struct buffer text = { 0 };

	add_whole_string(&text, offer->description);
	if (offer->description)
		buffer_add_text(&text, "\n\n");
	buffer_add_text(&text,
			"Put the tool's whole input, as plain text, in the argument `input`.");
	if (json_is_string(definition))
		buffer_printf(&text, " It must match this %s grammar:\n",
			      json_get_text_or(grammar, "syntax", "formal"));
	add_whole_string(&text, definition);
	json_decref(offer->description);
	json_decref(offer->schema);
	offer->description = json_from_bytes(text.data, text.length);
	offer->schema = json_pack("{s:s, s:{s:{s:s}}, s:[s]}", "type", "object", "properties",
				  "input", "type", "string", "required", "input");
	offer->takes_text = true;
}

void offer_free(struct offer *offer)
{
	free(offer->name);
	free(offer->tool);
	free(offer->group);
	json_decref(offer->description);
	json_decref(offer->schema);
	json_decref(offer->blank);
	json_decref(offer->fixed);
	*offer = (struct offer){ 0 };
}

/* ---- Media ---- */

static void set_data(struct block *block, const char *type, size_t type_length, const char *data,
		     size_t length)
{
	OWNED(buffer) struct buffer digits = { 0 };
	char *out = buffer_reserve(&digits, length);
	size_t count = 0;

	for (size_t i = 0; i < length; i++)
		if (data[i] != '\r' && data[i] != '\n')
			out[count++] = (char)(data[i] == '-'   ? '+'
					      : data[i] == '_' ? '/'
							       : data[i]);
	buffer_commit(&digits, count);
	if (count == 0 || strspn(digits.data, BASE64_DIGITS) < count || type_length == 0 ||
	    type_length > MEDIA_TYPE_MAX)
		return;
	while (digits.length % 4 != 0)
		buffer_add_char(&digits, '=');
	block->media_type = string_copy_bytes(type, type_length);
	block->data = json_from_bytes(digits.data, digits.length);
}

void block_set_data(struct block *block, json_t *media_type, json_t *data)
{
	const char *type = json_string_value(media_type);

	if (type && json_is_string(data))
		set_data(block, type, strspn(type, MEDIA_TYPE_CHARACTERS), json_string_value(data),
			 json_string_length(data));
	json_decref(media_type);
	json_decref(data);
}

void block_set_url(struct block *block, json_t *url)
{
	static const char scheme[] = "data:", encoding[] = ";base64,";
	const char *text = json_string_value(url);
	const char *data = text && string_starts(text, scheme) ? strstr(text, encoding) : NULL;

	if (data) {
		data += strlen(encoding);
		set_data(block, text + strlen(scheme),
			 strspn(text + strlen(scheme), MEDIA_TYPE_CHARACTERS), data,
			 json_string_length(url) - (size_t)(data - text));
	}
	json_decref(url);
}

json_t *block_get_url(const struct block *block)
{
	OWNED(str)
	char *url = string_format("data:%s;base64,%s", block->media_type,
				  json_string_value(block->data));

	return json_from_text(url);
}

bool block_is_image(const struct block *block)
{
	static const char *const types[] = { "image/png", "image/jpeg", "image/webp", "image/gif" };

	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (string_is(block->media_type, types[i]))
			return true;
	return false;
}

bool block_is_pdf(const struct block *block)
{
	return string_is(block->media_type, "application/pdf");
}

void drop_block(struct block *block)
{
	free(block->media_type);
	json_decref(block->data);
	json_decref(block->filename);
	json_decref(block->text);
}
