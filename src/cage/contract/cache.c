/*
 * Facts are cached in one file for each image and set of mounts, so the cache does not grow as
 * they change. The file holds a stamp of all that the facts depend on. A cache that is damaged or
 * cannot be written costs only time.
 */
#include <string.h>

#include "base/build.h"
#include "base/file.h"
#include "base/paths.h"
#include "base/units.h"
#include "cage/contract/facts.h"
#include "cage/image/image.h"

#define ENTRY_MAX_BYTES (8 * MIB)

static void mix_text(struct sha256_ctx *context, const char *text)
{
	const char *given = text ? text : "";

	sha256_update(context, strlen(given) + 1, (const uint8_t *)given);
}

static char *entry_path(const struct jail_spec *spec)
{
	OWNED(str) char *folder = paths_cache("contracts");
	struct sha256_ctx context;

	sha256_init(&context);
	mix_text(&context, spec->image);
	mix_text(&context, spec->workdir);
	mix_text(&context, spec->root ? "root" : jail_boundary_names[spec->boundary]);
	for (size_t i = 0; i < spec->mount_count; i++) {
		mix_text(&context, spec->mounts[i].source);
		mix_text(&context, spec->mounts[i].target);
	}
	return string_format("%s/%.32s.json", folder, hash_to_hex(hash_finish(&context)).text);
}

static struct sha256_ctx begin_stamp(const struct jail_spec *spec)
{
	const struct hash parts[] = { build_digest(), image_fingerprint(spec->image) };
	struct sha256_ctx stamp;

	sha256_init(&stamp);
	sha256_update(&stamp, sizeof(parts), (const uint8_t *)parts);
	for (size_t i = 0; i < spec->mount_count; i++) {
		OWNED(str) char *source = path_resolve(spec->mounts[i].source);

		image_stamp(NULL, source, &stamp);
	}
	return stamp;
}

static struct hash_hex finish_stamp(struct sha256_ctx stamp, const char *image, const json_t *facts)
{
	const json_t *watched = json_object_get(facts, "watched");
	OWNED(buffer) struct buffer text = { 0 };

	for (size_t i = 0; i < json_array_size(watched); i++)
		if (json_is_string(json_array_get(watched, i)))
			image_stamp(image, json_string_value(json_array_get(watched, i)), &stamp);
	/* With the facts in the stamp, those that match it are ones that this build wrote. */
	json_add_compact(&text, facts);
	mix_text(&stamp, buffer_text(&text));
	return hash_to_hex(hash_finish(&stamp));
}

static json_t *load(const char *path, struct sha256_ctx stamp, const char *image)
{
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *entry = NULL;
	struct error ignored;

	if (!file_read(AT_FDCWD, path, ENTRY_MAX_BYTES, &text, &ignored) ||
	    !json_parse(buffer_text(&text), text.length, &entry, &ignored))
		return NULL;

	json_t *facts = json_object_get(entry, "facts");

	if (!facts ||
	    !string_is(json_get_text(entry, "stamp"), finish_stamp(stamp, image, facts).text))
		return NULL;
	return json_incref(facts);
}

static void store(const char *path, struct hash_hex stamp, json_t *facts)
{
	OWNED(json) json_t *entry = json_pack("{s:s, s:O}", "stamp", stamp.text, "facts", facts);
	OWNED(str) char *folder = path_folder(path);
	OWNED(buffer) struct buffer text = { 0 };
	struct error ignored;

	json_add_compact(&text, entry);
	(void)(file_make_folders(AT_FDCWD, folder, 0755, &ignored) &&
	       file_replace(AT_FDCWD, path, 0644, text.data, text.length, &ignored));
}

bool facts_get(struct loop *loop, const struct jail_spec *spec, enum facts_age age, json_t **facts,
	       struct error *err)
{
	OWNED(str) char *path = entry_path(spec);
	/* Begun first, so that a change during the measuring leaves the entry stale. */
	struct sha256_ctx stamp = begin_stamp(spec);

	*facts = age == FACTS_CACHED ? load(path, stamp, spec->image) : NULL;
	if (*facts)
		return true;
	if (!facts_measure(loop, spec, facts, err))
		return false;
	store(path, finish_stamp(stamp, spec->image, *facts), *facts);
	return true;
}
