#include "cage/package_copy.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/tree_cache.h"
#include "base/units.h"
#include "cage/codes.h"

#define NAME_PREFIX "sha256:"
#define HEX_DIGITS 64

static const struct tree_limits limits = { PACKAGE_COPY_ENTRY_LIMIT, PACKAGE_COPY_SIZE_LIMIT };

bool package_copy_is_name(const char *name)
{
	return string_starts(name, NAME_PREFIX) &&
	       strlen(name) == strlen(NAME_PREFIX) + HEX_DIGITS &&
	       strspn(name + strlen(NAME_PREFIX), "0123456789abcdef") == HEX_DIGITS;
}

static char *folder_of(const char *name)
{
	OWNED(str) char *inner = path_join("packages", name + strlen(NAME_PREFIX));
	OWNED(str) char *folder = paths_cache(inner);

	return path_resolve(folder);
}

static bool name_files(const char *folder, char **name, struct error *err)
{
	OWNED(tree) struct tree tree = { 0 };

	if (!tree_load(&tree, folder, &limits, err))
		return false;
	*name = string_format(NAME_PREFIX "%s", hash_to_hex(tree_digest(&tree)).text);
	return true;
}

/* The files' stamp is noted beside the folder whenever they have been hashed and found right. */
static bool is_whole(const char *folder, const char *name)
{
	OWNED(str) char *note = string_format("%s.whole", folder);
	OWNED(str) char *found = NULL;
	OWNED(buffer) struct buffer noted = { 0 };
	const struct tree_stamp stamp = tree_stamp(folder, &limits);
	struct error ignored;

	if (stamp.cacheable && file_read(AT_FDCWD, note, sizeof(stamp.state), &noted, &ignored) &&
	    noted.length == sizeof(stamp.state) && !memcmp(noted.data, &stamp.state, noted.length))
		return true;
	if (!name_files(folder, &found, &ignored) || !string_is(found, name))
		return false;
	if (stamp.cacheable)
		(void)!file_replace(AT_FDCWD, note, 0644, &stamp.state, sizeof(stamp.state),
				    &ignored);
	return true;
}

bool package_copy_draft(char **draft, struct error *err)
{
	OWNED(str) char *cache = paths_cache("packages");
	OWNED(str) char *folder = path_join(cache, "draft-XXXXXX");

	if (!file_make_folders(AT_FDCWD, cache, 0755, err))
		return false;
	if (!mkdtemp(folder) || chmod(folder, 0755) < 0)
		return error_set(err, ERR_IO, "cannot make a folder in %s: %m", cache);
	*draft = path_resolve(folder);
	return true;
}

bool package_copy_keep(const char *draft, char **name, struct error *err)
{
	if (!name_files(draft, name, err))
		return false;

	OWNED(str) char *folder = folder_of(*name);

	/* A whole one stays where it is, since runs may be using it. */
	if (file_exists(AT_FDCWD, folder) && !is_whole(folder, *name))
		file_remove_all(AT_FDCWD, folder);
	if (rename(draft, folder) < 0 && errno != ENOTEMPTY && errno != EEXIST)
		return error_set(err, ERR_IO, "cannot make %s: %m", folder);
	file_remove_all(AT_FDCWD, draft);
	return true;
}

bool package_copy_find(const char *name, char **folder, struct error *err)
{
	if (!package_copy_is_name(name))
		return error_set(err, ERR_BAD_VALUE,
				 "'%.80s' is not " NAME_PREFIX " and %d hex digits", name,
				 HEX_DIGITS);

	/* An experiment plans thousands of runs in one process. Each is then made in its own. */
	static char last_found[sizeof(NAME_PREFIX) + HEX_DIGITS];
	OWNED(str) char *path = folder_of(name);

	if (!string_is(name, last_found) && !is_whole(path, name))
		return error_set(err, ERR_PACKAGES_MISSING,
				 "the copy of its packages, %s, %s; to make it again, repeat the "
				 "'agent-cage world import' that made the world, with the same "
				 "versions installed",
				 path, file_exists(AT_FDCWD, path) ? "has changed" : "is missing");
	memcpy(last_found, name, sizeof(last_found));
	*folder = MOVE(path, NULL);
	return true;
}
