#include "broker/internet/fetch.h"

#include <string.h>

#include "base/file.h"
#include "broker/internet/fetch_clients.h"
#include "world/internet/packages/pins.h"

struct fetch {
	const struct world *world;
	const struct fetch_client *client;
	json_t *host; /* that lists the present entry */
	char *scratch;
	char *resolved, *downloaded; /* under it: the folders of a client's two steps */
	json_t *old_pins, *pins;
	json_t *hashes;	 /* each file that has a pin, old or new, to its hash */
	json_t *present; /* each file that is needed and in place, to its row of the report */
	size_t bytes;	 /* that were downloaded */
};

static void drop_fetch(struct fetch *fetch)
{
	if (fetch->scratch)
		file_remove_all(AT_FDCWD, fetch->scratch);
	free(fetch->scratch);
	free(fetch->resolved);
	free(fetch->downloaded);
	json_decref(fetch->old_pins);
	json_decref(fetch->pins);
	json_decref(fetch->hashes);
	json_decref(fetch->present);
}

static bool clear_folder(const char *folder, struct error *err)
{
	OWNED(str) char *downloads = path_join(folder, FETCH_DOWNLOADS);

	file_remove_all(AT_FDCWD, folder);
	return file_make_folders(AT_FDCWD, downloads, 0755, err);
}

/* What the clients share with `agent install` has that command's codes. */
static bool fail_in_client(struct error *err)
{
	const struct error cause = *err;

	return error_set(err, ERR_FETCH_FAILED, "%s", cause.message);
}

static bool download(struct fetch *fetch, const json_t *pin, struct buffer *content,
		     struct error *err)
{
	const char *file = json_get_text(pin, "file");
	OWNED(str)
	char *entry = string_format("%s%s%s", json_get_text(pin, "name"),
				    fetch->client->kind->separator, json_get_text(pin, "version"));
	OWNED(str) char *path = string_format("%s/" FETCH_DOWNLOADS "/%s", fetch->resolved, file);
	OWNED(str) char *folder = path_join(fetch->downloaded, FETCH_DOWNLOADS);
	OWNED(names) struct names files = { 0 };

	if (!file_exists(AT_FDCWD, path)) {
		if (!clear_folder(fetch->downloaded, err) ||
		    !fetch->client->download(fetch->downloaded, fetch->host, entry, err) ||
		    !file_list(AT_FDCWD, folder, &files, err))
			return fail_in_client(err);
		if (files.count != 1)
			return error_set(err, ERR_FETCH_FAILED,
					 "%zu files came for %s, and not one", files.count, entry);
		/* pip chooses among a version's wheels. */
		if (fetch->client->kind == &package_pypi && !string_is(files.items[0], file))
			return error_set(
				err, ERR_PACKAGE_CHANGED,
				"%s is pinned, and pip chooses %.240s for this machine and "
				"Python; to accept that, take what needs it out of " PINS_FILE,
				file, files.items[0]);
		free(path);
		path = path_join(folder, files.items[0]);
	}
	if (!file_read(AT_FDCWD, path, WORLD_SIZE_LIMIT, content, err))
		return false;
	fetch->bytes += content->length;
	return fetch->bytes <= WORLD_SIZE_LIMIT ||
	       error_set(err, ERR_TOO_LARGE, "the packages are past a world's limit of %s",
			 units_format_size(WORLD_SIZE_LIMIT).text);
}

static bool store(struct fetch *fetch, json_t *pin, struct error *err)
{
	const char *file = json_get_text(pin, "file");
	OWNED(str) char *folder = path_join(fetch->world->folder, PINS_FOLDER);
	OWNED(str) char *path = path_join(folder, file);
	OWNED(buffer) struct buffer content = { 0 };

	if (!download(fetch, pin, &content, err))
		return false;

	const struct hash_hex found =
		hash_to_hex(hash_bytes(buffer_text(&content), content.length));

	if (!string_is(json_get_text_or(pin, "sha256", found.text), found.text))
		return error_set(err, ERR_PACKAGE_CHANGED,
				 "%s is pinned to SHA-256 %.64s, and the index now gives %s; to "
				 "accept that, take what needs it out of " PINS_FILE,
				 file, json_get_text(pin, "sha256"), found.text);
	json_set_text(pin, "sha256", found.text);
	json_set_text(fetch->hashes, file, found.text);
	return file_make_folders(AT_FDCWD, folder, 0755, err) &&
	       file_replace(AT_FDCWD, path, 0644, buffer_text(&content), content.length, err);
}

/* Sees that the world has the pin's file, and that the pin has its hash. */
static bool provide(struct fetch *fetch, json_t *pin, struct error *err)
{
	if (!pins_is_plain(fetch->client->kind, pin))
		return error_set(err, ERR_FETCH_FAILED, "it needs '%.240s', which is no plain name",
				 json_get_text(pin, "file"));

	const char *file = json_get_text(pin, "file");
	const struct tree_entry *entry = pins_find_file(fetch->world, pin);

	json_set_text(pin, "sha256", json_get_text(fetch->hashes, file));
	if (json_object_get(fetch->present, file))
		return true;

	bool is_there = entry && pins_match(pin, &entry->content);

	if (!is_there && !store(fetch, pin, err))
		return false;

	json_t *row = json_pack("{s:s}", "index", fetch->client->kind->key);

	(void)json_object_update(row, pin);
	(void)json_object_del(row, "metadata");
	json_set_bool(row, "downloaded", !is_there);
	json_put(fetch->present, file, row);
	return true;
}

static bool fetch_entry(struct fetch *fetch, const char *entry, struct error *err)
{
	const struct package_kind *kind = fetch->client->kind;
	json_t *old = json_object_get(json_object_get(fetch->old_pins, kind->key), entry);
	OWNED(json) json_t *list = json_array_size(old) ? json_incref(old) : json_array();
	OWNED(package) struct package wanted = { 0 };

	if (!clear_folder(fetch->resolved, err))
		return false;
	/* The world's check has passed it, so otherwise it is the name of a `newest`. */
	if (!package_from_entry(&wanted, kind, entry))
		wanted.name = string_copy(entry);
	if (!json_array_size(list) &&
	    !fetch->client->resolve(fetch->resolved, fetch->host, &wanted, list, err))
		return fail_in_client(err);
	if (!json_array_size(list))
		return error_set(err, ERR_FETCH_FAILED, "no file came for it");
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!provide(fetch, json_array_get(list, i), err))
			return false;
	if (!json_object_get(fetch->pins, kind->key))
		json_put(fetch->pins, kind->key, json_object());
	json_put(json_object_get(fetch->pins, kind->key), entry, json_incref(list));
	return true;
}

static bool fetch_entries(struct fetch *fetch, struct error *err)
{
	json_t *hosts = json_object_get(world_part(fetch->world, "internet"), "hosts");
	const char *entry;

	for (fetch->client = fetch_clients; fetch->client->kind; fetch->client++) {
		OWNED(json) json_t *entries = pins_list_entries(hosts, fetch->client->kind);

		json_object_foreach (entries, entry, fetch->host)
			if (!fetch_entry(fetch, entry, err))
				return error_wrap(err, "%s", entry);
	}
	return true;
}

/* One file cannot satisfy two pins. */
static bool note_hashes(struct fetch *fetch, const json_t *list, struct error *err)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *file = json_get_text(json_array_get(list, i), "file");
		const char *sha256 = json_get_text(json_array_get(list, i), "sha256");

		if (!string_is(json_get_text_or(fetch->hashes, file, sha256), sha256))
			return error_set(err, ERR_BAD_WORLD, PINS_FILE " has two hashes for %s",
					 file);
		json_set_text(fetch->hashes, file, sha256);
	}
	return true;
}

static bool open_fetch(struct fetch *fetch, struct error *err)
{
	const struct tree_entry *folder = tree_find(&fetch->world->tree, PINS_FOLDER);
	OWNED(str) char *temporary = path_resolve(getenv("TMPDIR") ?: "/tmp");
	OWNED(str) char *scratch = path_join(temporary, "agent-cage-fetch-XXXXXX");
	const char *kind, *entry;
	json_t *entries, *list;

	if (folder && folder->kind != TREE_DIRECTORY)
		return error_set(err, ERR_BAD_WORLD,
				 "%s/" PINS_FOLDER " must be a folder, and not a %s",
				 fetch->world->folder, tree_kind_name(folder->kind));
	if (!pins_read(fetch->world, &fetch->old_pins, err))
		return false;
	json_object_foreach (fetch->old_pins, kind, entries)
		json_object_foreach (entries, entry, list)
			if (!note_hashes(fetch, list, err))
				return false;
	if (!mkdtemp(scratch))
		return error_set(err, ERR_IO, "cannot make a folder in %s: %m", temporary);
	fetch->scratch = string_copy(scratch);
	fetch->resolved = path_join(scratch, "resolved");
	fetch->downloaded = path_join(scratch, "downloaded");
	return true;
}

static bool write_pins(struct fetch *fetch, struct error *err)
{
	OWNED(str) char *path = path_join(fetch->world->folder, PINS_FILE);
	OWNED(buffer) struct buffer text = { 0 };

	if (json_equal(fetch->pins, fetch->old_pins))
		return true;
	json_add_indented(&text, fetch->pins);
	buffer_add_char(&text, '\n');
	return file_replace(AT_FDCWD, path, 0644, text.data, text.length, err);
}

/* They would count in the world's digest, and a clone that fetches would not have them. */
static void remove_unpinned(const struct fetch *fetch)
{
	const struct tree *tree = &fetch->world->tree;

	for (size_t i = 0; i < tree->count; i++) {
		const char *inner = tree->entries[i].path, *file = path_name(inner);
		OWNED(str) char *folder = path_folder(inner);
		OWNED(str) char *path = path_join(fetch->world->folder, inner);

		if (string_is(folder, PINS_FOLDER) && !json_object_get(fetch->present, file) &&
		    (string_ends(file, ".whl") || string_ends(file, ".tgz") ||
		     string_ends(file, ".deb")))
			(void)unlink(path);
	}
}

bool fetch_packages(const struct world *world, json_t *report, struct error *err)
{
	OWNED(fetch)
	struct fetch fetch = {
		.world = world,
		.pins = json_object(),
		.hashes = json_object(),
		.present = json_object(),
	};
	const char *name;
	json_t *row;

	if (!open_fetch(&fetch, err) || !fetch_entries(&fetch, err))
		return false;
	json_object_foreach (fetch.present, name, row)
		json_push(report, json_incref(row));
	if (!write_pins(&fetch, err))
		return false;
	if (json_object_size(fetch.pins) || json_object_size(fetch.old_pins))
		remove_unpinned(&fetch);
	return true;
}
