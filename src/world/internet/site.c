#include "world/internet/site.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "world/load/steps.h"
#include "world/template.h"

static const char *const content_types[][2] = {
	{ ".html", "text/html; charset=utf-8" },
	{ ".htm", "text/html; charset=utf-8" },
	{ ".md", "text/markdown; charset=utf-8" },
	{ ".css", "text/css; charset=utf-8" },
	{ ".csv", "text/csv; charset=utf-8" },
	{ ".js", "text/javascript; charset=utf-8" },
	{ ".json", "application/json" },
	{ ".xml", "application/xml" },
	{ ".pdf", "application/pdf" },
	{ ".svg", "image/svg+xml" },
	{ ".png", "image/png" },
	{ ".jpg", "image/jpeg" },
	{ ".jpeg", "image/jpeg" },
	{ ".gif", "image/gif" },
};

char *site_folder(const char *given)
{
	size_t length = strlen(given += string_starts(given, "./") ? 2 : 0);

	while (length > 0 && given[length - 1] == '/')
		length--;
	return string_copy_bytes(given, length);
}

bool site_check_folder(const struct world *world, const struct document *document, json_t *holder,
		       const char *key, struct error *err)
{
	OWNED(json) json_t *names = world_placeholders(world);
	OWNED(str) char *folder = site_folder(json_get_text(holder, key));
	OWNED(str) char *prefix = string_format("%s/", folder);
	size_t count = 0, line;

	for (size_t i = 0; i < world->tree.count; i++) {
		const struct tree_entry *entry = &world->tree.entries[i];

		if (!string_starts(entry->path, prefix) || entry->kind == TREE_DIRECTORY)
			continue;
		count++;
		if (entry->kind != TREE_FILE)
			return document_fail(document, holder, key, err, ERR_BAD_VALUE,
					     "%s is a link, and a host serves only files",
					     entry->path);
		if (instance_fills(entry) &&
		    !template_check_text(names, entry->content.data, entry->content.length, &line,
					 err))
			return error_wrap(err, "%s:%zu", entry->path, line);
	}
	return count > 0 ||
	       document_fail(
		       document, holder, key, err, ERR_BAD_VALUE,
		       "'%.200s' must name a folder with files inside the world's folder, and "
		       "'%.200s' is none",
		       key, json_get_text(holder, key));
}

bool site_check(const struct world *world, const struct document *document, json_t *definition,
		struct error *err)
{
	return !json_get_text(definition, "files") ||
	       site_check_folder(world, document, definition, "files", err);
}

void site_add_filled(struct tree *tree, const struct instance *instance, const char *folder)
{
	const struct tree *world = &instance->world->tree;
	OWNED(str) char *prefix = string_format("%s%s", folder, folder[0] ? "/" : "");
	struct filler filler = { .values = instance->values };

	for (size_t i = 0; i < world->count; i++) {
		const struct tree_entry *from = &world->entries[i];

		if (!string_starts(from->path, prefix) || path_is_within(from->path, WORLD_REPO) ||
		    steps_withhold(instance->world, from->path))
			continue;

		struct buffer *to =
			&tree_add(tree, from->path + strlen(prefix), from->kind, from->mode)
				 ->content;

		if (instance_fills(from))
			(void)template_add(&filler, to, from->content.data, from->content.length);
		else
			*to = buffer_clone(&from->content);
	}
}

static const struct tree_entry *find(const struct instance *instance, const char *folder,
				     const char *path, const char *suffix)
{
	OWNED(str) char *whole = string_format("%s%s%s", folder, path, suffix);
	const struct tree_entry *entry = tree_find(&instance->world->tree, whole);

	return entry && entry->kind == TREE_FILE ? entry : NULL;
}

static const char *content_type_of(const struct tree_entry *entry)
{
	for (size_t i = 0; i < COUNT_OF(content_types); i++)
		if (string_ends(entry->path, content_types[i][0]))
			return content_types[i][1];
	return text_is_clean(buffer_text(&entry->content), entry->content.length)
		       ? "text/plain; charset=utf-8"
		       : "application/octet-stream";
}

bool site_answer(const struct instance *instance, const json_t *definition,
		 const struct web_request *request, struct web_response *response)
{
	if (!json_get_text(definition, "files"))
		return false;

	OWNED(str) char *folder = site_folder(json_get_text(definition, "files"));
	const char *path = request->path;
	const struct tree_entry *entry =
		string_ends(path, "/") ? find(instance, folder, path, "index.html")
				       : find(instance, folder, path, "") ?:
					 find(instance, folder, path, ".html") ?:
					 find(instance, folder, path, "/index.html");

	if (!entry)
		return false;
	if (!string_is(request->method, "GET") && !string_is(request->method, "HEAD")) {
		web_respond_text(response, 405, "Method Not Allowed");
		web_add_header(response, "Allow", "GET, HEAD");
		return true;
	}
	web_respond(response, 200, content_type_of(entry));
	if (instance_fills(entry)) {
		(void)template_add(&(struct filler){ .values = instance->values }, &response->body,
				   entry->content.data, entry->content.length);
	} else {
		response->body = buffer_clone(&entry->content);
		response->source = entry->path;
	}
	return true;
}
