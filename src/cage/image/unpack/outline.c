#include "cage/image/unpack/outline.h"

#include <limits.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>

#include "base/units.h"
#include "cage/image/layout.h"

struct children {
	struct outline_entry **items;
	size_t count;
};

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct outline_entry *)a)->name,
		      ((const struct outline_entry *)b)->name);
}

static struct outline_entry *find_child(const struct outline_entry *folder, const char *name)
{
	const struct outline_entry wanted = { .name = (char *)name };
	struct outline_entry **found = tfind(&wanted, &folder->children, compare_names);

	return found ? *found : NULL;
}

static void collect_child(const void *node, VISIT visit, void *list)
{
	struct children *children = list;

	if (visit == postorder || visit == leaf)
		*(struct outline_entry **)ARRAY_PUSH(children->items, children->count) =
			*(struct outline_entry *const *)node;
}

/* In the order of their names' bytes. The caller frees the items. */
static struct children list_children(const struct outline_entry *folder)
{
	struct children children = { 0 };

	twalk_r(folder->children, collect_child, &children);
	return children;
}

static void free_entry(void *pointer)
{
	struct outline_entry *entry = pointer;

	tdestroy(entry->children, free_entry);
	free(entry->name);
	free(entry->link);
	free(entry);
}

void drop_outline(struct outline *outline)
{
	tdestroy(outline->root.children, free_entry);
}

struct outline_entry *outline_find(struct outline *outline, const struct names *parts, size_t depth)
{
	struct outline_entry *entry = &outline->root;

	for (size_t i = 0; entry && i < depth; i++)
		entry = find_child(entry, parts->items[i]);
	return entry;
}

static struct outline_entry *add_child(struct outline *outline, struct outline_entry *folder,
				       const char *name)
{
	struct outline_entry *entry = memory_new(1, sizeof(*entry));

	entry->name = string_copy(name);
	entry->mode = PLACE_MODE_KEPT;
	if (!tsearch(entry, &folder->children, compare_names))
		abort();
	outline->count++;
	outline->text_bytes += strlen(name);
	return entry;
}

static bool too_much_text(struct error *err)
{
	return error_set(err, ERR_TOO_LARGE, "the names, links and owners come to more than %s",
			 units_format_size(IMAGE_OWNERS_MAX_BYTES).text);
}

static bool check_size(const struct outline *outline, struct error *err)
{
	if (outline->count > IMAGE_MAX_ENTRIES)
		return error_set(err, ERR_TOO_LARGE, "more than %d entries", IMAGE_MAX_ENTRIES);
	return outline->text_bytes <= IMAGE_OWNERS_MAX_BYTES || too_much_text(err);
}

static struct outline_entry *touch(struct outline *outline, const struct names *parts, size_t depth)
{
	struct outline_entry *entry = &outline->root;

	for (size_t i = 0; i < depth; i++) {
		const char *name = parts->items[i];

		entry = find_child(entry, name) ?: add_child(outline, entry, name);
		entry->layer = outline->layer;
	}
	return entry;
}

bool outline_note_way(struct outline *outline, const struct place *place, struct error *err)
{
	if (place->name)
		(void)touch(outline, &place->parts, place->parts.count - 1);
	return check_size(outline, err);
}

bool outline_note(struct outline *outline, const struct place *place,
		  const struct outline_entry *like, struct error *err)
{
	struct outline_entry *entry = touch(outline, &place->parts, place->parts.count);
	char *link = like->link ? string_copy(like->link) : NULL;

	free(entry->link);
	entry->link = link;
	entry->uid = like->uid;
	entry->gid = like->gid;
	entry->mode = like->mode;
	outline->text_bytes += link ? strlen(link) : 0;
	return check_size(outline, err);
}

static void remove_child(struct outline_entry *folder, int dir, struct outline_entry *entry)
{
	file_remove_all(dir, entry->name);
	(void)tdelete(entry, &folder->children, compare_names);
	free_entry(entry);
}

static struct outline_entry *find_folder_above(struct outline *outline, const struct place *place)
{
	return place->name ? outline_find(outline, &place->parts, place->parts.count - 1) : NULL;
}

void outline_remove(struct outline *outline, const struct place *place)
{
	struct outline_entry *folder = find_folder_above(outline, place);
	struct outline_entry *entry = folder ? find_child(folder, place->name) : NULL;

	if (entry)
		remove_child(folder, place->folder, entry);
}

static void hide_contents(struct outline_entry *folder, int dir, unsigned layer);

static void hide_child(struct outline_entry *folder, int dir, struct outline_entry *entry,
		       unsigned layer)
{
	if (entry->layer < layer) {
		remove_child(folder, dir, entry);
	} else if (entry->children) {
		OWNED(fd)
		int inner = openat(dir, entry->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

		hide_contents(entry, inner, layer);
	}
}

static void hide_contents(struct outline_entry *folder, int dir, unsigned layer)
{
	/* Once is enough, and a million whiteouts must not each walk a million entries. */
	if (folder->emptied_in == layer)
		return;
	folder->emptied_in = layer;

	struct children children = list_children(folder);

	for (size_t i = 0; i < children.count; i++)
		hide_child(folder, dir, children.items[i], layer);
	free((void *)children.items);
}

void outline_hide(struct outline *outline, const struct place *place, const char *name)
{
	struct outline_entry *folder = find_folder_above(outline, place);
	struct outline_entry *entry = folder && name ? find_child(folder, name) : NULL;

	if (entry)
		hide_child(folder, place->folder, entry, outline->layer);
	else if (folder && !name)
		hide_contents(folder, place->folder, outline->layer);
}

static bool is_like_copy(const struct outline_entry *entry, const char *path)
{
	char target[PATH_MAX + 1] = "";
	struct stat status;

	if (entry->uid || entry->gid)
		return false;
	if (entry->link)
		return readlink(path, target, PATH_MAX) > 0 && string_is(target, entry->link);
	return lstat(path, &status) == 0 && (status.st_mode & 07777) == entry->mode;
}

static bool list_owners(const struct outline_entry *folder, struct buffer *path, struct buffer *out)
{
	struct children children = list_children(folder);
	size_t parent_length = path->length;
	bool fits = true;

	for (size_t i = 0; fits && i < children.count; i++) {
		const struct outline_entry *entry = children.items[i];

		buffer_printf(path, "/%s", entry->name);
		if (!is_like_copy(entry, path->data + 1)) {
			buffer_printf(out, "%o %u %u %s", entry->mode, entry->uid, entry->gid,
				      path->data);
			buffer_add_char(out, '\0');
			buffer_add_text(out, entry->link ?: "");
			buffer_add_char(out, '\0');
		}
		fits = out->length <= IMAGE_OWNERS_MAX_BYTES && list_owners(entry, path, out);
		buffer_truncate(path, parent_length);
	}
	free((void *)children.items);
	return fits;
}

bool outline_list_owners(const struct outline *outline, struct buffer *out, struct error *err)
{
	OWNED(buffer) struct buffer path = { 0 };

	return list_owners(&outline->root, &path, out) || too_much_text(err);
}
