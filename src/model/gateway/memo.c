#include "model/gateway/memo.h"

#include "base/units.h"

#define RECENT_MAX (32 * MIB)
#define ENTRY_BYTES 200 /* about what jansson takes for a key and a small value */

struct hash memo_key(struct hash before, const json_t *value)
{
	OWNED(buffer) struct buffer text = { 0 };

	buffer_add(&text, before.bytes, sizeof(before.bytes));
	json_add_compact(&text, value);
	return hash_bytes(text.data, text.length);
}

json_t *memo_get(struct memo *memo, struct hash key)
{
	struct hash_hex name = hash_to_hex(key);
	json_t *value = json_object_get(memo->recent, name.text);

	if (!value && (value = json_object_get(memo->older, name.text)))
		memo_set(memo, key, json_incref(value));
	memo->given_bytes += json_string_length(value);
	return value;
}

void memo_set(struct memo *memo, struct hash key, json_t *value)
{
	if (!memo->recent || memo->recent_bytes > RECENT_MAX) {
		json_decref(memo->older);
		memo->older = MOVE(memo->recent, json_object());
		memo->recent_bytes = 0;
	}
	memo->recent_bytes += ENTRY_BYTES + json_string_length(value);
	json_put(memo->recent, hash_to_hex(key).text, value);
}

void memo_free(struct memo *memo)
{
	json_decref(memo->recent);
	json_decref(memo->older);
}
