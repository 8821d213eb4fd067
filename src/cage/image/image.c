#include "cage/image/image.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/units.h"
#include "cage/image/codes.h"
#include "cage/image/config.h"
#include "cage/image/layout.h"

#define MANIFEST_MAX_BYTES (16 * MIB)

static const char *const fingerprinted[] = {
	"usr",
	"usr/bin",
	"usr/sbin",
	"usr/lib",
	"usr/local/bin",
	"usr/local/sbin",
	"usr/local/lib",
	"usr/lib/python3/dist-packages",
	"usr/lib/os-release",
	"bin",
	"sbin",
	"etc/alternatives",
	"var/lib/dpkg/status",
};

static bool holds_folder(const char *folder, const char *name)
{
	OWNED(str) char *path = path_join(folder, name);

	return file_is_folder(AT_FDCWD, path);
}

static bool is_image(const char *folder)
{
	return holds_folder(folder, IMAGE_ROOT) || holds_folder(folder, "usr");
}

static bool is_bare_name(const char *name)
{
	return name[0] && name[0] != '.' && !strchr(name, '/');
}

char *image_root(const char *folder)
{
	if (!folder)
		return string_copy("/");

	OWNED(str) char *root = path_join(folder, IMAGE_ROOT);
	struct stat status;

	/* As in the jail's plan, a link there is not followed: it could lead anywhere on the host.
	 */
	return lstat(root, &status) == 0 && S_ISDIR(status.st_mode) ? MOVE(root, NULL)
								    : string_copy(folder);
}

char *image_cache_folder(const char *name)
{
	OWNED(str) char *images = paths_cache("images");

	return path_join(images, name);
}

char *image_shipped_spec(const char *name)
{
	OWNED(str) char *spec = string_format("images/%s.yaml", name);

	return is_bare_name(name) ? paths_shipped(spec) : NULL;
}

static bool not_found(const char *name, const char *path, struct error *err)
{
	OWNED(str) char *shipped = image_shipped_spec(name);

	if (string_starts(name, IMAGE_OF_TASK) && is_bare_name(name))
		return error_set(
			err, ERR_IMAGE_NOT_FOUND,
			"the image %s is not built yet; read its task's Dockerfile, and run: "
			"agent-cage world import harbor TASK-DIR DIR --build",
			name);
	if (shipped)
		return error_set(err, ERR_IMAGE_NOT_FOUND,
				 "the image %s is not built yet; run: agent-cage image build %s",
				 name, name);
	return error_set(err, ERR_IMAGE_NOT_FOUND,
			 "%s %s; make an image with: agent-cage image build SPEC %s", path,
			 file_exists(AT_FDCWD, path) ? "holds neither rootfs/ nor usr/"
						     : "does not exist",
			 path);
}

bool image_resolve(const char *name, const char *base, char **folder, struct error *err)
{
	if (!name[0])
		return error_set(err, ERR_IMAGE_NOT_FOUND, "the image's name is empty");

	OWNED(str) char *path = path_join(base ? base : ".", name);
	OWNED(str) char *cached = image_cache_folder(name);

	if (is_image(path))
		*folder = path_resolve(path);
	else if (is_bare_name(name) && is_image(cached))
		*folder = path_resolve(cached);
	else
		return not_found(name, path, err);
	if (!string_is(*folder, "/"))
		return true;
	free(MOVE(*folder, NULL));
	return error_set(err, ERR_BAD_IMAGE, "/ is not an image; name none to get the host's /usr");
}

static void stamp_under(const char *root, const char *path, struct sha256_ctx *stamp)
{
	OWNED(str) char *whole = string_format("%s/%s", root, path);
	struct stat status;
	int64_t identity[4] = { 0 };

	/* The device number is left out, because it may differ after a reboot. */
	if (stat(whole, &status) == 0) {
		identity[0] = (int64_t)status.st_ino;
		identity[1] = status.st_size;
		identity[2] = status.st_ctim.tv_sec;
		identity[3] = status.st_ctim.tv_nsec;
	}
	sha256_update(stamp, sizeof(identity), (const uint8_t *)identity);
}

void image_stamp(const char *folder, const char *path, struct sha256_ctx *stamp)
{
	OWNED(str) char *root = image_root(folder);

	stamp_under(root, path, stamp);
}

struct hash image_fingerprint(const char *folder)
{
	OWNED(str) char *root = image_root(folder);
	struct sha256_ctx stamp;

	sha256_init(&stamp);
	for (size_t i = 0; i < COUNT_OF(fingerprinted); i++)
		stamp_under(root, fingerprinted[i], &stamp);
	return hash_finish(&stamp);
}

static bool is_digest(const char *text, size_t length)
{
	struct hash parsed;

	return text && text_parse_hex(text, length, parsed.bytes, sizeof(parsed.bytes));
}

bool image_read_manifest(const char *folder, json_t **manifest, struct error *err)
{
	OWNED(str) char *path = folder ? path_join(folder, IMAGE_MANIFEST) : NULL;
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *value = NULL;

	if (!folder || !holds_folder(folder, IMAGE_ROOT) || !file_exists(AT_FDCWD, path)) {
		*manifest = json_object();
		return true;
	}
	if (!file_read(AT_FDCWD, path, MANIFEST_MAX_BYTES, &text, err))
		return false;

	bool parsed = json_parse(buffer_text(&text), text.length, &value, err);
	const json_t *digest = json_object_get(value, "digest");

	if (!parsed || json_get_integer(value, "format", 0) != IMAGE_FORMAT ||
	    !is_digest(json_string_value(digest), json_string_length(digest)))
		return error_set(
			err, ERR_BAD_IMAGE,
			"%s is not a manifest of format %d; build or import the image again", path,
			IMAGE_FORMAT);
	if (!image_check_config(json_object_get(value, "config"), err))
		return error_wrap(err, "%s", path);
	*manifest = MOVE(value, NULL);
	return true;
}

static char *copy_member(const json_t *object, const char *key)
{
	const char *text = json_get_text(object, key);

	return text ? string_copy(text) : NULL;
}

bool image_read_config(const char *folder, struct image_config *config, struct error *err)
{
	OWNED(json) json_t *manifest = NULL;

	if (!image_read_manifest(folder, &manifest, err))
		return false;

	const json_t *stored = json_object_get(manifest, "config");

	config->env = stored ? json_incref(json_object_get(stored, "env")) : json_object();
	config->user = copy_member(stored, "user");
	config->workdir = copy_member(stored, "workdir");
	return true;
}

/* For a root that was copied or changed since it was built, or that was never built here. */
static bool find_current_digest(const char *folder, const char *fingerprint, struct hash_hex *hex,
				struct error *err)
{
	OWNED(str) char *digests = paths_cache("image-digests");
	OWNED(str) char *path = path_join(digests, fingerprint);
	OWNED(buffer) struct buffer known = { 0 };
	struct error ignored;
	struct hash digest;

	if (file_read(AT_FDCWD, path, sizeof(hex->text), &known, &ignored) &&
	    is_digest(known.data, known.length)) {
		memcpy(hex->text, known.data, sizeof(hex->text));
		return true;
	}
	if (!image_digest(folder, &digest, err))
		return false;
	*hex = hash_to_hex(digest);
	/* A cache that cannot be written costs only time. */
	(void)(file_make_folders(AT_FDCWD, digests, 0755, &ignored) &&
	       file_replace(AT_FDCWD, path, 0644, hex->text, strlen(hex->text), &ignored));
	return true;
}

bool image_describe(const char *folder, json_t **description, struct error *err)
{
	OWNED(json) json_t *manifest = NULL;
	struct hash_hex current;

	*description = NULL;
	if (!folder)
		return true;
	if (!image_read_manifest(folder, &manifest, err))
		return false;

	struct hash_hex fingerprint = hash_to_hex(image_fingerprint(folder));
	bool as_built = string_is(json_get_text(manifest, "fingerprint"), fingerprint.text);

	if (!as_built && !find_current_digest(folder, fingerprint.text, &current, err))
		return false;

	const char *built =
		json_get_text_or(manifest, "rootDigest", json_get_text(manifest, "digest"));
	OWNED(json) json_t *digests = json_object();

	if (!image_put_digests(folder, as_built ? built : current.text,
			       json_object_get(manifest, "config"), digests, err))
		return false;
	*description = json_object();
	json_set_text(*description, "name", json_get_text_or(manifest, "name", path_name(folder)));
	json_set_text(*description, "digest", json_get_text(digests, "digest"));
	return true;
}
