#include "broker/episode/snapshot.h"

#include <string.h>

/* With the longest paths, all escaped, this many still fit in one line of the log. */
#define CHANGES_PER_EVENT 128

struct snapshot {
	struct episode *episode;
	json_t *changes;
	struct error *err;
	bool failed;
};

static void flush(struct snapshot *snapshot)
{
	if (json_array_size(snapshot->changes) == 0)
		return;
	episode_note(snapshot->episode, EVENT_WORKSPACE,
		     json_pack("{s:o}", "changes", snapshot->changes));
	snapshot->changes = json_array();
}

static void store(struct snapshot *snapshot, const struct tree_entry *file, json_t *change)
{
	struct stored_file stored;

	json_set_integer(change, "size",
			 (int64_t)(file->omitted ? file->omitted_size : file->content.length));
	if (file->omitted)
		return;
	if (!run_store(snapshot->episode->runtime.run, "workspace", file->path,
		       buffer_text(&file->content), file->content.length, &stored, snapshot->err)) {
		json_set_text(change, "omitted", snapshot->err->message);
		snapshot->failed = true;
		return;
	}
	json_set_text(change, "sha256", stored.sha256);
	json_set_text(change, "stored", stored.path);
}

static void add_change(struct snapshot *snapshot, const struct tree_entry *entry, const char *what)
{
	OWNED(str) char *mode = string_format("%04o", (unsigned)entry->mode);
	json_t *change = json_object();

	json_set_bytes(change, "path", entry->path, strlen(entry->path));
	json_set_text(change, "change", what);
	json_set_text(change, "kind", tree_kind_name(entry->kind));
	if (!string_is(what, "deleted")) {
		json_set_text(change, "mode", mode);
		json_set_text(change, "omitted", entry->omitted);
		if (entry->kind == TREE_LINK)
			json_set_bytes(change, "target", entry->content.data,
				       entry->content.length);
		if (entry->kind == TREE_FILE)
			store(snapshot, entry, change);
	}
	json_push(snapshot->changes, change);
	if (json_array_size(snapshot->changes) == CHANGES_PER_EVENT)
		flush(snapshot);
}

bool snapshot_is_unchanged(const struct tree_entry *before, const struct tree_entry *after)
{
	return before->kind == after->kind && before->mode == after->mode && !after->omitted &&
	       before->content.length == after->content.length &&
	       (before->content.data == after->content.data ||
		memcmp(buffer_text(&before->content), buffer_text(&after->content),
		       after->content.length) == 0);
}

/* A tree need not list the folders above its files. `next` is where `folder` would stand in it. */
static bool is_implied(const struct tree *before, size_t next, const struct tree_entry *folder)
{
	size_t length = strlen(folder->path);

	if (folder->kind != TREE_DIRECTORY || folder->mode != 0755)
		return false;
	for (; next < before->count && string_starts(before->entries[next].path, folder->path);
	     next++)
		if (before->entries[next].path[length] == '/')
			return true;
	return false;
}

bool snapshot_record(struct episode *episode, const struct tree *after, struct error *err)
{
	const struct tree *before = &episode->plan->instance->workspace;
	struct snapshot snapshot = { episode, json_array(), err, false };

	for (size_t old = 0, new = 0; old < before->count || new < after->count;) {
		int order = old == before->count ? 1
			    : new == after->count
				    ? -1
				    : strcmp(before->entries[old].path, after->entries[new].path);

		if (order < 0)
			add_change(&snapshot, &before->entries[old], "deleted");
		else if (order > 0 && !is_implied(before, old, &after->entries[new]))
			add_change(&snapshot, &after->entries[new], "created");
		else if (order == 0 &&
			 !snapshot_is_unchanged(&before->entries[old], &after->entries[new]))
			add_change(&snapshot, &after->entries[new], "changed");
		old += order <= 0;
		new += order >= 0;
	}
	flush(&snapshot);
	json_decref(snapshot.changes);
	return !snapshot.failed;
}

bool snapshot_record_system(struct episode *episode, struct error *err)
{
	OWNED(json)
	json_t *list = episode->runtime.has_as_left ? json_incref(episode->runtime.system_as_left)
						    : jail_system_changes(episode->runtime.jail);
	OWNED(buffer) struct buffer text = { 0 };
	struct stored_file stored;

	if (!list)
		return true;

	bool is_complete = json_get_bool(list, "complete", false);

	if (!is_complete)
		json_push(
			episode->outcome.warnings,
			json_string("SYSTEM_CHANGES_INCOMPLETE: the list of changes to the system "
				    "was cut, or the guest ended before it gave one"));
	json_add_compact(&text, list);
	if (!run_store(episode->runtime.run, "system", "changes.json", text.data, text.length,
		       &stored, err))
		return false;
	json_put(episode->outcome.end, "system",
		 json_pack("{s:I, s:b, s:s, s:s}", "changes",
			   (json_int_t)json_array_size(json_object_get(list, "changes")),
			   "complete", is_complete, "stored", stored.path, "sha256",
			   stored.sha256));
	return true;
}
