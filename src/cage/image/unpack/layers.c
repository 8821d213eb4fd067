#include "cage/image/unpack/layers.h"

#include <string.h>

#include "cage/image/codes.h"
#include "cage/image/config.h"
#include "cage/image/layout.h"
#include "cage/image/unpack/choose.h"

/* Go writes null for what is not set. */
static const json_t *setting(const json_t *settings, const char *key)
{
	const json_t *value = json_object_get(settings, key);
	bool is_empty = json_is_string(value) && json_string_length(value) == 0;

	return json_is_null(value) || is_empty ? NULL : value;
}

static bool read_env(const json_t *list, json_t *env, struct error *err)
{
	if (list && !json_is_array(list))
		return error_set(err, ERR_BAD_ARCHIVE, "the image's Env is not a list");
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);
		const char *text = json_string_value(item) ?: "";
		const char *equals = strchr(text, '=');

		if (!equals || strlen(text) != json_string_length(item))
			return error_set(err, ERR_BAD_ARCHIVE,
					 "'%.100s' in the image's Env is not NAME=VALUE", text);

		OWNED(str) char *name = string_copy_bytes(text, (size_t)(equals - text));

		json_set_text(env, name, equals + 1);
	}
	return true;
}

static bool read_config(const json_t *settings, json_t *config, struct error *err)
{
	const json_t *workdir = setting(settings, "WorkingDir");
	const char *folder = json_string_value(workdir);
	struct error cause;

	json_put(config, "env", json_object());
	json_put(config, "user", json_deep_copy(setting(settings, "User")));
	if (folder && folder[0] != '/') {
		OWNED(str) char *absolute = string_format("/%s", folder);

		json_set_text(config, "workdir", absolute);
	} else {
		json_put(config, "workdir", json_deep_copy(workdir));
	}
	return read_env(setting(settings, "Env"), json_object_get(config, "env"), err) &&
	       (image_check_config(config, &cause) ||
		error_set(err, ERR_BAD_ARCHIVE, "the image's config: %.900s", cause.message));
}

static bool unpack_layer(struct unpacking *unpacking, struct blobs *blobs, const json_t *layer,
			 const json_t *digest, struct error *err)
{
	struct hash expected, content;
	OWNED(fd) int fd = -1;

	if (!blobs_parse_digest(digest, &expected, err) || !blobs_open(blobs, layer, &fd, err) ||
	    !tar_unpack_layer(unpacking, fd, &content, err))
		return false;
	return hash_equal(content, expected) ||
	       error_set(err, ERR_BAD_ARCHIVE, "%.200s does not match the digest in the config",
			 blobs_name(layer));
}

bool layers_unpack(struct unpacking *unpacking, int folder, const struct image_choice *choice,
		   json_t **config, struct error *err)
{
	struct blobs blobs = { .folder = folder };
	OWNED(json) json_t *whole = NULL;
	OWNED(json) json_t *layers = NULL;

	*config = json_object();
	if (!choose_image(&blobs, choice, &whole, &layers, err) ||
	    !read_config(json_object_get(whole, "config"), *config, err))
		return false;

	const json_t *digests = json_object_get(json_object_get(whole, "rootfs"), "diff_ids");
	size_t count = json_array_size(layers);

	if (count > IMAGE_MAX_LAYERS)
		return error_set(err, ERR_TOO_LARGE, "more than %d layers", IMAGE_MAX_LAYERS);
	if (count != json_array_size(digests))
		return error_set(err, ERR_BAD_ARCHIVE,
				 "its manifest has %zu layers, and its config has %zu", count,
				 json_array_size(digests));
	for (size_t i = 0; i < count; i++)
		if (!unpack_layer(unpacking, &blobs, json_array_get(layers, i),
				  json_array_get(digests, i), err))
			return error_wrap(err, "layer %zu", i + 1);
	return true;
}
