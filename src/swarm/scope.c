#include "swarm/scope.h"

#include <fnmatch.h>
#include <string.h>

#include "base/file.h"

json_t *scope_tidy(const json_t *paths)
{
	json_t *tidy = json_array();

	for (size_t i = 0; i < json_array_size(paths); i++) {
		const char *path = json_string_value(json_array_get(paths, i));

		json_push(tidy, json_from_bytes(path, strlen(path) - string_ends(path, "/")));
	}
	return tidy;
}

static bool covers(const char *entry, const char *path)
{
	return string_is(entry, ".") || path_is_within(path, entry) ||
	       fnmatch(entry, path, FNM_LEADING_DIR) == 0;
}

static bool lies_under(const char *entry, const char *folder)
{
	return string_is(folder, ".") || path_is_within(entry, folder);
}

static bool some_entry(const json_t *agent, const char *path, bool writes,
		       bool (*test)(const char *entry, const char *path))
{
	const json_t *lists[] = { json_object_get(agent, "scope"),
				  writes ? NULL : json_object_get(agent, "reads") };

	for (size_t list = 0; list < COUNT_OF(lists); list++)
		for (size_t i = 0; i < json_array_size(lists[list]); i++) {
			const char *entry = json_string_value(json_array_get(lists[list], i));

			if (entry && test(entry, path))
				return true;
		}
	return false;
}

bool scope_allows(const json_t *agent, const char *path, bool writes)
{
	return some_entry(agent, path, writes, covers);
}

bool scope_leads_through(const json_t *agent, const char *folder, bool writes)
{
	return some_entry(agent, folder, writes, lies_under);
}
