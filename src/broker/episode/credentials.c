#include "broker/episode/credentials.h"

#include <string.h>
#include <sys/stat.h>

#include "broker/episode/mount_keys.h"
#include "model/provider/presets.h"

#define KEY_FILE_MAX (256 * KIB)
#define OWN_KEY_MIN 8	 /* anything shorter turns up by chance */
#define OTHER_KEY_MIN 20 /* anything shorter is a placeholder for a local server */

static bool file_holds(const char *path, const char *key)
{
	OWNED(buffer) struct buffer content = { 0 };
	struct error ignored;
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	       (size_t)status.st_size <= KEY_FILE_MAX &&
	       file_read(AT_FDCWD, path, KEY_FILE_MAX, &content, &ignored) &&
	       memmem(buffer_text(&content), content.length, key, strlen(key));
}

/* Only the top of a folder is searched: that is where .env and auth.json lie. */
static bool check_mount(const char *source, const char *key, struct error *err)
{
	OWNED(names) struct names entries = { 0 };
	struct error ignored;

	if (!file_list(AT_FDCWD, source, &entries, &ignored))
		names_add(&entries, NULL);
	for (size_t i = 0; i < entries.count; i++) {
		OWNED(str)
		char *path = entries.items[i] ? path_join(source, entries.items[i])
					      : string_copy(source);

		if (file_holds(path, key))
			return error_set(err, ERR_MOUNT_REFUSED,
					 "%s holds a provider's key; mount a narrower folder",
					 path);
	}
	return true;
}

static bool check_guards(const json_t *guards, const char *key, struct error *err)
{
	for (size_t i = 0; i < json_array_size(guards); i++) {
		const json_t *mounts = json_object_get(json_array_get(guards, i), "mounts");

		for (size_t j = 0; j < json_array_size(mounts); j++)
			if (!check_mount(mount_of_item(json_array_get(mounts, j)).source, key, err))
				return false;
	}
	return true;
}

static bool check_variable(const struct run_plan *plan, const char *variable, size_t shortest,
			   struct error *err)
{
	const char *key = variable ? getenv(variable) : NULL, *name;
	json_t *value;

	if (!key || strlen(key) < shortest)
		return true;
	json_object_foreach (plan->config, name, value) {
		OWNED(buffer) struct buffer text = { 0 };

		json_add_compact(&text, value);
		if (strstr(buffer_text(&text), key))
			return error_set(
				err, ERR_KEY_EXPOSED,
				"'%s' holds the key in %s; a key is added outside the jail, "
				"so put any other text here",
				name, variable);
	}
	for (size_t i = 0; i < plan->spec.mount_count; i++)
		if (!check_mount(plan->mounts[i].source, key, err))
			return false;
	/* A replay starts no guard, and its record may be a stranger's. */
	return plan->original || check_guards(json_object_get(plan->config, "guards"), key, err);
}

bool credentials_check_keys(const struct run_plan *plan, const struct model_settings *settings,
			    struct error *err)
{
	const json_t *variables = settings->additions.key_envs;

	for (size_t i = 0; i < json_array_size(variables); i++)
		if (!check_variable(plan, json_string_value(json_array_get(variables, i)),
				    OWN_KEY_MIN, err))
			return false;
	return true;
}

bool credentials_check(struct run_plan *plan, struct error *err)
{
	for (const struct model_preset *preset = model_presets; preset->name; preset++)
		if (!check_variable(plan, preset->key_env, OTHER_KEY_MIN, err))
			return false;
	return credentials_check_keys(plan, &plan->settings, err);
}
