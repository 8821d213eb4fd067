#include "model/conversation/shown.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

/* Members that the provider puts before the model. */
static const struct label {
	const char *type;
	const char *list; /* if set, the member is in each item of this list */
	const char *member;
	const char *blank; /* what stands for it if it may not be left out */
} labels[] = {
	{ "document", NULL, "title" },
	{ "document", NULL, "context" },
	{ "search_result", NULL, "title", "untitled" },
	{ "search_result", NULL, "source", "about:blank" },
	{ "browser_state", "tabs", "title", "" },
	{ "browser_state", "tabs", "url", "" },
	{ "browser_state", "state_changes", "url", "about:blank" },
	{ "browser_state", "state_changes", "path" },
	{ "browser_state", "state_changes", "error" },
};

static bool is_type(const json_t *block, const char *type)
{
	return string_is(json_get_text(block, "type"), type);
}

/* The objects of a block that may have this label, in turn, and then NULL. */
static json_t *label_holder(const struct label *label, json_t *block, size_t index)
{
	if (!is_type(block, label->type))
		return NULL;
	if (label->list)
		return json_array_get(json_object_get(block, label->list), index);
	return index == 0 ? block : NULL;
}

static void add_lines(struct buffer *out, const char *text, size_t length)
{
	if (length == 0)
		return;
	if (out->length > 0 && out->data[out->length - 1] != '\n')
		buffer_add_char(out, '\n');
	buffer_add(out, text, length);
	if (text[length - 1] != '\n')
		buffer_add_char(out, '\n');
}

static void add_string(struct buffer *out, const json_t *text)
{
	add_lines(out, json_string_value(text), json_string_length(text));
}

/* ---- Files ---- */

/* As lenient as any provider: either alphabet, with or without padding and line ends. */
static void decode_base64(const char *digits, struct buffer *out)
{
	static const char alphabet[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_";
	unsigned bits = 0, count = 0;

	for (; *digits; digits++) {
		const char *found = strchr(alphabet, *digits);

		if (!found)
			continue;

		unsigned value = (unsigned)(found - alphabet);

		bits = (bits & 0xff) << 6 | (value < 64 ? value : value - 2);
		count += 6;
		if (count >= 8) {
			count -= 8;
			buffer_add_char(out, (char)(bits >> count));
		}
	}
}

static bool type_starts(const char *media_type, const char *start)
{
	return strncasecmp(media_type, start, strlen(start)) == 0;
}

/* Text has many types, such as application/json, so under most of them the bytes decide. */
static void add_file(struct buffer *out, const char *media_type, const char *data, bool is_base64)
{
	static const char *const binary[] = { "image/", "audio/", "video/", "application/pdf" };
	OWNED(buffer) struct buffer bytes = { 0 }, text = { 0 };

	for (size_t i = 0; i < COUNT_OF(binary); i++)
		if (type_starts(media_type, binary[i]))
			return;
	if (is_base64)
		decode_base64(data, &bytes);
	else
		buffer_add_text(&bytes, data);
	if (type_starts(media_type, "text/") || text_is_clean(buffer_text(&bytes), bytes.length))
		text_add_readable(&text, buffer_text(&bytes), bytes.length);
	add_lines(out, text.data, text.length);
}

static void add_data_url(struct buffer *out, const char *url)
{
	static const char scheme[] = "data:", encoding[] = ";base64,";
	const char *comma = url && string_starts(url, scheme) ? strchr(url, ',') : NULL;

	if (comma)
		add_file(out, url + strlen(scheme), comma + 1,
			 (size_t)(comma + 1 - url) >= strlen(encoding) &&
				 type_starts(comma + 1 - strlen(encoding), encoding));
}

/* The file that a block of any format holds, if it is one of text. */
static void add_body(struct buffer *out, const json_t *block)
{
	const json_t *source = json_object_get(block, "source");
	const json_t *blob = json_object_get(block, "inlineData");

	if (is_type(source, "text"))
		add_string(out, json_object_get(source, "data"));
	if (is_type(source, "base64"))
		add_file(out, json_get_text_or(source, "media_type", ""),
			 json_get_text_or(source, "data", ""), true);
	if (blob)
		add_file(out, json_get_text_or(blob, "mimeType", ""),
			 json_get_text_or(blob, "data", ""), true);
	/* Some servers go by the URL's own type, whatever the block is called. */
	add_data_url(out, json_get_text(block, "image_url"));
	add_data_url(out, json_get_text(json_object_get(block, "image_url"), "url"));
	add_data_url(out, json_get_text(block, "audio_url"));
	add_data_url(out, json_get_text(block, "file_data"));
	add_data_url(out, json_get_text(json_object_get(block, "file"), "file_data"));
}

/* ---- Reading ---- */

static void add_enclosed(struct buffer *out, json_t *block)
{
	const json_t *content = json_object_get(json_object_get(block, "source"), "content");
	const json_t *holder;

	for (size_t i = 0; i < COUNT_OF(labels); i++)
		for (size_t at = 0; (holder = label_holder(&labels[i], block, at)); at++)
			add_string(out, json_object_get(holder, labels[i].member));
	add_body(out, block);
	add_string(out, content);
	for (size_t i = 0; i < json_array_size(content); i++) {
		add_enclosed(out, json_array_get(content, i));
		add_string(out, json_object_get(json_array_get(content, i), "text"));
	}
}

void shown_get_text(const struct parts *parts, struct buffer *out)
{
	for (size_t i = 0; i < parts->count; i++) {
		add_enclosed(out, parts->items[i].rest);
		parts_get_text(&(struct parts){ &parts->items[i], 1 }, out);
	}
}

void shown_get_result(const struct part *result, struct buffer *out)
{
	if (result->text)
		buffer_add(out, json_string_value(result->text), json_string_length(result->text));
	shown_get_text(&result->inner, out);
	/* A tool does not reason, and a lenient server shows such a block as text. */
	parts_get_reasoning(&result->inner, out);
}

/* ---- Replacing ---- */

static bool has_body(const json_t *block)
{
	OWNED(buffer) struct buffer text = { 0 };

	add_body(&text, block);
	return text.length > 0;
}

static bool is_all_text(const struct part *part, const void *context)
{
	const json_t *source = json_object_get(part->rest, "source");

	(void)context;
	if (is_type(source, "content"))
		return json_array_size(json_object_get(source, "content")) == 0;
	return part->kind == PART_REASONING || (part->kind == PART_MEDIA && has_body(part->rest));
}

static void keep_only_images(json_t *source)
{
	const json_t *content = json_object_get(source, "content");
	json_t *images = json_array();

	for (size_t i = 0; i < json_array_size(content); i++) {
		json_t *block = json_array_get(content, i);

		if (is_type(block, "image") && !has_body(block))
			json_push(images, json_incref(block));
	}
	json_put(source, "content", images);
}

/* The caller owns the copy. */
static json_t *without_words(const json_t *block)
{
	json_t *copy = json_deep_copy(block), *holder;

	for (const struct label *label = labels; label < labels + COUNT_OF(labels); label++) {
		for (size_t at = 0; (holder = label_holder(label, copy, at)); at++) {
			bool had = json_object_del(holder, label->member) == 0;

			json_set_text(holder, label->member, had ? label->blank : NULL);
		}
	}
	if (is_type(json_object_get(copy, "source"), "content"))
		keep_only_images(json_object_get(copy, "source"));
	return copy;
}

void shown_set_result(struct part *result, json_t *text)
{
	for (size_t i = 0; i < result->inner.count; i++) {
		OWNED(json) json_t *sent = result->inner.items[i].rest;

		result->inner.items[i].rest = without_words(sent);
	}
	parts_remove_if(&result->inner, is_all_text, NULL);
	part_set_text(result, text);
}
