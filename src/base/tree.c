#include "base/tree.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"

struct tree_entry *tree_add(struct tree *tree, const char *path, enum tree_kind kind, mode_t mode)
{
	struct tree_entry *entry = ARRAY_PUSH(tree->entries, tree->count);

	*entry = (struct tree_entry){ .path = string_copy(path), .kind = kind, .mode = mode };
	return entry;
}

void tree_add_file(struct tree *tree, const char *path, mode_t mode, const void *bytes,
		   size_t length)
{
	buffer_add(&tree_add(tree, path, TREE_FILE, mode)->content, bytes, length);
}

/* Sorted paths keep each folder's files together, so a folder is new unless `previous` is in it. */
void tree_add_folders(struct tree *tree, const char *path, const char *previous)
{
	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		size_t length = (size_t)(slash - path);

		if (strncmp(path, previous, length + 1) == 0)
			continue;

		OWNED(str) char *folder = string_copy_bytes(path, length);

		(void)tree_add(tree, folder, TREE_DIRECTORY, 0755);
	}
}

void tree_add_tree(struct tree *tree, const char *to_folder, const struct tree *from,
		   const char *from_folder)
{
	size_t skip = from_folder[0] ? strlen(from_folder) + 1 : 0;

	for (size_t i = 0; i < from->count; i++) {
		const struct tree_entry *source = &from->entries[i];

		if (skip &&
		    (!string_starts(source->path, from_folder) || source->path[skip - 1] != '/'))
			continue;

		OWNED(str) char *path = path_join(to_folder, source->path + skip);
		struct tree_entry *copy = tree_add(tree, path, source->kind, source->mode);

		copy->content = buffer_clone(&source->content);
		copy->omitted = source->omitted;
		copy->omitted_size = source->omitted_size;
	}
}

static int compare_entries(const void *a, const void *b)
{
	return strcmp(((const struct tree_entry *)a)->path, ((const struct tree_entry *)b)->path);
}

void tree_sort(struct tree *tree)
{
	size_t sorted = 1;

	while (sorted < tree->count &&
	       compare_entries(&tree->entries[sorted - 1], &tree->entries[sorted]) <= 0)
		sorted++;
	if (sorted < tree->count)
		qsort(tree->entries, tree->count, sizeof(*tree->entries), compare_entries);
}

struct tree_entry *tree_find(const struct tree *tree, const char *path)
{
	const struct tree_entry wanted = { .path = (char *)path };

	if (!tree->count)
		return NULL;
	return bsearch(&wanted, tree->entries, tree->count, sizeof(wanted), compare_entries);
}

struct hash tree_digest(const struct tree *tree)
{
	struct sha256_ctx context;

	sha256_init(&context);
	for (size_t i = 0; i < tree->count; i++) {
		const struct tree_entry *entry = &tree->entries[i];

		if (entry->kind != TREE_FILE && entry->kind != TREE_LINK)
			continue;

		uint8_t kind = entry->kind == TREE_LINK ? 'l' : entry->mode & S_IXUSR ? 'x' : 'f';
		struct hash content = hash_bytes(entry->content.data, entry->content.length);

		sha256_update(&context, 1, &kind);
		sha256_update(&context, strlen(entry->path) + 1, (const uint8_t *)entry->path);
		sha256_update(&context, sizeof(content.bytes), content.bytes);
	}
	return hash_finish(&context);
}

struct loader {
	struct tree *tree;
	const struct tree_limits *limits;
	size_t bytes;
};

static bool load_folder(struct loader *loader, int folder, const char *path, size_t depth,
			struct error *err);

static bool load_link(struct loader *loader, int folder, const char *path, struct error *err)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(folder, path_name(path), target, sizeof(target));

	if (length < 0)
		return error_set(err, ERR_UNREADABLE, "%s: %m", path);
	buffer_add(&tree_add(loader->tree, path, TREE_LINK, 0777)->content, target, (size_t)length);
	return true;
}

static bool load_entry(struct loader *loader, int folder, const char *path, size_t depth,
		       struct error *err)
{
	struct stat status;

	if (loader->tree->count >= loader->limits->entries)
		return error_set(err, ERR_TOO_LARGE, "more than the limit of %zu files and folders",
				 loader->limits->entries);
	if (fstatat(folder, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
		return error_set(err, ERR_UNREADABLE, "%s: %m", path);
	if (S_ISLNK(status.st_mode))
		return load_link(loader, folder, path, err);
	if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
		return error_set(err, ERR_BAD_VALUE, "%s is a device, pipe or socket; remove it",
				 path);

	OWNED(fd)
	int fd = openat(folder, path_name(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	mode_t mode = S_ISDIR(status.st_mode) || status.st_mode & S_IXUSR ? 0755 : 0644;

	if (fd < 0)
		return error_set(err, ERR_UNREADABLE, "%s: %m", path);
	if (loader->limits->keeps_modes)
		mode = status.st_mode & 0777;
	if (S_ISDIR(status.st_mode)) {
		(void)tree_add(loader->tree, path, TREE_DIRECTORY, mode);
		return load_folder(loader, fd, path, depth + 1, err);
	}
	loader->bytes += (size_t)status.st_size;
	if (loader->bytes > loader->limits->bytes)
		return error_set(err, ERR_TOO_LARGE, "%s takes it past the limit of %s", path,
				 units_format_size((int64_t)loader->limits->bytes).text);

	return file_read_fd(fd, path, loader->limits->bytes,
			    &tree_add(loader->tree, path, TREE_FILE, mode)->content, err);
}

static bool load_folder(struct loader *loader, int folder, const char *path, size_t depth,
			struct error *err)
{
	OWNED(names) struct names names = { 0 };

	if (depth > TREE_DEPTH_LIMIT)
		return error_set(err, ERR_TOO_LARGE, "folders are nested more than %d deep",
				 TREE_DEPTH_LIMIT);
	if (!file_list(folder, ".", &names, err))
		return error_wrap(err, "%s", path);
	for (size_t i = 0; i < names.count; i++) {
		OWNED(str) char *inner = path_join(path, names.items[i]);

		if (loader->limits->skip && loader->limits->skip(inner))
			continue;
		if (!load_entry(loader, folder, inner, depth, err))
			return false;
	}
	return true;
}

bool tree_load(struct tree *tree, const char *folder, const struct tree_limits *limits,
	       struct error *err)
{
	struct loader loader = { .tree = tree, .limits = limits };
	OWNED(fd) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_UNREADABLE, "%s: %m",
				 folder);
	if (!load_folder(&loader, fd, "", 0, err))
		return error_wrap(err, "%s", folder);
	tree_sort(tree);
	return true;
}

bool tree_path_is_valid(const char *path)
{
	for (;;) {
		size_t length = strcspn(path, "/");

		if (length <= 2 && strspn(path, ".") == length)
			return false;
		if (!path[length])
			return true;
		path += length + 1;
	}
}

const char *tree_kind_name(enum tree_kind kind)
{
	static const char *const names[] = { "file", "directory", "link", "other" };

	return names[kind];
}

void tree_free(struct tree *tree)
{
	for (size_t i = 0; i < tree->count; i++) {
		free(tree->entries[i].path);
		buffer_free(&tree->entries[i].content);
	}
	free(tree->entries);
	*tree = (struct tree){ 0 };
}
