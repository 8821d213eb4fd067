#include "model/gateway/count.h"

#include <string.h>

#include "model/wire/members.h"

/* Weights are in twelfths of a token: four bytes of ASCII make one, or three of any other text. */
#define TOKEN 12
#define ASCII_BYTE (TOKEN / 4)
#define OTHER_BYTE (TOKEN / 3)

/* About the most that the vendors charge for an image, since they scale a large one down. */
#define MEDIA_TOKENS 1600

static int64_t weigh_text(const char *text, size_t length)
{
	int64_t weight = 0;

	for (size_t i = 0; i < length; i++)
		weight += (unsigned char)text[i] < 0x80 ? ASCII_BYTE : OTHER_BYTE;
	return weight;
}

/* Whether a member of `holder` is an image, a sound or a file in base64. */
static bool is_media(const json_t *holder, const char *name, const char *text)
{
	if (string_is(name, "data"))
		return json_object_get(holder, "mimeType") || has_type(holder, "base64");
	return (string_ends(name, "url") || string_is(name, "file_data")) &&
	       string_starts(text, "data:");
}

static bool is_opaque(const char *name)
{
	return string_is(name, "signature") || string_is(name, "thoughtSignature") ||
	       string_is(name, "encrypted_content");
}

/* Names count, and each value a token more, as they do in a schema or a call's arguments. */
static int64_t weigh(json_t *value)
{
	int64_t weight = TOKEN + weigh_text(json_string_value(value), json_string_length(value));
	const char *name;
	json_t *inner;

	json_object_foreach (value, name, inner) {
		const char *text = json_string_value(inner);

		if (text && is_media(value, name, text))
			weight += (int64_t)MEDIA_TOKENS * TOKEN;
		else if (!text || !is_opaque(name))
			weight += weigh_text(name, strlen(name)) + weigh(inner);
	}
	for (size_t i = 0; i < json_array_size(value); i++)
		weight += weigh(json_array_get(value, i));
	return weight;
}

static int64_t estimate_tokens(const struct wire *wire, const json_t *request)
{
	const char *const read_by_model[] = { wire->history, wire->system, "tools" };
	int64_t weight = 0;

	for (size_t i = 0; i < COUNT_OF(read_by_model); i++) {
		json_t *member = json_object_get(request, read_by_model[i]);

		weight += member ? weigh(member) : 0;
	}
	return (weight + TOKEN - 1) / TOKEN;
}

bool count_answer(const struct wire *wire, const struct allowance *allowance, const char *body,
		  size_t size, struct answer *out, struct error *err)
{
	const struct counting *counting = &wire->counting;
	OWNED(json) json_t *request = NULL;

	if (!allow_list_parse(body, size, 0, &request, err))
		return false;
	if (counting->wrapper && json_is_object(json_object_get(request, counting->wrapper))) {
		OWNED(json) json_t *wrapped = member_take(request, counting->wrapper);

		(void)json_object_update(request, wrapped);
	}
	if (!allow_list_check(wire, allowance, request, err))
		return false;
	*out = answer_json(200,
			   json_pack("{s:s*, s:I}", "object", counting->object, counting->member,
				     (json_int_t)estimate_tokens(wire, request)));
	return true;
}
