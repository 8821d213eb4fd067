#include "broker/internet/bodies.h"

#include "base/text.h"
#include "broker/internet/flood.h"

#define EXCERPT_BYTES KIB

static void put(json_t *members, const char *name, const char *suffix, json_t *value)
{
	OWNED(str) char *key = string_format("%s%s", name, suffix);

	json_put(members, key, value);
}

/* Where it is in the run's folder; NULL if there is no room for it. */
static const char *store(struct internet *internet, const struct buffer *body, const char *hash)
{
	struct stored_file stored;
	struct error err;

	if (json_object_get(internet->stored, hash) || flood_is_full(internet))
		return json_get_text(internet->stored, hash);
	if (!run_store(internet->episode->runtime.run, BODIES_FOLDER, hash, body->data,
		       body->length, &stored, &err)) {
		episode_end(internet->episode, &err);
		return NULL;
	}
	internet->stored_bytes += body->length;
	json_set_text(internet->stored, hash, stored.path);
	return json_get_text(internet->stored, hash);
}

void bodies_record(struct internet *internet, json_t *members, const char *name,
		   const struct buffer *body, const char *source)
{
	const char *bytes = buffer_text(body);

	if (body->length <= BODIES_INLINE_MAX) {
		json_set_bytes(members, name, bytes, body->length);
		return;
	}

	struct hash_hex hash = hash_to_hex(hash_bytes(bytes, body->length));
	const char *path = source ? source : store(internet, body, hash.text);

	json_put(members, name,
		 json_from_bytes(bytes, text_prefix_bytes(bytes, body->length, EXCERPT_BYTES)));
	put(members, name, "Size", json_integer((json_int_t)body->length));
	put(members, name, "Sha256", json_string(hash.text));
	if (path)
		put(members, name, source ? "Source" : "Stored", json_from_text(path));
}
