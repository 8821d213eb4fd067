#include "broker/agent/npm_lock.h"

#include <string.h>

#include "broker/agent/preset.h"

#define MODULES "node_modules/"

static const char *const dependency_kinds[] = { "dependencies", "optionalDependencies",
						"peerDependencies", "devDependencies", NULL };

static bool is_in_modules(const char *path)
{
	return string_starts(path, MODULES) && !strstr(path, "/../") && !string_ends(path, "/..") &&
	       !strpbrk(path, ":#?\\");
}

/* A package may link to a folder of its own. */
static bool is_allowed_source(const char *source)
{
	return string_starts(source, "https://") || string_starts(source, "http://") ||
	       is_in_modules(source);
}

/* JavaScript makes text of a list, too. */
static bool is_text_or_absent(const json_t *package, const char *key)
{
	return !json_object_get(package, key) || json_get_text(package, key);
}

/* Without a source, npm fetches NAME@VERSION, and would take a path in either. */
static bool is_allowed(const json_t *package)
{
	const char *source = json_get_text(package, "resolved");
	const char *name = json_get_text(package, "name");
	const char *version = json_get_text_or(package, "version", "0");

	if (source)
		return is_allowed_source(source);
	return is_text_or_absent(package, "resolved") && is_text_or_absent(package, "name") &&
	       is_text_or_absent(package, "version") &&
	       (!name || preset_is_package_name(name, true)) && version[0] != '.' &&
	       !strpbrk(version, "/:\\");
}

const char *npm_lock_find_foreign(const json_t *lock)
{
	const char *place;
	json_t *package;

	json_object_foreach (json_object_get(lock, "packages"), place, package)
		if (place[0] && (!is_in_modules(place) || !is_allowed(package)))
			return place;
	return NULL;
}

/* As Node.js looks for it: beneath `place`, and then beneath each folder above. */
static bool is_in_reach(const json_t *packages, const char *place, const char *name)
{
	OWNED(str) char *folder = string_format("%s/", place);

	for (size_t length = strlen(folder) + 1; length--;) {
		if (length && folder[length - 1] != '/')
			continue;

		OWNED(str)
		char *path = string_format("%.*s" MODULES "%s", (int)length, folder, name);

		if (json_object_get(packages, path))
			return true;
	}
	return false;
}

static void close_dependencies(const json_t *packages, const char *place, json_t *dependencies)
{
	const char *name;
	json_t *wanted;
	void *next;

	json_object_foreach_safe (dependencies, next, name, wanted) {
		if (is_in_reach(packages, place, name))
			json_set_text(dependencies, name, "*");
		else
			(void)json_object_del(dependencies, name);
	}
}

void npm_lock_close(json_t *lock)
{
	json_t *packages = json_object_get(lock, "packages"), *package;
	const char *place;

	json_object_foreach (packages, place, package) {
		/* With this mark, npm would follow the package's own lock file instead. */
		(void)json_object_del(package, "hasShrinkwrap");
		for (const char *const *kind = dependency_kinds; place[0] && *kind; kind++)
			close_dependencies(packages, place, json_object_get(package, *kind));
	}
}
