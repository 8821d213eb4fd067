#include "cage/gvisor/system.h"

#include <string.h>

#include "base/file.h"
#include "cage/gvisor/entries.h"
#include "cage/image/owners.h"

/* As in Docker, these say where the machine is, and are not the image's to choose. */
static const char *const rows_over_image[] = { "/etc/hosts", "/etc/resolv.conf" };

static const struct addition {
	const char *path;
	struct guest_entry entry;
	const char *text;
	bool only_without_image;
} additions[] = {
	{ "/etc/hostname", { ENTRY_FILE, 0, 0644 }, JAIL_HOSTNAME "\n" },
	{ "/root", { ENTRY_FOLDER, ENTRY_IF_NEW, 0700 }, "" },
	{ "/run", { ENTRY_FOLDER, ENTRY_IF_NEW, 0755 }, "" },
	{ "/etc/passwd",
	  { ENTRY_FILE, ENTRY_APPENDS, 0644 },
	  "root:x:0:0:root:/root:/bin/sh\n",
	  true },
	{ "/etc/group", { ENTRY_FILE, ENTRY_APPENDS, 0644 }, "root:x:0:\n", true },
};

static void add_text(struct buffer *entries, struct guest_entry entry, const char *path,
		     const char *text)
{
	const struct buffer content = buffer_borrow(text, strlen(text));

	entries_add(entries, entry, path, &content);
}

static void add_owner(struct buffer *entries, const struct image_owner *owner, bool with_link)
{
	bool is_link = with_link && owner->link;
	const struct guest_entry entry = { is_link ? ENTRY_LINK : ENTRY_OWNER, ENTRY_OWNED,
					   owner->mode, owner->uid, owner->gid };

	add_text(entries, entry, owner->path, is_link ? owner->link : "");
}

/* Links in the workspace stay as the record has them. */
static bool add_owners(const struct jail_spec *spec, struct buffer *entries,
		       struct buffer *for_workspace, struct error *err)
{
	OWNED(image_owners) struct image_owners owners = { 0 };

	if (!image_read_owners(spec->image, &owners, err))
		return false;
	for (size_t i = 0; i < owners.count; i++) {
		bool in_workspace = path_is_within(owners.items[i].path, jail_spec_workdir(spec));

		add_owner(in_workspace ? for_workspace : entries, &owners.items[i], !in_workspace);
	}
	return true;
}

/* What the broker writes under /cage/etc and /cage/usr is copied, so that root can change it. */
static void add_settings(const struct jail_spec *spec, struct buffer *entries)
{
	const struct guest_entry file = { ENTRY_FILE, 0, 0644 };

	for (size_t i = 0; i < layout_row_count; i++)
		for (size_t j = 0; spec->image && j < COUNT_OF(rows_over_image); j++)
			if (string_is(layout_rows[i].path, rows_over_image[j]))
				add_text(entries, file, layout_rows[i].path, layout_rows[i].source);
	for (size_t i = 0; spec->cage_files && i < spec->cage_files->count; i++) {
		const struct tree_entry *entry = &spec->cage_files->entries[i];
		OWNED(str) char *path = string_format("/%s", entry->path);

		if (entry->kind == TREE_FILE &&
		    (string_starts(path, "/etc/") || string_starts(path, "/usr/")))
			entries_add(entries, file, path, &entry->content);
	}
}

bool system_plan(const struct jail_spec *spec, struct buffer *entries, struct buffer *for_workspace,
		 struct error *err)
{
	if (!add_owners(spec, entries, for_workspace, err))
		return false;
	for (size_t i = 0; i < COUNT_OF(additions); i++)
		if (!spec->image || !additions[i].only_without_image)
			add_text(entries, additions[i].entry, additions[i].path, additions[i].text);
	add_settings(spec, entries);
	return true;
}
