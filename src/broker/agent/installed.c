#include "broker/agent/installed.h"

#include <string.h>

#include "base/hash.h"
#include "base/paths.h"

char *installed_folder(const struct preset *preset)
{
	OWNED(str) char *text = json_dumps(preset->package, JSON_COMPACT | JSON_SORT_KEYS);
	OWNED(str)
	char *name = string_format("agents/%s-%s-%.8s",
				   path_name(json_get_text(preset->package, "name")),
				   json_get_text(preset->package, "version"),
				   hash_to_hex(hash_bytes(text, strlen(text))).text);

	return paths_cache(name);
}

bool installed_read(const struct preset *preset, json_t **manifest, struct error *err)
{
	OWNED(str) char *folder = installed_folder(preset);
	OWNED(str) char *path = path_join(folder, INSTALLED_MANIFEST);
	OWNED(str) char *files = path_join(folder, INSTALLED_FILES);
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *read = NULL;

	if (!file_read(AT_FDCWD, path, MIB, &text, err) ||
	    !json_parse(buffer_text(&text), text.length, &read, err) ||
	    !json_get_text(read, "digest") || !file_is_folder(AT_FDCWD, files))
		return error_set(err, ERR_AGENT_NOT_INSTALLED,
				 "%s %s is not installed; run: agent-cage agent install %s",
				 preset->name, json_get_text(preset->package, "version"),
				 preset->asked);

	const char *program = json_get_text(json_object_get(read, "runtime"), "program");

	if (program && !file_exists(AT_FDCWD, program))
		return error_set(
			err, ERR_AGENT_NOT_INSTALLED,
			"%s was installed for %s, which is gone; run: agent-cage agent install %s",
			preset->name, program, preset->asked);
	*manifest = MOVE(read, NULL);
	return true;
}
