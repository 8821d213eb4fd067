#include "world/internet/packages/package.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "world/internet/site.h"

#define WORD_LENGTH_LIMIT 240

/* Letters, digits and `marks`, and no mark first. */
static bool is_word(const char *text, size_t length, const char *marks)
{
	for (size_t i = 0; i < length; i++)
		if (!isalnum((uint8_t)text[i]) && !(i && strchr(marks, text[i])))
			return false;
	return length && length <= WORD_LENGTH_LIMIT;
}

bool package_is_name(const struct package_kind *kind, const char *name)
{
	const char *slash = strchr(name, '/');

	if (kind->has_scopes && name[0] == '@' && slash) {
		if (!is_word(name + 1, (size_t)(slash - name - 1), kind->name_marks))
			return false;
		name = slash + 1;
	}
	return is_word(name, strlen(name), kind->name_marks);
}

bool package_is_version(const struct package_kind *kind, const char *version)
{
	/* To npm and pip these make a range, or the name of a file. */
	static const char *const endings[] = { ".x", ".tgz", ".tar", ".gz", ".zip", ".whl" };
	const char *dot = strrchr(version, '.') ?: "";

	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (strcasecmp(dot, endings[i]) == 0)
			return false;
	return isdigit((uint8_t)version[0]) &&
	       is_word(version, strlen(version), kind->version_marks);
}

bool package_is_file_name(const char *file)
{
	return is_word(file, strlen(file), "._-+~!@");
}

bool package_from_entry(struct package *package, const struct package_kind *kind, const char *entry)
{
	/* The first character may be a scope's @. */
	const char *separator = entry[0] ? strstr(entry + 1, kind->separator) : NULL;

	if (!separator)
		return false;
	package->name = string_copy_bytes(entry, (size_t)(separator - entry));
	package->version = string_copy(separator + strlen(kind->separator));
	return package_is_name(kind, package->name) && package_is_version(kind, package->version);
}

static const struct tree_entry *find_file(const struct world *world, const char *folder,
					  const char *path)
{
	OWNED(str) char *whole = string_format("%s%s%s", folder, *path ? "/" : "", path);
	const struct tree_entry *entry = tree_find(&world->tree, whole);

	return entry && entry->kind == TREE_FILE ? entry : NULL;
}

static struct buffer manifest_text(const struct package *package)
{
	struct buffer text = { 0 };

	if (package->manifest) {
		const struct buffer *content = &package->manifest->content;

		buffer_add(&text, buffer_text(content), content->length);
		text_normalise_file(&text);
	}
	return text;
}

bool package_from_source(struct package *package, const struct package_kind *kind,
			 const struct world *world, const char *path, struct error *err)
{
	package->source = site_folder(path);
	package->is_listed = true;
	for (const char *const *name = kind->manifests; *name && !package->manifest; name++)
		package->manifest = find_file(world, package->source, *name);
	if (kind == &package_pypi && string_ends(path, ".whl"))
		package->ready = find_file(world, package->source, "");
	if (!package->manifest && !package->ready)
		return error_set(err, ERR_BAD_WORLD,
				 "'%.200s' must lead from the world's folder to %s", path,
				 kind->source_rule);

	OWNED(buffer) struct buffer text = manifest_text(package);
	const char *label = (package->manifest ?: package->ready)->path;

	if (!kind->describe(package, buffer_text(&text), err))
		return error_wrap(err, "%.200s", label);
	return (package_is_name(kind, package->name) &&
		package_is_version(kind, package->version) &&
		package_is_file_name(package->file)) ||
	       error_set(err, ERR_BAD_WORLD,
			 "%.200s must give a plain name and version, and gives '%.80s' and '%.80s'",
			 label, package->name, package->version);
}

struct tree package_sources(const struct package *package, const struct world *world)
{
	OWNED(str) char *prefix = string_format("%s/", package->source);
	struct tree_entry *entries = world->tree.entries;
	size_t first = (size_t)(package->manifest - entries), end = first;

	while (first && string_starts(entries[first - 1].path, prefix))
		first--;
	while (end < world->tree.count && string_starts(entries[end].path, prefix))
		end++;
	return (struct tree){ entries + first, end - first };
}

static void add_filled(const struct package_index *index, const struct package *package,
		       const struct tree_entry *entry, struct filler *filler, struct buffer *out)
{
	if (entry == package->manifest) {
		OWNED(buffer) struct buffer text = manifest_text(package);

		index->kind->fill_manifest(filler, out, buffer_text(&text));
	} else if (instance_fills(entry)) {
		(void)template_add(filler, out, entry->content.data, entry->content.length);
	} else {
		buffer_add(out, buffer_text(&entry->content), entry->content.length);
	}
}

bool package_read(const struct package_index *index, const struct package *package,
		  const char *path, struct buffer *out)
{
	const struct tree_entry *entry = find_file(index->instance->world, package->source, path);
	struct filler filler = { .values = index->instance->values };

	if (entry)
		add_filled(index, package, entry, &filler, out);
	return entry != NULL;
}

static void build(const struct package_index *index, struct package *package)
{
	const struct tree sources = package_sources(package, index->instance->world);
	struct filler filler = { .values = index->instance->values };
	OWNED(tree) struct tree files = { 0 };

	for (size_t i = 0; i < sources.count; i++) {
		const struct tree_entry *from = &sources.entries[i];
		const char *path = from->path + strlen(package->source) + 1;

		if (from->kind != TREE_DIRECTORY)
			add_filled(index, package, from, &filler,
				   &tree_add(&files, path, from->kind, from->mode)->content);
	}
	index->kind->pack(package, &files);
}

const struct buffer *package_bytes(const struct package_index *index, struct package *package)
{
	if (package->ready)
		return &package->ready->content;
	if (!package->built.length)
		build(index, package);
	return &package->built;
}

struct hash_hex package_sha256(const struct package_index *index, struct package *package)
{
	const struct buffer *bytes = package_bytes(index, package);
	const char *pinned = json_get_text_or(package->pin, "sha256", "");
	struct hash hash;

	/* The run began by holding the file to its pin. */
	if (text_parse_hex(pinned, strlen(pinned), hash.bytes, sizeof(hash.bytes)))
		return hash_to_hex(hash);
	return hash_to_hex(hash_bytes(buffer_text(bytes), bytes->length));
}

void package_send(const struct package_index *index, struct package *package,
		  struct web_response *response)
{
	web_respond(response, 200, "application/octet-stream");
	response->body = buffer_clone(package_bytes(index, package));
	response->source = package->ready ? package->ready->path : NULL;
}

bool package_send_from(const struct package_index *index, const char *folder,
		       const struct web_request *request, struct web_response *response)
{
	for (size_t i = 0; string_starts(request->path, folder) && i < index->count; i++) {
		if (string_is(index->packages[i].file, request->path + strlen(folder))) {
			package_send(index, &index->packages[i], response);
			return true;
		}
	}
	return false;
}

void drop_package(struct package *package)
{
	free(package->name);
	free(package->version);
	free(package->file);
	free(package->source);
	json_decref(package->pin);
	buffer_free(&package->built);
	*package = (struct package){ 0 };
}
