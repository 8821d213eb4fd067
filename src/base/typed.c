#include "base/typed.h"

#include <stdio.h>
#include <string.h>

/* Limits count every number as small, and an alias or an effect can repeat one many times. */
#define SPELLING_LIMIT 128

/* A number's address, to [the number, its spelling]. While it is held, no other can have that. */
static json_t *spellings;

struct address {
	char text[24];
};

static struct address address_of(const json_t *value)
{
	struct address address;

	(void)snprintf(address.text, sizeof(address.text), "%p", (const void *)value);
	return address;
}

void typed_keep(json_t *number, const char *spelling)
{
	OWNED(buffer) struct buffer ours = { 0 };

	json_add_compact(&ours, number);
	if (!string_is(buffer_text(&ours), spelling))
		typed_keep_always(number, spelling);
}

void typed_keep_always(json_t *number, const char *spelling)
{
	if (strlen(spelling) > SPELLING_LIMIT)
		return;
	if (!spellings)
		spellings = json_object();
	json_put(spellings, address_of(number).text,
		 json_pack("[O, o]", number, json_from_text(spelling)));
}

const char *typed_spelling(const json_t *value)
{
	if (!spellings || !json_is_number(value))
		return NULL;
	return json_string_value(
		json_array_get(json_object_get(spellings, address_of(value).text), 1));
}

bool typed_any(json_t *value)
{
	const char *key;
	json_t *member;

	for (size_t i = 0; i < json_array_size(value); i++)
		if (typed_any(json_array_get(value, i)))
			return true;
	json_object_foreach (value, key, member)
		if (typed_any(member))
			return true;
	return typed_spelling(value) != NULL;
}

void typed_forget(json_t *value)
{
	const char *key;
	json_t *member;

	for (size_t i = 0; i < json_array_size(value); i++)
		typed_forget(json_array_get(value, i));
	json_object_foreach (value, key, member)
		typed_forget(member);
	if (typed_spelling(value))
		(void)json_object_del(spellings, address_of(value).text);
}

void typed_sweep(void)
{
	const char *address;
	json_t *entry;
	void *next;

	json_object_foreach_safe (spellings, next, address, entry)
		if (json_array_get(entry, 0)->refcount == 1)
			(void)json_object_del(spellings, address);
}

json_t *typed_copy(json_t *value)
{
	const char *key;
	json_t *member;

	if (!json_is_array(value) && !json_is_object(value))
		return typed_spelling(value) ? json_incref(value) : json_copy(value);

	json_t *copy = json_is_array(value) ? json_array() : json_object();

	for (size_t i = 0; i < json_array_size(value); i++)
		json_push(copy, typed_copy(json_array_get(value, i)));
	json_object_foreach (value, key, member)
		json_put(copy, key, typed_copy(member));
	return copy;
}

json_t *typed_text(const json_t *number)
{
	OWNED(buffer) struct buffer ours = { 0 };

	json_add_compact(&ours, number);
	return json_from_text(typed_spelling(number) ?: buffer_text(&ours));
}
