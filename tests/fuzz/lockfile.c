/* npm's lock file, into which an agent's package can write. */
#include <string.h>

#include "broker/agent/npm_lock.h"
#include "fuzz.h"

static void require_nothing_to_resolve(const json_t *package)
{
	const char *name;
	json_t *wanted;

	REQUIRE(!json_object_get(package, "hasShrinkwrap"));
	json_object_foreach (json_object_get(package, "dependencies"), name, wanted)
		REQUIRE(string_is(json_string_value(wanted), "*"));
}

bool fuzz_lockfile(const char *bytes, size_t size)
{
	OWNED(json) json_t *lock = NULL;
	struct error err;
	const char *place;
	json_t *package;

	if (!json_parse_foreign(bytes, size, &lock, &err) || npm_lock_find_foreign(lock))
		return false;
	npm_lock_close(lock);
	json_object_foreach (json_object_get(lock, "packages"), place, package) {
		const char *source = json_get_text(package, "resolved");

		if (!place[0])
			continue;
		REQUIRE(place[0] != '/' && !strstr(place, "/../"));
		REQUIRE(!source || string_starts(source, "http") ||
			(string_starts(source, "node_modules/") && !strstr(source, "/../")));
		REQUIRE(source || !strchr(json_get_text_or(package, "version", ""), '/'));
		require_nothing_to_resolve(package);
	}
	return true;
}
