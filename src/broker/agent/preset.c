#include "broker/agent/preset.h"

#include <ctype.h>
#include <string.h>

#include "base/paths.h"
#include "broker/agent/keys.h"

#define WORD_LENGTH_LIMIT 64
#define WITH_LIMIT 16
#define SUFFIX ".yaml"

/* Letters, digits and `marks`, and no mark first. */
static bool is_word(const char *text, size_t length, const char *marks)
{
	for (size_t i = 0; i < length; i++)
		if (!isalnum((unsigned char)text[i]) && !(i && text[i] && strchr(marks, text[i])))
			return false;
	return length && length <= WORD_LENGTH_LIMIT;
}

static bool is_name(const char *name)
{
	return is_word(name, strlen(name), "._-");
}

bool preset_is_package_name(const char *name, bool may_have_scope)
{
	const char *slash = strchr(name, '/');

	if (!may_have_scope || name[0] != '@' || !slash)
		return is_name(name);
	return is_word(name + 1, (size_t)(slash - name - 1), "._-") && is_name(slash + 1);
}

/* To npm and pip, 1.tgz and 1.zip are files, and to npm 1.x is a range. */
static bool is_version(const char *version)
{
	for (const char *dot = version; (dot = strchr(dot, '.')); dot++)
		if (!isdigit((unsigned char)dot[1]) && !string_starts(dot, ".post") &&
		    !string_starts(dot, ".dev"))
			return false;
	return isdigit((unsigned char)version[0]) && is_word(version, strlen(version), ".+-");
}

static bool check_pin(const struct preset *preset, const char *name, const json_t *version,
		      struct error *err)
{
	bool is_npm = string_is(json_get_text(preset->package, "registry"), "npm");

	if (!preset_is_package_name(name, is_npm))
		return document_fail(&preset->document, preset->package, NULL, err, ERR_BAD_PRESET,
				     "'%.80s' is not a package's name; a URL or a path cannot be "
				     "installed",
				     name);
	if (is_version(json_string_value(version)))
		return true;
	error_fill(err, ERR_BAD_PRESET, "'%.80s' is not one exact version, such as 1.2.3",
		   json_string_value(version));
	if (document_line(&preset->document, version, NULL))
		document_locate(&preset->document, version, NULL, err);
	return false;
}

static bool check_package(const struct preset *preset, struct error *err)
{
	json_t *package = preset->package, *with = json_object_get(package, "with"), *value;
	const char *name;

	if (!check_pin(preset, json_get_text(package, "name"), json_object_get(package, "version"),
		       err))
		return false;
	if (json_object_size(with) > WITH_LIMIT)
		return document_fail(&preset->document, with, NULL, err, ERR_TOO_LARGE,
				     "more than %d further packages", WITH_LIMIT);
	json_object_foreach (with, name, value)
		if (!check_pin(preset, name, value, err))
			return false;
	json_object_foreach (json_object_get(package, "runtime"), name, value) {
		const char *text = json_string_value(value);

		if (!isdigit((unsigned char)text[0]) || text[strspn(text, "0123456789.")])
			return document_fail(&preset->document, value, NULL, err, ERR_BAD_PRESET,
					     "'%s' must be a version such as \"3.10\"", name);
	}
	return true;
}

bool preset_check(struct preset *preset, const char *version, struct error *err)
{
	const struct document *document = &preset->document;
	json_t *root = document->root;

	if (!keys_check(document, root, preset_keys, err))
		return false;
	preset->name = json_get_text(root, "name");
	if (!is_name(preset->name))
		return document_fail(document, root, "name", err, ERR_BAD_PRESET,
				     "'name' must be 1 to 64 letters, digits and . _ -");
	if (json_array_size(json_object_get(root, "command")) == 0)
		return document_fail(document, root, NULL, err, ERR_BAD_PRESET,
				     "a preset needs a 'command'");
	if (!json_object_size(json_object_get(root, "package")))
		return !version ||
		       error_set(err, ERR_BAD_PRESET, "%s names no package, so it has no versions",
				 document->path);
	preset->package = json_object_get(root, "package");
	json_set_text(preset->package, "version", version);
	return check_package(preset, err);
}

static bool ends_as_file(const char *text)
{
	return string_ends(text, SUFFIX) || string_ends(text, ".yml") || string_ends(text, ".json");
}

/* The version that follows the name, or NULL. */
static const char *version_in(const char *asked)
{
	const char *at = strrchr(path_name(asked), '@');

	return at && !ends_as_file(asked) ? at + 1 : NULL;
}

static char *without_version(const char *asked)
{
	const char *version = version_in(asked);

	return string_copy_bytes(asked, version ? (size_t)(version - asked - 1) : strlen(asked));
}

bool preset_is_file(const char *asked)
{
	OWNED(str) char *name = without_version(asked);

	return strchr(name, '/') || ends_as_file(name);
}

void preset_list(struct names *names)
{
	OWNED(str) char *folder = paths_shipped("agents");
	OWNED(names) struct names files = { 0 };
	struct error ignored;

	if (!folder || !file_list(AT_FDCWD, folder, &files, &ignored))
		return;
	for (size_t i = 0; i < files.count; i++)
		if (string_ends(files.items[i], SUFFIX))
			names_add(names, string_copy_bytes(files.items[i], strlen(files.items[i]) -
										   strlen(SUFFIX)));
}

static bool refuse_name(const char *name, struct error *err)
{
	OWNED(names) struct names shipped = { 0 };

	preset_list(&shipped);
	error_fill(err, ERR_AGENT_UNKNOWN, "no agent is named '%.80s'; name ", name);
	for (size_t i = 0; i < shipped.count; i++)
		error_append(err, "%s, ", shipped.items[i]);
	error_append(err, "or a preset's file");
	return false;
}

bool preset_load(struct preset *preset, const char *asked, struct error *err)
{
	OWNED(str) char *name = without_version(asked);
	OWNED(str) char *shipped = string_format("agents/%s" SUFFIX, name);
	OWNED(str) char *path = preset_is_file(asked) ? string_copy(name) : paths_shipped(shipped);

	preset->asked = string_copy(asked);
	if (!path)
		return refuse_name(name, err);
	return document_load(&preset->document, path, err) &&
	       preset_check(preset, version_in(asked), err);
}

void preset_free(struct preset *preset)
{
	document_free(&preset->document);
	free(preset->asked);
}
