#include "base/tree_cache.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>

#include "base/build.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/paths.h"

#define DAY_S 86400
#define KEEP_DAYS 14
#define TICK_US 20000
#define SLOW_TICK_US 2000000

/* The file is a head, a row for each entry, all paths, then all contents. Texts end with a NUL. */
struct head {
	struct hash state, digest;
	uint64_t count, size;
};

struct row {
	uint64_t path, content, length;
	uint32_t mode;
	uint16_t kind, special;
};

struct survey {
	const struct tree_limits *limits;
	struct sha256_ctx state;
	size_t entries;
	uint64_t bytes;
	int64_t settled_us; /* when the last change could no longer share its time with another */
};

static int64_t microseconds(struct timespec time)
{
	return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void note_entry(struct survey *survey, const char *path, const struct stat *status)
{
	const int64_t facts[] = { (int64_t)status->st_ino, status->st_mode, status->st_size,
				  microseconds(status->st_mtim), microseconds(status->st_ctim) };
	/* The kernel stamps files by its tick, and some file systems only by the second. */
	int64_t settled_us =
		microseconds(status->st_ctim) + (status->st_ctim.tv_nsec ? TICK_US : SLOW_TICK_US);

	sha256_update(&survey->state, strlen(path) + 1, (const uint8_t *)path);
	/* A folder's own times change with what is skipped, and its entries speak for it. */
	if (S_ISDIR(status->st_mode))
		return;
	sha256_update(&survey->state, sizeof(facts), (const uint8_t *)facts);
	survey->bytes += (uint64_t)status->st_size;
	if (settled_us > survey->settled_us)
		survey->settled_us = settled_us;
}

static bool survey_folder(struct survey *survey, int parent, const char *name, const char *path,
			  size_t depth)
{
	OWNED(fd) int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	OWNED(names) struct names names = { 0 };
	struct error ignored;

	if (depth > TREE_DEPTH_LIMIT || !file_list(folder, ".", &names, &ignored))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		OWNED(str) char *inner = path_join(path, names.items[i]);
		struct stat status;

		if (survey->limits->skip && survey->limits->skip(inner))
			continue;
		if (++survey->entries > survey->limits->entries ||
		    fstatat(folder, names.items[i], &status, AT_SYMLINK_NOFOLLOW) < 0)
			return false;
		note_entry(survey, inner, &status);
		if (S_ISDIR(status.st_mode) &&
		    !survey_folder(survey, folder, names.items[i], inner, depth + 1))
			return false;
	}
	return true;
}

/* Gives how much too early it began, or -1 if the folder is small or cannot be surveyed. */
static int64_t survey_all(struct survey *survey, const char *folder,
			  const struct tree_limits *limits)
{
	int64_t now_us = clock_utc_us();

	*survey = (struct survey){ .limits = limits };
	sha256_init(&survey->state);
	if (!survey_folder(survey, AT_FDCWD, folder, "", 0) ||
	    (survey->entries < TREE_CACHE_MIN_ENTRIES && survey->bytes < TREE_CACHE_MIN_BYTES))
		return -1;
	return survey->settled_us > now_us ? survey->settled_us - now_us : 0;
}

struct tree_stamp tree_stamp(const char *folder, const struct tree_limits *limits)
{
	struct survey survey;
	int64_t early_us = survey_all(&survey, folder, limits);

	/* A folder that was just written is waited for, so that its first run is like the rest. */
	if (early_us > 0 && early_us <= SLOW_TICK_US) {
		(void)usleep((useconds_t)early_us);
		early_us = survey_all(&survey, folder, limits);
	}
	if (early_us != 0)
		return (struct tree_stamp){ 0 };

	OWNED(str) char *absolute = path_resolve(folder);
	struct hash build = build_digest();

	sha256_update(&survey.state, sizeof(build.bytes), build.bytes);
	return (struct tree_stamp){ hash_bytes(absolute, strlen(absolute)),
				    hash_finish(&survey.state), true };
}

static char *path_of(const struct tree_stamp *stamp)
{
	OWNED(str) char *name = path_join("trees", hash_to_hex(stamp->place).text);

	return paths_cache(name);
}

static bool rows_fit(const struct head *head, const struct row *rows)
{
	if (head->count > (head->size - sizeof(*head)) / sizeof(*rows) ||
	    ((const char *)head)[head->size - 1] != '\0')
		return false;
	for (size_t i = 0; i < head->count; i++)
		if (rows[i].path >= head->size || rows[i].content >= head->size ||
		    rows[i].length >= head->size - rows[i].content || rows[i].kind > TREE_LINK)
			return false;
	return true;
}

/* Never unmapped, since trees borrow from it; so a process that loads it again reuses it. */
static const struct head *map(const struct tree_stamp *stamp)
{
	static const struct head *last;
	OWNED(str) char *path = path_of(stamp);
	OWNED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;
	struct head head;

	if (last && hash_equal(last->state, stamp->state))
		return last;
	if (fd < 0 || fstat(fd, &status) < 0 || read(fd, &head, sizeof(head)) != sizeof(head) ||
	    !hash_equal(head.state, stamp->state) || head.size != (uint64_t)status.st_size)
		return NULL;

	const struct head *mapped = mmap(NULL, head.size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (mapped == MAP_FAILED || !rows_fit(mapped, (const struct row *)(mapped + 1)))
		return NULL;
	cache_touch(path);
	return last = mapped;
}

bool tree_cache_load(const struct tree_stamp *stamp, struct tree *tree, struct hash *digest)
{
	const struct head *head = stamp->cacheable ? map(stamp) : NULL;

	if (!head)
		return false;

	const char *bytes = (const char *)head;
	const struct row *rows = (const struct row *)(head + 1);

	for (const struct row *row = rows; row < rows + head->count; row++) {
		struct tree_entry *entry = tree_add(tree, bytes + row->path, row->kind, row->mode);

		if (row->special)
			buffer_add(&entry->content, bytes + row->content, row->length);
		else if (row->kind != TREE_DIRECTORY)
			entry->content = buffer_borrow(bytes + row->content, row->length);
	}
	*digest = head->digest;
	return true;
}

void tree_cache_store(const struct tree_stamp *stamp, const struct tree *tree, struct hash digest,
		      bool (*is_special)(const struct tree_entry *entry))
{
	OWNED(str) char *path = path_of(stamp), *folder = path_folder(path);
	OWNED(memory) struct row *rows = memory_new(tree->count, sizeof(*rows));
	OWNED(buffer) struct buffer file = { 0 };
	struct head head = { stamp->state, digest, tree->count, 0 };
	struct error ignored;

	if (!stamp->cacheable || !file_make_folders(AT_FDCWD, folder, 0700, &ignored))
		return;
	buffer_add(&file, &head, sizeof(head));
	buffer_add(&file, rows, tree->count * sizeof(*rows));
	for (size_t i = 0; i < tree->count; i++) {
		const struct tree_entry *entry = &tree->entries[i];

		rows[i] = (struct row){ file.length,	       0,
					entry->content.length, entry->mode,
					(uint16_t)entry->kind, is_special(entry) };
		buffer_add(&file, entry->path, strlen(entry->path) + 1);
	}
	for (size_t i = 0; i < tree->count; i++) {
		rows[i].content = file.length;
		buffer_add(&file, buffer_text(&tree->entries[i].content), rows[i].length + 1);
	}
	head.size = file.length;
	memcpy(file.data, &head, sizeof(head));
	memcpy(file.data + sizeof(head), rows, tree->count * sizeof(*rows));
	cache_prune(folder);
	if (!file_replace(AT_FDCWD, path, 0600, file.data, file.length, &ignored))
		return;

	/* A file that a power cut had left with holes would still match its stamp. */
	OWNED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fdatasync(fd) < 0)
		(void)unlink(path);
}

static int64_t days_unused(const char *path)
{
	struct stat status;

	return lstat(path, &status) < 0 ? 0 : (time(NULL) - status.st_mtime) / DAY_S;
}

void cache_touch(const char *path)
{
	if (days_unused(path) > 0)
		(void)utimensat(AT_FDCWD, path, NULL, 0);
}

void cache_prune(const char *folder)
{
	OWNED(names) struct names names = { 0 };
	struct error ignored;

	if (!file_list(AT_FDCWD, folder, &names, &ignored))
		return;
	for (size_t i = 0; i < names.count; i++) {
		OWNED(str) char *path = path_join(folder, names.items[i]);
		OWNED(str) char *aside = string_format("%s.old", path);

		/* Renamed first, so that a folder is never found half removed. */
		if (days_unused(path) > KEEP_DAYS && rename(path, aside) == 0)
			file_remove_all(AT_FDCWD, aside);
	}
}
