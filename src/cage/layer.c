#include "cage/layer.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "base/tree_cache.h"
#include "cage/trees.h"

#define LAYOUT "files and their folders" /* change it when a layer's content changes */

static bool give_away(int folder, const char *path)
{
	OWNED(names) struct names names = { 0 };
	struct error ignored;
	struct stat status;

	if (fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (S_ISDIR(status.st_mode) && !file_list(folder, path, &names, &ignored)))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		OWNED(str) char *inner = path_join(path, names.items[i]);

		if (!give_away(folder, inner))
			return false;
	}
	return fchownat(folder, path, JAIL_ID_FOR_ROOT, JAIL_ID_FOR_ROOT, AT_SYMLINK_NOFOLLOW) == 0;
}

/* An overlay can change only the files that the jail's user owns. */
static bool fill(const char *draft, const struct tree *files)
{
	OWNED(tree) struct tree shared = { 0 };
	OWNED(fd) int folder = open(draft, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct error ignored;

	for (size_t i = 0; i < files->count; i++)
		if (tree_needs(files, i, true))
			tree_add_tree(&shared, "", &(struct tree){ &files->entries[i], 1 }, "");
	/* The mode sheds a set-group-id bit, which every folder would inherit from the cache's. */
	return folder >= 0 && fchmod(folder, 0700) == 0 &&
	       tree_write(NULL, folder, &shared, &ignored) &&
	       (!wire_is_host_root() || give_away(folder, ".")) && syncfs(folder) == 0;
}

static void make(const char *path, const struct tree *files)
{
	OWNED(str) char *parent = path_folder(path);
	OWNED(str) char *draft = string_format("%s.XXXXXX", path);
	struct error ignored;

	if (!file_make_folders(AT_FDCWD, parent, 0700, &ignored) || !mkdtemp(draft))
		return;
	cache_prune(parent);
	/* If another broker got there first, the rename fails, and theirs is as good. */
	if (!fill(draft, files) || rename(draft, path) < 0)
		file_remove_all(AT_FDCWD, draft);
}

char *layer_find(const struct tree *files, struct hash origin)
{
	struct sha256_ctx key;
	bool any = false;

	sha256_init(&key);
	sha256_update(&key, sizeof(origin.bytes), origin.bytes);
	sha256_update(&key, sizeof(LAYOUT), (const uint8_t *)LAYOUT);
	for (size_t i = 0; i < files->count; i++) {
		const struct tree_entry *entry = &files->entries[i];

		if (!buffer_is_borrowed(&entry->content))
			continue;
		sha256_update(&key, strlen(entry->path) + 1, (const uint8_t *)entry->path);
		any = true;
	}
	if (!any)
		return NULL;

	OWNED(str) char *name = path_join("layers", hash_to_hex(hash_finish(&key)).text);
	OWNED(str) char *path = paths_cache(name);

	if (!file_exists(AT_FDCWD, path))
		make(path, files);
	cache_touch(path);
	return file_is_folder(AT_FDCWD, path) ? path_resolve(path) : NULL;
}

void layer_make_room(struct jail_limits *limits, const struct tree *files, bool has_layer)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), bytes = 0, shared = 0, own = 0;

	for (size_t i = 0; i < files->count; i++) {
		const struct buffer *content = &files->entries[i].content;
		/* An empty file takes an inode, and those go by the size too. */
		uint64_t pages = (content->length + page - 1) / page ?: 1;

		bytes += content->length;
		if (has_layer && tree_needs(files, i, true) && !tree_needs(files, i, false))
			shared += pages * page;
		else
			own += pages * page;
	}
	if (files->count < TREE_CACHE_MIN_ENTRIES && bytes < TREE_CACHE_MIN_BYTES)
		return;
	limits->workspace_bytes += own;
	limits->layer_bytes = shared;
}
