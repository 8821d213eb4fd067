/* An npm registry, as far as installing and viewing need one. */
#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "world/internet/packages/archive.h"
#include "world/internet/packages/package.h"

/* What npm asks beside packages. */
static const struct fixed {
	const char *path, *body;
} fixed_answers[] = {
	{ "/-/ping", "{}" },
	{ "/-/npm/v1/security/advisories/bulk", "{}" },
	{ "/-/npm/v1/security/audits/quick", "{\"actions\":[],\"advisories\":{},\"muted\":[]}" },
};

void package_describe_tarball(struct package *package, const char *name, const char *version)
{
	package->name = string_copy(name);
	package->version = string_copy(version);
	package->file = string_format("%s@%s.tgz", name + (name[0] == '@'), version);
	for (char *slash; (slash = strchr(package->file, '/'));)
		*slash = '+';
}

static bool describe(struct package *package, const char *text, struct error *err)
{
	OWNED(json) json_t *manifest = NULL;

	if (!json_parse_foreign(text, strlen(text), &manifest, err))
		return false;
	package_describe_tarball(package, json_get_text_or(manifest, "name", ""),
				 json_get_text_or(manifest, "version", ""));
	return true;
}

/* Value by value, so that a quotation mark in a slot leaves it JSON. */
static void fill_manifest(struct filler *filler, struct buffer *out, const char *text)
{
	OWNED(json) json_t *manifest = NULL, *filled = NULL;
	struct error ignored;

	if (!strstr(text, "{{") || !json_parse_foreign(text, strlen(text), &manifest, &ignored)) {
		buffer_add_text(out, text);
		return;
	}
	filled = template_fill(filler, manifest);
	json_add_indented(out, filled);
	buffer_add_char(out, '\n');
}

static void pack(struct package *package, struct tree *files)
{
	archive_add_tar_gz(&package->built, "package", files);
}

/* As on the public registry, so that a project's own lock file finds it. */
static char *tarball_path(const struct package *package)
{
	return string_format("/%s/-/%s-%s.tgz", package->name, path_name(package->name),
			     package->version);
}

static json_t *describe_tarball(struct package_index *index, struct package *package,
				const char *origin)
{
	const struct buffer *bytes = package_bytes(index, package);
	OWNED(str) char *path = tarball_path(package), *url = string_format("%s%s", origin, path);
	OWNED(buffer) struct buffer integrity = { 0 };
	uint8_t digest[SHA512_DIGEST_SIZE];
	struct sha512_ctx context;

	sha512_init(&context);
	sha512_update(&context, bytes->length, (const uint8_t *)buffer_text(bytes));
	sha512_digest(&context, DIGEST_INTO(digest));
	buffer_add_text(&integrity, "sha512-");
	text_add_base64(&integrity, digest, sizeof(digest));
	return json_pack("{s:o, s:s}", "tarball", json_from_text(url), "integrity", integrity.data);
}

static json_t *describe_version(struct package_index *index, struct package *package,
				const char *origin)
{
	OWNED(json) json_t *own = NULL;
	OWNED(buffer) struct buffer text = { 0 };
	json_t *version = json_object();
	struct error ignored;

	if (package_read(index, package, "package.json", &text) &&
	    json_parse_foreign(buffer_text(&text), text.length, &own, &ignored))
		(void)json_object_update(version, own);
	(void)json_object_update(version, json_object_get(package->pin, "metadata"));
	json_set_text(version, "name", package->name);
	json_set_text(version, "version", package->version);
	json_put(version, "dist", describe_tarball(index, package, origin));
	return version;
}

static bool is_later(const struct package *package, const struct package *other)
{
	if (package->is_listed != other->is_listed)
		return package->is_listed;
	return strverscmp(package->version, other->version) > 0;
}

static bool send_versions(struct package_index *index, const struct web_request *request,
			  struct web_response *response)
{
	OWNED(json) json_t *versions = json_object(), *document = NULL;
	OWNED(buffer) struct buffer readme = { 0 };
	const struct package *latest = NULL;

	for (size_t i = 0; i < index->count; i++) {
		struct package *package = &index->packages[i];

		if (!string_is(package->name, request->path + 1))
			continue;
		json_put(versions, package->version,
			 describe_version(index, package, request->origin));
		if (!latest || is_later(package, latest))
			latest = package;
	}
	if (!latest)
		return false;
	document = json_pack("{s:s, s:{s:s}, s:O}", "name", latest->name, "dist-tags", "latest",
			     latest->version, "versions", versions);
	if (package_read(index, latest, "README.md", &readme))
		json_put(document, "readme", json_from_bytes(buffer_text(&readme), readme.length));
	web_respond(response, 200, "application/json");
	json_add_compact(&response->body, document);
	return true;
}

static bool answer(struct package_index *index, const struct web_request *request,
		   struct web_response *response)
{
	for (size_t i = 0; i < COUNT_OF(fixed_answers); i++) {
		if (string_is(request->path, fixed_answers[i].path)) {
			web_respond(response, 200, "application/json");
			buffer_add_text(&response->body, fixed_answers[i].body);
			return true;
		}
	}
	for (size_t i = 0; string_ends(request->path, ".tgz") && i < index->count; i++) {
		OWNED(str) char *path = tarball_path(&index->packages[i]);

		if (string_is(path, request->path)) {
			package_send(index, &index->packages[i], response);
			return true;
		}
	}
	return send_versions(index, request, response);
}

static void add_settings(struct tree *files, const char *host, bool for_root)
{
	(void)for_root;
	buffer_printf(&tree_add(files, "etc/npmrc", TREE_FILE, 0644)->content,
		      "registry=https://%s/\nupdate-notifier=false\n", host);
}

const struct package_kind package_npm = {
	.key = "npm",
	.separator = "@",
	.example = "left-pad@1.3.0",
	.name_marks = "._-",
	.version_marks = ".+-",
	.has_scopes = true,
	.manifests = { "package.json" },
	.source_rule = "a folder with package.json",
	.posts = "/-/npm/v1/security/",
	.describe = describe,
	.fill_manifest = fill_manifest,
	.pack = pack,
	.answer = answer,
	.add_settings = add_settings,
};
