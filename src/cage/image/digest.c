/*
 * A root's digest: the SHA-256 of one record for each entry, parents first and names in byte order.
 * A record is "KIND MODE PATH", a NUL, the content and a NUL. Owners and times are left out, so the
 * same files give the same digest on any machine.
 *
 * That is also the digest of an image that has no config. With one, it is the SHA-256 of records
 * "KEY VALUE" and a NUL: root, owners, user, workdir, and an env for each NAME=VALUE, sorted.
 */
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"
#include "cage/image/image.h"
#include "cage/image/layout.h"
#include "cage/image/owners.h"

struct walk {
	struct sha256_ctx records;
	const char *root;
	struct buffer path;
};

static void add_record(struct walk *walk, char kind, mode_t mode, const char *content)
{
	OWNED(str) char *head = string_format("%c %o %s", kind, mode & 07777, walk->path.data);

	sha256_update(&walk->records, strlen(head) + 1, (const uint8_t *)head);
	sha256_update(&walk->records, strlen(content) + 1, (const uint8_t *)content);
}

static bool cannot_read(const struct walk *walk, struct error *err)
{
	return error_set(err, ERR_UNREADABLE, "%s%s: %m", walk->root, buffer_text(&walk->path));
}

/* What this user cannot open, a jail of theirs cannot either, so only its name counts. */
static bool add_closed(struct walk *walk, mode_t mode, struct error *err)
{
	if (errno != EACCES)
		return cannot_read(walk, err);
	add_record(walk, 'o', mode, "");
	return true;
}

static bool add_file(struct walk *walk, int dir, const char *name, mode_t mode, struct error *err)
{
	OWNED(fd) int fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	static uint8_t block[64 * KIB];
	struct sha256_ctx content;
	ssize_t got;

	if (fd < 0)
		return add_closed(walk, mode, err);
	sha256_init(&content);
	while ((got = TEMP_FAILURE_RETRY(read(fd, block, sizeof(block)))) > 0)
		sha256_update(&content, (size_t)got, block);
	if (got < 0)
		return cannot_read(walk, err);
	add_record(walk, 'f', mode, hash_to_hex(hash_finish(&content)).text);
	return true;
}

static bool add_link(struct walk *walk, int dir, const char *name, struct error *err)
{
	char target[PATH_MAX + 1] = "";

	if (readlinkat(dir, name, target, PATH_MAX) < 0)
		return cannot_read(walk, err);
	add_record(walk, 'l', 0777, target);
	return true;
}

static bool add_entries(struct walk *walk, int dir, size_t depth, struct error *err);

static bool add_entry(struct walk *walk, int dir, const char *name, size_t depth, struct error *err)
{
	struct stat status;

	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return add_closed(walk, 0, err);
	if (S_ISREG(status.st_mode))
		return add_file(walk, dir, name, status.st_mode, err);
	if (S_ISLNK(status.st_mode))
		return add_link(walk, dir, name, err);
	if (!S_ISDIR(status.st_mode)) {
		add_record(walk, 'o', status.st_mode, "");
		return true;
	}

	OWNED(fd) int folder = openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder < 0)
		return add_closed(walk, status.st_mode, err);
	add_record(walk, 'd', status.st_mode, "");
	/* A root that also serves as a chroot has the kernel's endless files mounted here. */
	if (string_is(walk->path.data, "/proc") || string_is(walk->path.data, "/sys"))
		return true;
	return add_entries(walk, folder, depth + 1, err);
}

static bool add_entries(struct walk *walk, int dir, size_t depth, struct error *err)
{
	OWNED(names) struct names names = { 0 };
	size_t parent_length = walk->path.length;

	if (!file_list(dir, ".", &names, err))
		return error_wrap(err, "%s%s", walk->root, buffer_text(&walk->path));
	if (names.count && depth >= IMAGE_MAX_DEPTH)
		return error_set(err, ERR_TOO_LARGE, "%s: folders nest more than %d deep",
				 walk->root, IMAGE_MAX_DEPTH);
	for (size_t i = 0; i < names.count; i++) {
		buffer_printf(&walk->path, "/%s", names.items[i]);
		if (!add_entry(walk, dir, names.items[i], depth, err))
			return false;
		buffer_truncate(&walk->path, parent_length);
	}
	return true;
}

bool image_digest(const char *folder, struct hash *digest, struct error *err)
{
	OWNED(str) char *root = image_root(folder);
	OWNED(fd) int dir = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct walk walk = { .root = root };

	if (dir < 0)
		return cannot_read(&walk, err);
	sha256_init(&walk.records);

	bool ok = add_entries(&walk, dir, 0, err);

	*digest = hash_finish(&walk.records);
	buffer_free(&walk.path);
	return ok;
}

static void add_setting(struct buffer *records, const char *key, const char *value)
{
	buffer_printf(records, "%s %s", key, value ?: "");
	buffer_add_char(records, '\0');
}

static void add_config(struct buffer *records, json_t *config)
{
	json_t *env = json_object_get(config, "env"), *value;
	OWNED(names) struct names settings = { 0 };
	const char *name;

	add_setting(records, "user", json_get_text(config, "user"));
	add_setting(records, "workdir", json_get_text(config, "workdir"));
	json_object_foreach (env, name, value)
		names_add(&settings, string_format("%s=%s", name, json_string_value(value)));
	names_sort(&settings);
	for (size_t i = 0; i < settings.count; i++)
		add_setting(records, "env", settings.items[i]);
}

bool image_put_digests(const char *folder, const char *root_digest, json_t *config, json_t *digests,
		       struct error *err)
{
	OWNED(image_owners) struct image_owners owners = { 0 };
	OWNED(buffer) struct buffer records = { 0 };

	if (!image_read_owners(folder, &owners, err))
		return false;

	struct hash_hex of_owners =
		hash_to_hex(hash_bytes(buffer_text(&owners.text), owners.text.length));

	json_set_text(digests, "digest", root_digest);
	if (owners.count)
		json_set_text(digests, "ownersDigest", of_owners.text);
	if (!config)
		return true;
	add_setting(&records, "root", root_digest);
	add_setting(&records, "owners", of_owners.text);
	add_config(&records, config);
	json_set_text(digests, "digest",
		      hash_to_hex(hash_bytes(records.data, records.length)).text);
	json_set_text(digests, "rootDigest", root_digest);
	return true;
}
