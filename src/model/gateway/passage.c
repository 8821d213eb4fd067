#include "model/gateway/passage.h"

#include <string.h>

#include "model/gateway/allow_list.h"

static void add_hashed(struct passage *passage, const struct buffer *text)
{
	buffer_add(&passage->text, text->data, text->length);
	sha256_update(&passage->sent, text->length, (const uint8_t *)text->data);
}

struct passage passage_open(const struct wire *wire)
{
	struct passage passage = { .entries = json_array(),
				   .tools = json_array(),
				   .system = json_array(),
				   .declared = json_array(),
				   .dropped = json_array() };
	OWNED(buffer) struct buffer text = { 0 };

	sha256_init(&passage.sent);
	buffer_printf(&text, "{\"%s\":[", wire->history);
	add_hashed(&passage, &text);
	return passage;
}

struct passage passage_after(const struct passage *before)
{
	return (struct passage){ .entries = json_array(),
				 .tools = json_array(),
				 .sent = before->sent,
				 .item_count = before->item_count,
				 .place = before->place,
				 .opening = before->opening,
				 .prompt = before->prompt,
				 .has_begun = before->has_begun,
				 .has_side_task = before->has_side_task };
}

struct hash passage_add_item(struct passage *passage, json_t *item)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (passage->item_count++ > 0)
		buffer_add_char(&text, ',');
	json_add_compact(&text, item);
	add_hashed(passage, &text);
	passage->values += allow_list_count(text.data, text.length, item);
	return hash_bytes(text.data, text.length);
}

void passage_add(struct passage *whole, const struct passage *next)
{
	buffer_add(&whole->text, next->text.data, next->text.length);
	buffer_add(&whole->keys, next->keys.data, next->keys.length);
	(void)json_array_extend(whole->entries, next->entries);
	(void)json_array_extend(whole->tools, next->tools);
	(void)json_array_extend(whole->system, next->system);
	(void)json_array_extend(whole->declared, next->declared);
	(void)json_array_extend(whole->dropped, next->dropped);
	whole->values += next->values;
	whole->sent = next->sent;
	whole->item_count = next->item_count;
	whole->place = next->place;
	whole->opening = next->opening;
	whole->prompt = next->prompt;
	whole->has_begun = next->has_begun;
	whole->has_side_task = next->has_side_task;
}

void passage_put_first(struct passage *whole, const struct wire *wire, const struct passage *first,
		       struct passage *last)
{
	OWNED(passage) struct passage rest = MOVE(*whole, passage_open(wire));
	struct buffer *text = &whole->text, *known = &last->text;

	buffer_consume(&rest.text, text->length);
	passage_add(whole, first);
	if (first->item_count > 0 && rest.item_count > 0)
		buffer_add_char(text, ',');
	rest.item_count += first->item_count;
	passage_add(whole, &rest);
	if (known->length == 0 || known->length > text->length ||
	    memcmp(known->data, text->data, known->length) != 0) {
		buffer_truncate(known, 0);
		sha256_init(&last->sent);
	}
	add_hashed(last,
		   &(struct buffer){ text->data + known->length, text->length - known->length });
	whole->sent = last->sent;
}

void passage_free(struct passage *passage)
{
	buffer_free(&passage->text);
	buffer_free(&passage->keys);
	json_decref(passage->entries);
	json_decref(passage->tools);
	json_decref(passage->system);
	json_decref(passage->declared);
	json_decref(passage->dropped);
	*passage = (struct passage){ 0 };
}
