#include "cage/gvisor/entries.h"

#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/json.h"
#include "cage/codes.h"

#define ALL_MODE_BITS 07777

static const enum guest_entry_kind entry_kinds[] = {
	[TREE_FILE] = ENTRY_FILE,
	[TREE_DIRECTORY] = ENTRY_FOLDER,
	[TREE_LINK] = ENTRY_LINK,
	[TREE_OTHER] = ENTRY_OTHER,
};

void entries_add(struct buffer *entries, struct guest_entry entry, const char *path,
		 const struct buffer *content)
{
	entry.path_size = (uint32_t)strlen(path) + 1;
	entry.content_size = content ? content->length : 0;
	buffer_add(entries, &entry, sizeof(entry));
	buffer_add(entries, path, entry.path_size);
	if (entry.content_size > 0)
		buffer_add(entries, content->data, content->length);
}

void entries_add_file(struct buffer *entries, const struct tree_entry *file, const char *path,
		      struct guest_entry owner)
{
	owner.kind = entry_kinds[file->kind];
	owner.mode = file->mode & ALL_MODE_BITS;
	if (file->kind != TREE_OTHER)
		entries_add(entries, owner, path,
			    file->kind == TREE_DIRECTORY ? NULL : &file->content);
}

void entries_add_tree(struct buffer *entries, const char *top, const struct tree *files)
{
	entries_add(entries, (struct guest_entry){ .kind = ENTRY_FOLDER, .mode = 0755 }, top, NULL);
	for (size_t i = 0; i < files->count; i++) {
		OWNED(str) char *path = path_join(top, files->entries[i].path);

		entries_add_file(entries, &files->entries[i], path, (struct guest_entry){ 0 });
	}
}

int entries_to_file(const struct buffer *entries)
{
	const int seals = F_SEAL_SEAL | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_WRITE;
	OWNED(fd) int file = memfd_create("entries", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (file < 0 || !file_write_all(file, entries->data, entries->length) ||
	    lseek(file, 0, SEEK_SET) < 0 || fcntl(file, F_ADD_SEALS, seals) < 0)
		return -1;
	return MOVE(file, -1);
}

struct reader {
	const char *next;
	size_t left;
	struct guest_entry entry;
	enum tree_kind kind;
	const char *path, *content;
};

static const char *take(struct reader *reader, uint64_t size)
{
	const char *start = reader->next;

	if (size > reader->left)
		return NULL;
	reader->next += size;
	reader->left -= size;
	return start;
}

/* False if what comes next is no whole entry. The end of a list reads as TREE_OTHER. */
static bool read_entry(struct reader *reader)
{
	struct guest_entry *entry = &reader->entry;
	const char *head = take(reader, sizeof(*entry));

	if (!head)
		return false;
	memcpy(entry, head, sizeof(*entry));
	reader->path = take(reader, entry->path_size);
	reader->content = take(reader, entry->content_size);
	reader->kind = TREE_FILE;
	while (reader->kind < TREE_OTHER && entry_kinds[reader->kind] != entry->kind)
		reader->kind++;
	return reader->path && reader->content && entry->path_size <= PATH_MAX &&
	       strnlen(reader->path, entry->path_size) + 1 == entry->path_size;
}

static bool is_well_formed(const struct tree *sorted)
{
	for (size_t i = 0; i < sorted->count; i++) {
		const char *path = sorted->entries[i].path;
		OWNED(str) char *above = path_folder(path);
		const struct tree_entry *parent = tree_find(sorted, above);

		if ((i > 0 && string_is(path, sorted->entries[i - 1].path)) ||
		    (strchr(path, '/') && (!parent || parent->kind != TREE_DIRECTORY)))
			return false;
	}
	return true;
}

bool entries_read_tree(const char *bytes, size_t size, const char *name, struct tree *files,
		       struct error *err)
{
	struct reader reader = { bytes, size };
	bool sound = size > 0;

	for (bool is_top = true; sound && reader.left > 0; is_top = false) {
		sound = read_entry(&reader) && tree_path_is_valid(is_top ? name : reader.path);
		if (!sound || (is_top && reader.kind == TREE_DIRECTORY))
			continue;
		if (files->count == ENTRIES_MAX_COUNT)
			return error_set(err, ERR_FILE_ERROR, "%.200s holds more than %d entries",
					 name, ENTRIES_MAX_COUNT);

		struct tree_entry *file = tree_add(files, is_top ? name : reader.path, reader.kind,
						   reader.entry.mode & ALL_MODE_BITS);

		if (reader.kind == TREE_FILE || reader.kind == TREE_LINK)
			buffer_add(&file->content, reader.content, reader.entry.content_size);
	}
	tree_sort(files);
	if (!sound || !is_well_formed(files))
		return error_set(err, ERR_FILE_ERROR, "the guest's copy of %.200s is malformed",
				 name);
	return true;
}

static json_t *describe_change(const struct reader *reader)
{
	const struct guest_entry *entry = &reader->entry;
	const char *was_there = entry->flags & ENTRY_GONE ? "deleted" : "changed";
	json_t *change = json_object();

	json_set_bytes(change, "path", reader->path, entry->path_size - 1);
	json_set_text(change, "change", entry->flags & ENTRY_EXISTED ? was_there : "created");
	json_set_text(change, "kind", tree_kind_name(reader->kind));
	json_put(change, "mode", json_sprintf("%04o", entry->mode & ALL_MODE_BITS));
	json_set_integer(change, "uid", entry->uid);
	json_set_integer(change, "gid", entry->gid);
	json_set_integer(change, "size", (int64_t)(entry->size & INT64_MAX));
	return change;
}

static int compare_paths(const void *one, const void *other)
{
	return strcmp(((const struct reader *)one)->path, ((const struct reader *)other)->path);
}

static json_t *describe_changes(struct reader *found, size_t count, bool is_complete)
{
	json_t *changes = json_array();

	qsort(found, count, sizeof(*found), compare_paths);
	for (size_t i = 0; i < count; i++)
		json_push(changes, describe_change(&found[i]));
	return json_pack("{s:b, s:o}", "complete", is_complete, "changes", changes);
}

json_t *entries_read_changes(const char *bytes, size_t size)
{
	OWNED(memory) struct reader *found = memory_new(GUEST_MAX_CHANGES, sizeof(*found));
	struct reader reader = { bytes, size };

	for (size_t count = 0; read_entry(&reader); found[count++] = reader) {
		if (reader.entry.kind == ENTRY_END)
			return describe_changes(found, count, !(reader.entry.flags & ENTRY_CUT));
		if (count == GUEST_MAX_CHANGES || reader.path[0] != '/' ||
		    (reader.path[1] && !tree_path_is_valid(reader.path + 1)))
			break;
	}
	return NULL;
}
