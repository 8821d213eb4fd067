#include "evidence/log/listing.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"
#include "evidence/layout.h"
#include "evidence/log/lines.h"
#include "evidence/log/stored_name.h"

enum { HEX_DIGITS = DIGEST_HEX_SIZE - 1, PATH_COLUMN = HEX_DIGITS + 2 };

void listing_add(struct listing *listing, const char *path, struct hash hash)
{
	*ARRAY_PUSH(listing->files, listing->count) = (struct listed){ string_copy(path), hash };
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct listed *)a)->path, ((const struct listed *)b)->path);
}

void listing_sort(struct listing *listing)
{
	if (listing->count)
		qsort(listing->files, listing->count, sizeof(*listing->files), compare_paths);
}

const struct listed *listing_find(const struct listing *listing, const char *path)
{
	const struct listed wanted = { .path = (char *)path };

	if (!listing->count)
		return NULL;
	return bsearch(&wanted, listing->files, listing->count, sizeof(wanted), compare_paths);
}

void listing_remove(struct listing *listing, const char *path)
{
	const struct listed *found = listing_find(listing, path);

	if (!found)
		return;

	size_t index = (size_t)(found - listing->files);

	free(found->path);
	listing->count--;
	memmove(&listing->files[index], found + 1, (listing->count - index) * sizeof(*found));
}

void listing_add_text(const struct listing *listing, struct buffer *out)
{
	for (size_t i = 0; i < listing->count; i++)
		buffer_printf(out, "%s  %s\n", hash_to_hex(listing->files[i].hash).text,
			      listing->files[i].path);
}

struct hash listing_hash(const struct listing *listing)
{
	OWNED(buffer) struct buffer text = { 0 };

	listing_add_text(listing, &text);
	return hash_bytes(buffer_text(&text), text.length);
}

static bool is_listable(const char *path, size_t length)
{
	return length < STORED_PATH_MAX && text_is_clean(path, length) &&
	       !strpbrk(path, "\n\r\\") && tree_path_is_valid(path);
}

static bool parse_line(struct listing *listing, const char *line, size_t length)
{
	struct hash hash;

	if (length <= PATH_COLUMN || memcmp(line + HEX_DIGITS, "  ", 2) != 0 ||
	    !text_parse_hex(line, HEX_DIGITS, hash.bytes, sizeof(hash.bytes)))
		return false;

	OWNED(str) char *path = string_copy_bytes(line + PATH_COLUMN, length - PATH_COLUMN);

	if (!is_listable(path, length - PATH_COLUMN))
		return false;
	listing_add(listing, path, hash);
	return true;
}

uint64_t listing_parse(struct listing *listing, const struct buffer *text)
{
	uint64_t number = 1;

	for (size_t at = 0; at < text->length; number++) {
		const char *line = text->data + at;
		const char *newline = memchr(line, '\n', text->length - at);

		if (!newline || !parse_line(listing, line, (size_t)(newline - line)))
			return number;
		at += (size_t)(newline - line) + 1;
	}
	listing_sort(listing);
	return 0;
}

bool listing_hash_stream(int from, int to, uint64_t *size, struct hash *hash)
{
	uint8_t block[64 << 10];
	struct sha256_ctx context;
	uint64_t left = *size;

	sha256_init(&context);
	while (left > 0) {
		size_t wanted = left < sizeof(block) ? (size_t)left : sizeof(block);
		ssize_t count = TEMP_FAILURE_RETRY(read(from, block, wanted));

		if (count == 0)
			break;
		if (count < 0 || (to >= 0 && !file_write_all(to, block, (size_t)count)))
			return false;
		sha256_update(&context, (size_t)count, block);
		left -= (uint64_t)count;
	}
	*size -= left;
	*hash = hash_finish(&context);
	return true;
}

struct scan {
	struct listing *listing;
	size_t known; /* how many of its first files were there before */
	const char *name;
	struct problems *problems;
};

static void scan_folder(struct scan *scan, int folder, const char *path, size_t depth);

static void complain(struct scan *scan, const char *path, const char *message)
{
	OWNED(str) char *file = path_join(scan->name, path);

	problems_add(scan->problems, file, 0, "%s", message);
}

static void scan_file(struct scan *scan, int folder, const char *path)
{
	const struct listing known = { scan->listing->files, scan->known };
	uint64_t size = UINT64_MAX;
	struct hash hash;

	if (listing_find(&known, path))
		return;

	OWNED(fd) int fd = lines_open_plain(folder, path_name(path));

	if (fd >= 0 && listing_hash_stream(fd, -1, &size, &hash))
		listing_add(scan->listing, path, hash);
	else
		complain(scan, path, strerror(errno));
}

static void scan_entry(struct scan *scan, int folder, const char *path, size_t depth)
{
	struct stat status;

	if (!is_listable(path, strlen(path)) || depth > STORED_DEPTH_MAX) {
		complain(scan, path, "was added: no run holds such a name");
	} else if (fstatat(folder, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0) {
		complain(scan, path, strerror(errno));
	} else if (S_ISREG(status.st_mode)) {
		scan_file(scan, folder, path);
	} else if (S_ISDIR(status.st_mode)) {
		OWNED(fd)
		int inner = openat(folder, path_name(path),
				   O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

		if (inner < 0)
			complain(scan, path, strerror(errno));
		else
			scan_folder(scan, inner, path, depth + 1);
	} else {
		complain(scan, path, "is a link or a special file, which no run holds");
	}
}

static void scan_folder(struct scan *scan, int folder, const char *path, size_t depth)
{
	OWNED(names) struct names names = { 0 };
	struct error err;

	if (!file_list(folder, ".", &names, &err))
		complain(scan, path, err.message);
	for (size_t i = 0; i < names.count; i++) {
		OWNED(str) char *inner = path_join(path, names.items[i]);

		scan_entry(scan, folder, inner, depth);
	}
}

void listing_scan(struct listing *listing, int dir, const char *name, struct problems *problems)
{
	struct scan scan = { listing, listing->count, name, problems };

	listing_sort(listing);
	scan_folder(&scan, dir, "", 0);
	listing_sort(listing);
}

void listing_free(struct listing *listing)
{
	for (size_t i = 0; i < listing->count; i++)
		free(listing->files[i].path);
	free(listing->files);
	*listing = (struct listing){ 0 };
}
