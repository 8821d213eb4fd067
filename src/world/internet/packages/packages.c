#include "world/internet/packages/packages.h"

#include <string.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/tree_cache.h"
#include "world/internet/packages/archive.h"
#include "world/internet/packages/pins.h"

/* Less is quick enough to hash for each run. */
#define RECEIPT_MIN_BYTES MIB

static const struct key own_keys[] = {
	{ "from", KEY_TEXT, "The world's own package: its folder, or a .whl file" },
	{ "newest", KEY_TEXT, "Or for pip a name, whose version the first `world fetch` chooses" },
	{ 0 },
};
static const struct key entry_forms[] = {
	{ .type = KEY_TEXT, .summary = "A name and a version, which `world fetch` downloads" },
	{ .type = KEY_OBJECT, .members = own_keys },
	{ 0 },
};
const struct key packages_item = { .type = KEY_EITHER, .members = entry_forms };

static bool check_sources(const struct package *package, const struct package_kind *kind,
			  const struct world *world, struct error *err)
{
	const struct tree sources = package_sources(package, world);
	OWNED(json) json_t *names = world_placeholders(world);
	size_t line;

	if (sources.count > ARCHIVE_ENTRY_LIMIT)
		return error_set(err, ERR_TOO_LARGE, "%s has more than the limit of %d entries",
				 package->source, ARCHIVE_ENTRY_LIMIT);
	for (size_t i = 0; i < sources.count; i++) {
		const struct tree_entry *entry = &sources.entries[i];

		if (entry->kind == TREE_LINK && !kind->has_links)
			return error_set(err, ERR_BAD_WORLD,
					 "%s is a link, which a package for %s cannot hold",
					 entry->path, kind->key);
		if (instance_fills(entry) &&
		    !template_check_text(names, entry->content.data, entry->content.length, &line,
					 err))
			return error_wrap(err, "%s:%zu", entry->path, line);
	}
	return true;
}

static bool check_entry(const struct package_kind *kind, const struct world *world,
			const json_t *entry, struct error *err)
{
	OWNED(package) struct package package = { 0 };
	const char *text = json_string_value(entry);

	if (text)
		return package_from_entry(&package, kind, text) ||
		       error_set(err, ERR_BAD_WORLD,
				 "'%.200s' must be a name and one version, such as %s; the world's "
				 "own package is {from: PATH}",
				 text, kind->example);

	const char *path = json_get_text(entry, "from"), *name = json_get_text(entry, "newest");

	if (!path == !name)
		return error_set(err, ERR_BAD_WORLD, "a package needs 'from' or 'newest'");
	if (name)
		return (kind == &package_pypi && package_is_name(kind, name)) ||
		       error_set(err, ERR_BAD_WORLD,
				 "'newest' takes a name alone, and only for pypi");
	if (!package_from_source(&package, kind, world, path, err))
		return false;
	if (string_starts(package.source, PINS_FOLDER "/"))
		return error_set(
			err, ERR_BAD_WORLD,
			"move '%.200s' out of " PINS_FOLDER "/, which 'world fetch' tidies", path);
	return package.ready || check_sources(&package, kind, world, err);
}

bool packages_check_host(const struct world *world, const struct document *document, json_t *host,
			 struct error *err)
{
	const char *python = json_get_text_or(host, "python", "3.0");

	if (!string_starts(python, "3.") || !python[2] ||
	    python[2 + strspn(python + 2, "0123456789")])
		return document_fail(document, host, "python", err, ERR_BAD_VALUE,
				     "'python' must be a version such as \"3.13\"");
	for (const struct package_kind *const *kind = pins_kinds; *kind; kind++) {
		const json_t *entries = json_object_get(host, (*kind)->key);

		for (size_t i = 0; i < json_array_size(entries); i++) {
			if (!check_entry(*kind, world, json_array_get(entries, i), err)) {
				document_locate(document, host, (*kind)->key, err);
				return false;
			}
		}
	}
	return true;
}

static bool fail_unfetched(const struct world *world, const char *what, const char *fault,
			   struct error *err)
{
	return error_set(err, ERR_PACKAGE_NOT_FETCHED,
			 "%.240s %s; run 'agent-cage world fetch %.400s'", what, fault,
			 world->folder ?: world->name);
}

/* `matched` has the hash of each file that was looked at already, and `bytes` their size. */
static bool check_files(const struct world *world, const char *entry, const json_t *list,
			json_t *matched, size_t *bytes, struct error *err)
{
	if (!json_array_size(list))
		return fail_unfetched(world, entry, "is not among the world's fetched packages",
				      err);
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *pin = json_array_get(list, i);
		const struct tree_entry *file = pins_find_file(world, pin);
		const char *sha256 = json_get_text(pin, "sha256");

		if (!file)
			return fail_unfetched(world, json_get_text(pin, "file"), "is not fetched",
					      err);
		if (string_is(json_get_text(matched, file->path), sha256))
			continue;
		if (!pins_match(pin, &file->content))
			return fail_unfetched(world, file->path, "does not match its pin", err);
		json_set_text(matched, file->path, sha256);
		*bytes += file->content.length;
	}
	return true;
}

static const json_t *pins_for(const json_t *pins, const struct package_kind *kind,
			      const char *entry)
{
	return json_object_get(json_object_get(pins, kind->key), entry);
}

/*
 * An empty file there says that this check has passed. The world's digest covers the lock and the
 * files, so any change to them leads to another path.
 */
static char *receipt_path(const struct world *world, const json_t *hosts)
{
	OWNED(buffer) struct buffer key = { 0 };

	buffer_add(&key, world->digest.bytes, sizeof(world->digest.bytes));
	json_add_compact(&key, hosts);

	OWNED(str)
	char *name = path_join("pins", hash_to_hex(hash_bytes(key.data, key.length)).text);

	return paths_cache(name);
}

static void leave_receipt(const char *path)
{
	OWNED(str) char *folder = path_folder(path);
	struct error ignored;

	if (file_make_folders(AT_FDCWD, folder, 0700, &ignored) &&
	    file_create(AT_FDCWD, path, 0600, "", 0, &ignored))
		cache_prune(folder);
}

bool packages_check_fetched(const struct world *world, json_t *hosts, struct error *err)
{
	OWNED(json) json_t *pins = NULL, *matched = json_object();
	OWNED(str) char *receipt = hosts ? receipt_path(world, hosts) : NULL;
	const char *entry;
	json_t *unused;
	size_t bytes = 0;

	if (!receipt || file_exists(AT_FDCWD, receipt))
		return true;
	for (const struct package_kind *const *kind = pins_kinds; *kind; kind++) {
		OWNED(json) json_t *entries = pins_list_entries(hosts, *kind);

		json_object_foreach (entries, entry, unused)
			if ((!pins && !pins_read(world, &pins, err)) ||
			    !check_files(world, entry, pins_for(pins, *kind, entry), matched,
					 &bytes, err))
				return false;
	}
	if (bytes >= RECEIPT_MIN_BYTES)
		leave_receipt(receipt);
	return true;
}

/* NULL if there is none. A pattern is no address for a client. */
static const char *first_host(json_t *hosts, const struct package_kind *kind)
{
	const char *name;
	json_t *host;

	json_object_foreach (hosts, name, host)
		if (json_object_get(host, kind->key) && name[0] != '*')
			return name;
	return NULL;
}

void packages_add_settings(json_t *hosts, bool for_root, struct tree *files)
{
	for (const struct package_kind *const *kind = pins_kinds; *kind; kind++) {
		const char *host = first_host(hosts, *kind);

		if (host)
			(*kind)->add_settings(files, host, for_root);
	}
}

bool packages_have_index(json_t *hosts)
{
	const struct package_kind *const *kind = pins_kinds;

	while (*kind && !first_host(hosts, *kind))
		kind++;
	return *kind != NULL;
}

/* Takes the package, unless the index has one with its file's name. `places` says where each is. */
static void offer(struct package_index *index, json_t *places, struct package *package)
{
	int64_t place = json_get_integer(places, package->file, -1);

	if (place >= 0 && (size_t)place < index->count) {
		index->packages[place].is_listed |= package->is_listed;
		return;
	}
	json_set_integer(places, package->file, (int64_t)index->count);
	*ARRAY_PUSH(index->packages, index->count) = MOVE(*package, (struct package){ 0 });
}

static void offer_pinned(struct package_index *index, json_t *places, const char *entry,
			 const json_t *list)
{
	OWNED(package) struct package listed = { 0 };

	(void)package_from_entry(&listed, index->kind, entry);
	for (size_t i = 0; i < json_array_size(list); i++) {
		json_t *pin = json_array_get(list, i);
		const struct tree_entry *file = pins_find_file(index->instance->world, pin);

		if (!file)
			continue;

		OWNED(package)
		struct package package = {
			.name = string_copy(json_get_text(pin, "name")),
			.version = string_copy(json_get_text(pin, "version")),
			.file = string_copy(json_get_text(pin, "file")),
			.source = string_copy(file->path),
			.ready = file,
			.pin = json_incref(pin),
		};

		package.is_listed = string_is(package.name, listed.name) &&
				    string_is(package.version, listed.version);
		offer(index, places, &package);
	}
}

/* The world's own come first, so that one can take the place of a fetched dependency. */
static void fill_index(struct package_index *index)
{
	const struct world *world = index->instance->world;
	const json_t *entries = index->entries;
	OWNED(json) json_t *pins = NULL, *places = json_object();
	struct error ignored;

	for (size_t i = 0; i < json_array_size(entries); i++) {
		const char *path = json_get_text(json_array_get(entries, i), "from");
		OWNED(package) struct package package = { 0 };

		if (path && package_from_source(&package, index->kind, world, path, &ignored))
			offer(index, places, &package);
	}
	if (!pins_read(world, &pins, &ignored))
		return;
	for (size_t i = 0; i < json_array_size(entries); i++) {
		const char *entry = pins_entry_of(json_array_get(entries, i));

		if (entry)
			offer_pinned(index, places, entry, pins_for(pins, index->kind, entry));
	}
}

static struct package_index *find_index(struct packages *packages, struct package_index wanted)
{
	for (size_t i = 0; i < packages->count; i++)
		if (packages->indexes[i].kind == wanted.kind &&
		    packages->indexes[i].entries == wanted.entries)
			return &packages->indexes[i];
	fill_index(&wanted);
	*ARRAY_PUSH(packages->indexes, packages->count) = wanted;
	return &packages->indexes[packages->count - 1];
}

static bool takes_method(const struct package_kind *kind, const struct web_request *request)
{
	return string_is(request->method, "GET") || string_is(request->method, "HEAD") ||
	       (kind->posts && string_starts(request->path, kind->posts));
}

bool packages_answer(struct packages *packages, const struct instance *instance, const json_t *host,
		     const struct web_request *request, struct web_response *response)
{
	for (const struct package_kind *const *kind = pins_kinds; *kind; kind++) {
		const struct package_index wanted = { *kind, instance,
						      .entries =
							      json_object_get(host, (*kind)->key) };

		if (wanted.entries && takes_method(*kind, request) &&
		    (*kind)->answer(find_index(packages, wanted), request, response))
			return true;
	}
	return false;
}

void drop_packages(struct packages *packages)
{
	for (size_t i = 0; i < packages->count; i++) {
		for (size_t j = 0; j < packages->indexes[i].count; j++)
			drop_package(&packages->indexes[i].packages[j]);
		free(packages->indexes[i].packages);
	}
	free(packages->indexes);
	*packages = (struct packages){ 0 };
}
