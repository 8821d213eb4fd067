#include "model/gateway/withheld.h"

#include <stdio.h>
#include <string.h>

/* A quotation may be cut short or escaped, so it is known by any piece of this many bytes. */
enum { PIECE_BYTES = 16 };

void withheld_clear_reply(const char *text, const struct wire *wire, struct model_reply *reply)
{
	if (text && wire->system && json_object_get(reply->rest, wire->system))
		json_put(reply->rest, wire->system, json_null());
}

/* The pieces are taken from the text as it is, and as JSON that is all ASCII has it. */
static bool quotes(const char *text, const char *bytes, size_t size)
{
	OWNED(json) json_t *value = json_from_text(text);
	OWNED(str) char *escaped = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	const char *forms[] = { text, escaped };

	for (size_t i = 0; i < COUNT_OF(forms) && size > 0; i++) {
		size_t length = strlen(forms[i]);
		size_t piece = length < PIECE_BYTES ? length : PIECE_BYTES;

		for (size_t at = 0; at + piece <= length; at++)
			if (memmem(bytes, size, forms[i] + at, piece))
				return true;
	}
	return false;
}

void withheld_clear_failure(const char *text, struct response *response, struct error *why)
{
	if (!text || !(quotes(text, response->body, response->size) ||
		       quotes(text, why->message, strlen(why->message))))
		return;
	response->body = "";
	response->size = 0;
	(void)snprintf(why->message, sizeof(why->message),
		       "the provider's error is in the run's record");
}
