#include "world/internet/repositories.h"

#include <string.h>

#include "base/file.h"
#include "world/internet/site.h"

bool repositories_check(const struct world *world, const struct document *document,
			json_t *definition, struct error *err)
{
	json_t *repositories = json_object_get(definition, "git"), *value;
	const char *name;

	json_object_foreach (repositories, name, value) {
		const char *start = json_is_null(value) ? "" : json_string_value(value);

		if (!tree_path_is_valid(name) || string_ends(name, ".git") || !start)
			return document_fail(document, repositories, name, err, ERR_BAD_VALUE,
					     "a repository has a name such as team/app, without "
					     ".git, and starts as workspace, a folder, or nothing");
		if (start[0] && !string_is(start, REPOSITORY_WORKSPACE) &&
		    !site_check_folder(world, document, repositories, name, err))
			return false;
	}
	return true;
}

const char *repositories_find(const json_t *definition, const char *name)
{
	const json_t *start = json_object_get(json_object_get(definition, "git"), name);

	return json_is_null(start) ? "" : json_string_value(start);
}

static bool is_of_git(const char *path)
{
	return path_is_within(path, ".git") || strstr(path, "/.git/") || string_ends(path, "/.git");
}

void repositories_add_start(struct tree *tree, const char *to, const struct instance *instance,
			    const char *start)
{
	OWNED(tree) struct tree filled = { 0 };
	bool is_workspace = string_is(start, REPOSITORY_WORKSPACE);
	const struct tree *from = is_workspace ? &instance->workspace : &filled;

	if (!is_workspace) {
		OWNED(str) char *folder = site_folder(start);

		site_add_filled(&filled, instance, folder);
	}

	bool has_history = is_workspace && tree_find(from, ".git/HEAD");

	for (size_t i = 0; i < from->count; i++) {
		const struct tree_entry *entry = &from->entries[i];
		OWNED(str) char *path = path_join(to, entry->path);
		bool is_wanted =
			has_history
				? entry->kind == TREE_FILE && path_is_within(entry->path, ".git")
				: (entry->kind == TREE_FILE || entry->kind == TREE_LINK) &&
					  !is_of_git(entry->path);

		if (is_wanted && (has_history || !is_workspace ||
				  secret_set_is_empty(instance_secrets_in(instance, entry->path))))
			tree_add(tree, path, entry->kind, entry->mode)->content =
				buffer_clone(&entry->content);
	}
}
