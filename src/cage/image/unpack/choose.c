#include "cage/image/unpack/choose.h"

#include <string.h>

#include "base/file.h"
#include "cage/image/codes.h"
#include "cage/image/config.h"

#define IMAGES_MAX 1000
#define INDEX_MAX_DEPTH 4
#define LIST_MAX_BYTES 600

struct search {
	struct blobs *blobs;
	const char *platform, *tag;
	size_t visited;
	json_t *config, *layers; /* of the best so far */
	int fit;
	bool is_tied;
	json_t *seen; /* "NAME (PLATFORM)" for each, for messages */
};

/* A descriptor's "platform" and an image's config have the same members. */
static char *platform_of(const json_t *object)
{
	const char *variant = json_get_text_or(object, "variant", "");

	return string_format("%.30s/%.30s%s%.30s", json_get_text_or(object, "os", "unknown"),
			     json_get_text_or(object, "architecture", "unknown"),
			     variant[0] ? "/" : "", variant);
}

/* 2 for the very platform, 1 if only one of the two names a variant, and otherwise 0. */
static int rate_platform(const struct search *search, const char *platform)
{
	if (string_is(platform, search->platform))
		return 2;
	return path_is_within(platform, search->platform) ||
	       path_is_within(search->platform, platform);
}

/* "app" stands for docker.io/library/app:latest, as it does for Docker. */
static bool has_tag(const json_t *names, const char *tag)
{
	OWNED(str) char *ending = string_format("/%s", tag);
	OWNED(str) char *latest = string_format("/%s:latest", tag);

	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i));

		if (name && (string_is(name, tag) || string_is(name, latest + 1) ||
			     string_ends(name, ending) || string_ends(name, latest)))
			return true;
	}
	return false;
}

/* Notes the image, and rates it. */
static int look_at(struct search *search, const json_t *names, const json_t *described)
{
	OWNED(str) char *platform = platform_of(described);
	OWNED(str)
	char *label = string_format("%.150s (%s)",
				    json_string_value(json_array_get(names, 0)) ?: "", platform);

	/* Attestations and signatures lie beside the images, and have no platform. */
	if (!string_starts(platform, "unknown/") && !json_list_has(search->seen, label))
		json_push(search->seen, json_from_text(label));
	return !search->tag || has_tag(names, search->tag) ? rate_platform(search, platform) : 0;
}

static bool consider(struct search *search, const json_t *names, const json_t *platform,
		     const json_t *config_blob, json_t *layers, struct error *err)
{
	OWNED(json) json_t *config = NULL;

	if (!blobs_read_json(search->blobs, config_blob, &config, err))
		return false;

	int fit = look_at(search, names, platform ?: config);

	if (fit > search->fit) {
		json_decref(search->config);
		json_decref(search->layers);
		search->config = json_incref(config);
		search->layers = json_incref(layers);
		search->fit = fit;
		search->is_tied = false;
	} else if (fit && fit == search->fit && !json_equal(config, search->config)) {
		search->is_tied = true;
	}
	return true;
}

static bool count_visit(struct search *search, struct error *err)
{
	return ++search->visited <= IMAGES_MAX ||
	       error_set(err, ERR_TOO_LARGE, "it lists more than %d images", IMAGES_MAX);
}

static bool read_top(struct search *search, const char *name, json_t **value, struct error *err)
{
	OWNED(json) json_t *path = json_from_text(name);

	return blobs_read_json(search->blobs, path, value, err);
}

static bool search_docker(struct search *search, struct error *err)
{
	OWNED(json) json_t *images = NULL;

	if (!read_top(search, "manifest.json", &images, err))
		return false;
	for (size_t i = 0; i < json_array_size(images); i++) {
		const json_t *image = json_array_get(images, i);
		json_t *config = json_object_get(image, "Config");
		OWNED(json) json_t *names = json_array();

		if (!json_is_string(config))
			return error_set(err, ERR_BAD_ARCHIVE,
					 "manifest.json has an image without a Config");
		(void)json_array_extend(names, json_object_get(image, "RepoTags"));
		json_push(names, json_from_text(path_name(json_string_value(config))));
		if (!count_visit(search, err) ||
		    !consider(search, names, NULL, config, json_object_get(image, "Layers"), err))
			return false;
	}
	return true;
}

static json_t *names_of(const json_t *descriptor, json_t *inherited)
{
	const json_t *notes = json_object_get(descriptor, "annotations");
	json_t *names = json_array();

	json_push(names, json_incref(json_object_get(notes, "io.containerd.image.name")));
	json_push(names, json_incref(json_object_get(notes, "org.opencontainers.image.ref.name")));
	(void)json_array_extend(names, inherited);
	json_push(names, json_from_text(blobs_name(descriptor)));
	return names;
}

static bool search_index(struct search *search, const json_t *index, json_t *inherited, int depth,
			 struct error *err)
{
	const json_t *descriptors = json_object_get(index, "manifests");

	if (depth > INDEX_MAX_DEPTH)
		return error_set(err, ERR_TOO_LARGE, "its indexes nest more than %d deep",
				 INDEX_MAX_DEPTH);
	for (size_t i = 0; i < json_array_size(descriptors); i++) {
		const json_t *descriptor = json_array_get(descriptors, i);
		const json_t *platform = json_object_get(descriptor, "platform");
		OWNED(json) json_t *names = names_of(descriptor, inherited);
		OWNED(json) json_t *manifest = NULL;

		if (!count_visit(search, err))
			return false;
		/* An archive may leave out the blobs of other platforms. */
		if (platform && !look_at(search, names, platform))
			continue;
		if (!blobs_read_json(search->blobs, descriptor, &manifest, err))
			return false;

		const json_t *config = json_object_get(manifest, "config");
		json_t *layers = json_object_get(manifest, "layers");

		if (config ? !consider(search, names, platform, config, layers, err)
			   : !search_index(search, manifest, names, depth + 1, err))
			return false;
	}
	return true;
}

static bool search_oci(struct search *search, struct error *err)
{
	OWNED(json) json_t *index = NULL;

	return read_top(search, "index.json", &index, err) &&
	       search_index(search, index, NULL, 1, err);
}

static bool explain_choice(const struct search *search, struct error *err)
{
	OWNED(buffer) struct buffer list = { 0 };

	for (size_t i = 0; i < json_array_size(search->seen); i++) {
		if (list.length > LIST_MAX_BYTES) {
			buffer_add_text(&list, " and more");
			break;
		}
		buffer_printf(&list, "%s%s", i ? ", " : "",
			      json_string_value(json_array_get(search->seen, i)));
	}
	if (!list.length)
		return error_set(err, ERR_BAD_ARCHIVE, "it lists no image");
	return error_set(err, ERR_BAD_ARCHIVE,
			 "it has %s%s%.100s for %.50s; choose with --tag or --platform among %s",
			 search->is_tied ? "several images" : "no image", search->tag ? " " : "",
			 search->tag ?: "", search->platform, list.data);
}

bool choose_image(struct blobs *blobs, const struct image_choice *choice, json_t **config,
		  json_t **layers, struct error *err)
{
	OWNED(json) json_t *seen = json_array();
	OWNED(str) char *ours = string_format("linux/%s", image_host_architecture());
	struct search search = { .blobs = blobs,
				 .platform = choice->platform ?: ours,
				 .tag = choice->tag,
				 .seen = seen };

	/* A new Docker writes both, and puts the other platforms in the index only. */
	bool ok = (!file_exists(blobs->folder, "manifest.json") || search_docker(&search, err)) &&
		  (search.fit || !file_exists(blobs->folder, "index.json") ||
		   search_oci(&search, err));

	*config = search.config;
	*layers = search.layers;
	return ok && ((search.fit && !search.is_tied) || explain_choice(&search, err));
}
