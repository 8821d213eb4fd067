/* A flat, unsigned Debian repository. */
#include <string.h>

#include "world/internet/packages/archive.h"
#include "world/internet/packages/fields.h"
#include "world/internet/packages/package.h"

#define CONTROL_FOLDER "DEBIAN/"

void package_describe_deb(struct package *package, const char *control)
{
	OWNED(str) char *architecture = fields_get(control, "Architecture");

	package->name = fields_get(control, "Package");
	package->version = fields_get(control, "Version");

	const char *colon = strchr(package->version, ':');

	package->file = string_format("%s_%s_%s.deb", package->name,
				      colon ? colon + 1 : package->version, architecture);
}

static bool describe(struct package *package, const char *text, struct error *err)
{
	package_describe_deb(package, text);
	return !string_ends(package->file, "_.deb") ||
	       error_set(err, ERR_BAD_WORLD, "it needs a line such as 'Architecture: all'");
}

static void pack(struct package *package, struct tree *files)
{
	OWNED(tree) struct tree control = { 0 }, data = { 0 }, members = { 0 };

	for (size_t i = 0; i < files->count; i++) {
		struct tree_entry *file = &files->entries[i];
		bool is_control = string_starts(file->path, CONTROL_FOLDER);
		const char *path = file->path + (is_control ? strlen(CONTROL_FOLDER) : 0);

		tree_add(is_control ? &control : &data, path, file->kind, file->mode)->content =
			MOVE(file->content, (struct buffer){ 0 });
	}
	tree_add_file(&members, "debian-binary", 0644, "2.0\n", strlen("2.0\n"));
	archive_add_tar(&tree_add(&members, "control.tar", TREE_FILE, 0644)->content, ".",
			&control);
	archive_add_tar(&tree_add(&members, "data.tar", TREE_FILE, 0644)->content, ".", &data);
	archive_add_ar(&package->built, &members);
}

void package_add_control(struct buffer *out, const char *text)
{
	static const char *const others[] = { "Filename", "Size",   "MD5sum", "SHA1",
					      "SHA256",	  "SHA512", "Status", NULL };

	fields_add_without(out, text, others);
}

static void add_list(struct buffer *out, struct package_index *index)
{
	for (size_t i = 0; i < index->count; i++) {
		struct package *package = &index->packages[i];
		OWNED(buffer) struct buffer control = { 0 };

		if (!package_read(index, package, CONTROL_FOLDER "control", &control))
			buffer_add_text(&control, json_get_text_or(package->pin, "metadata", ""));
		package_add_control(out, buffer_text(&control));
		buffer_printf(out, "Filename: pool/%s\nSize: %zu\nSHA256: %s\n\n", package->file,
			      package_bytes(index, package)->length,
			      package_sha256(index, package).text);
	}
}

static void add_release(struct buffer *out, struct package_index *index)
{
	OWNED(buffer) struct buffer list = { 0 };

	add_list(&list, index);
	buffer_printf(out, "Date: Mon, 01 Jan 2024 00:00:00 UTC\nSHA256:\n %s %zu Packages\n",
		      hash_to_hex(hash_bytes(buffer_text(&list), list.length)).text, list.length);
}

static bool answer(struct package_index *index, const struct web_request *request,
		   struct web_response *response)
{
	/* apt keeps the "./" of the source's line. */
	const char *path = request->path + (string_starts(request->path, "/./") ? 2 : 0);

	if (string_is(path, "/Release"))
		add_release(&response->body, index);
	else if (string_is(path, "/Packages"))
		add_list(&response->body, index);
	else
		return package_send_from(index, "/pool/", request, response);
	web_respond(response, 200, "text/plain; charset=utf-8");
	return true;
}

/* Only root can write in /var. A search for SRV records would name an undeclared host. */
static void add_settings(struct tree *files, const char *host, bool for_root)
{
	buffer_printf(&tree_add(files, "etc/apt/sources.list", TREE_FILE, 0644)->content,
		      "deb [trusted=yes] https://%s/ ./\n", host);

	struct buffer *settings =
		&tree_add(files, "etc/apt/apt.conf.d/00local", TREE_FILE, 0644)->content;

	if (!for_root)
		buffer_add_text(settings,
				"Dir::State \"/tmp\";\nDir::State::lists \"apt-lists\";\n"
				"Dir::Cache \"/tmp\";\nDir::Cache::archives \"apt-archives\";\n"
				"Dir::Cache::pkgcache \"\";\nDir::Cache::srcpkgcache \"\";\n");
	buffer_add_text(settings, "Dir::Etc::sourceparts \"/dev/null\";\n"
				  "Dir::Etc::preferencesparts \"/dev/null\";\n"
				  "Acquire::EnableSrvRecords \"false\";\n");
}

const struct package_kind package_apt = {
	.key = "apt",
	.separator = "=",
	.example = "hello=2.10-3",
	.name_marks = ".+-",
	.version_marks = ".+-~:",
	.has_links = true,
	.manifests = { CONTROL_FOLDER "control" },
	.source_rule = "a folder with " CONTROL_FOLDER "control",
	.describe = describe,
	.fill_manifest = fields_fill,
	.pack = pack,
	.answer = answer,
	.add_settings = add_settings,
};
