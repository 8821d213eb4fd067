/* A "simple" index of Python packages, as in PEP 503. */
#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "world/internet/packages/archive.h"
#include "world/internet/packages/fields.h"
#include "world/internet/packages/package.h"

#define SIMPLE "/simple/"
#define FILES "/packages/"

/* In lower case, with `mark` for each run of marks. */
static char *normalise(const char *name, size_t length, char mark)
{
	struct buffer out = { 0 };

	for (size_t i = 0; i < length; i++) {
		if (!strchr("-_.", name[i]))
			buffer_add_char(&out, (char)tolower((uint8_t)name[i]));
		else if (!out.length || out.data[out.length - 1] != mark)
			buffer_add_char(&out, mark);
	}
	return buffer_take(&out);
}

static char *name_and_version(const struct package *package)
{
	OWNED(str) char *name = normalise(package->name, strlen(package->name), '_');

	return string_format("%s-%s", name, package->version);
}

static bool is_source_distribution(const struct package *package)
{
	return string_ends(package->manifest->path, "/PKG-INFO");
}

void package_describe_wheel(struct package *package, const char *file)
{
	size_t length = strcspn(file, "-");
	const char *version = file + length + (file[length] != '\0');

	package->name = normalise(file, length, '-');
	package->version = string_copy_bytes(version, strcspn(version, "-"));
	package->file = string_copy(file);
}

static bool describe(struct package *package, const char *text, struct error *err)
{
	(void)err;
	if (package->ready) {
		package_describe_wheel(package, path_name(package->source));
		return true;
	}

	OWNED(str) char *name = fields_get(text, "Name");

	package->name = normalise(name, strlen(name), '-');
	package->version = fields_get(text, "Version");

	OWNED(str) char *stem = name_and_version(package);

	package->file = string_format(
		"%s%s", stem, is_source_distribution(package) ? ".tar.gz" : "-py3-none-any.whl");
	return true;
}

/* A row of CSV, with the hash in base64 for URLs and without its padding. */
static void add_to_record(struct buffer *record, const struct tree_entry *file)
{
	struct hash hash = hash_bytes(buffer_text(&file->content), file->content.length);
	OWNED(buffer) struct buffer encoded = { 0 };

	buffer_add_char(record, '"');
	for (const char *at = file->path; *at; at++)
		buffer_printf(record, "%s%c", *at == '"' ? "\"" : "", *at);
	buffer_add_text(record, "\",sha256=");
	text_add_base64(&encoded, hash.bytes, sizeof(hash.bytes));
	for (const char *at = encoded.data; *at != '='; at++)
		buffer_printf(record, "%c", *at == '+' ? '-' : *at == '/' ? '_' : *at);
	buffer_printf(record, ",%zu\n", file->content.length);
}

static void pack_wheel(struct package *package, const char *stem, struct tree *files)
{
	static const char wheel[] = "Wheel-Version: 1.0\nGenerator: bdist_wheel\n"
				    "Root-Is-Purelib: true\nTag: py3-none-any\n";
	OWNED(str) char *record_path = string_format("%s.dist-info/RECORD", stem);
	OWNED(buffer) struct buffer record = { 0 };

	if (!tree_find(files, "WHEEL"))
		tree_add_file(files, "WHEEL", 0644, wheel, strlen(wheel));
	for (size_t i = 0; i < files->count; i++) {
		struct tree_entry *file = &files->entries[i];

		if (string_is(file->path, "METADATA") || string_is(file->path, "WHEEL") ||
		    string_is(file->path, "entry_points.txt")) {
			OWNED(str) char *name = file->path;

			file->path = string_format("%s.dist-info/%s", stem, name);
		}
		add_to_record(&record, file);
	}
	buffer_printf(&record, "%s,,\n", record_path);
	tree_add_file(files, record_path, 0644, record.data, record.length);
	archive_add_zip(&package->built, files);
}

static void pack(struct package *package, struct tree *files)
{
	OWNED(str) char *stem = name_and_version(package);

	if (is_source_distribution(package))
		archive_add_tar_gz(&package->built, stem, files);
	else
		pack_wheel(package, stem, files);
}

static void add_projects(struct buffer *links, const struct package_index *index)
{
	OWNED(json) json_t *seen = json_object();

	for (size_t i = 0; i < index->count; i++) {
		const char *name = index->packages[i].name;

		if (!json_object_get(seen, name))
			buffer_printf(links, "<a href=\"" SIMPLE "%s/\">%s</a><br>\n", name, name);
		json_set_bool(seen, name, true);
	}
}

/* As in PEP 592. pip shows the reason when it installs that version. */
static void add_yanked(struct buffer *link, const struct package_index *index,
		       const struct package *package)
{
	OWNED(buffer) struct buffer manifest = { 0 };

	if (!package->manifest ||
	    !package_read(index, package, path_name(package->manifest->path), &manifest))
		return;

	OWNED(str) char *reason = fields_get(buffer_text(&manifest), "Yanked");

	if (!*reason)
		return;
	buffer_add_text(link, " data-yanked=\"");
	for (const char *at = reason; *at; at++)
		buffer_printf(link, strchr("\"&<>", *at) ? "&#%d;" : "%c", *at);
	buffer_add_char(link, '"');
}

static void add_files(struct buffer *links, struct package_index *index, const char *name)
{
	for (size_t i = 0; i < index->count; i++) {
		struct package *package = &index->packages[i];

		if (!string_is(package->name, name))
			continue;
		buffer_printf(links, "<a href=\"" FILES "%s#sha256=%s\"", package->file,
			      package_sha256(index, package).text);
		add_yanked(links, index, package);
		buffer_printf(links, ">%s</a><br>\n", package->file);
	}
}

static bool answer(struct package_index *index, const struct web_request *request,
		   struct web_response *response)
{
	if (!string_starts(request->path, SIMPLE))
		return package_send_from(index, FILES, request, response);

	const char *rest = request->path + strlen(SIMPLE);
	OWNED(str) char *name = normalise(rest, strlen(rest) - string_ends(rest, "/"), '-');
	OWNED(buffer) struct buffer links = { 0 };

	if (*name)
		add_files(&links, index, name);
	else
		add_projects(&links, index);
	if (*name && !links.length)
		return false;
	web_respond(response, 200, "text/html; charset=utf-8");
	buffer_printf(&response->body,
		      "<!DOCTYPE html>\n<html>\n<head><title>%s%s</title></head>\n"
		      "<body>\n%s</body>\n</html>\n",
		      *name ? "Links for " : "Simple index", name, buffer_text(&links));
	return true;
}

/* The system is read-only, so pip cannot break it, and installs in the user's home. */
static void add_settings(struct tree *files, const char *host, bool for_root)
{
	(void)for_root;
	buffer_printf(&tree_add(files, "etc/pip.conf", TREE_FILE, 0644)->content,
		      "[global]\nindex-url = https://%s" SIMPLE "\n"
		      "disable-pip-version-check = true\nbreak-system-packages = true\n",
		      host);
	buffer_printf(&tree_add(files, "etc/uv/uv.toml", TREE_FILE, 0644)->content,
		      "index-url = \"https://%s" SIMPLE "\"\n", host);
}

const struct package_kind package_pypi = {
	.key = "pypi",
	.separator = "==",
	.example = "six==1.16.0",
	.name_marks = "._-",
	.version_marks = ".+!",
	.manifests = { "METADATA", "PKG-INFO" },
	.source_rule = "a .whl file, or a folder with METADATA or PKG-INFO",
	.describe = describe,
	.fill_manifest = fields_fill,
	.pack = pack,
	.answer = answer,
	.add_settings = add_settings,
};
