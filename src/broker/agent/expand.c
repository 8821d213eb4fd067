#include "broker/agent/expand.h"

#include <glob.h>
#include <string.h>

#include "broker/agent/installed.h"
#include "broker/agent/interpreter.h"
#include "broker/agent/keys.h"
#include "cage/image/image.h"

struct expansion {
	struct run_plan *plan;
	struct preset preset;
	json_t *manifest;
	char *files; /* on the host; NULL without a package */
};

static void drop_expansion(struct expansion *expansion)
{
	preset_free(&expansion->preset);
	json_decref(expansion->manifest);
	free(expansion->files);
}

/* Mappings merge key by key. The user's values are kept themselves, and with them their lines. */
static json_t *merged(json_t *ours, json_t *users)
{
	const char *key;
	json_t *value;

	if (!users || (json_is_null(users) && json_is_object(ours)))
		return json_deep_copy(ours);
	if (!json_is_object(ours) || !json_is_object(users))
		return json_incref(users);

	json_t *both = json_deep_copy(ours);

	json_object_foreach (users, key, value)
		json_put(both, key, merged(json_object_get(ours, key), value));
	return both;
}

static void merge_key(const struct expansion *expansion, const char *key)
{
	json_t *config = expansion->plan->config;
	json_t *ours = json_object_get(expansion->preset.document.root, key);

	if (ours)
		json_put(config, key, merged(ours, json_object_get(config, key)));
}

/* An older npm installs the build for musl beside the one for glibc, and it sorts first. */
static const char *best_match(const glob_t *found, size_t skipped)
{
	for (size_t i = 0; i < found->gl_pathc; i++)
		if (!strstr(found->gl_pathv[i] + skipped, "-musl"))
			return found->gl_pathv[i] + skipped;
	return found->gl_pathv[0] + skipped;
}

/* A package's folders are named for the processor, so a path under /agent may be a pattern. */
static bool resolve(const struct expansion *expansion, const char *word, char **resolved,
		    struct error *err)
{
	OWNED(buffer) struct buffer pattern = { 0 };
	glob_t found = { 0 };

	if (!expansion->files || !string_starts(word, INSTALLED_IN_JAIL "/") ||
	    !strchr(word, '*')) {
		*resolved = string_copy(word);
		return true;
	}
	for (const char *at = expansion->files; *at; at++)
		buffer_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
	buffer_add_text(&pattern, word + strlen(INSTALLED_IN_JAIL));

	bool matched = glob(pattern.data, 0, NULL, &found) == 0 &&
		       string_starts(found.gl_pathv[0], expansion->files);

	if (matched)
		*resolved = string_format(INSTALLED_IN_JAIL "%s",
					  best_match(&found, strlen(expansion->files)));
	globfree(&found);
	return matched || error_set(err, ERR_BAD_PRESET,
				    "%s has no %.200s; this version may be laid out otherwise, or "
				    "have no build for this processor",
				    expansion->preset.asked, word);
}

static bool resolve_command(const struct expansion *expansion, struct error *err)
{
	json_t *config = expansion->plan->config, *command = json_object_get(config, "command");
	OWNED(json) json_t *words = json_array();

	for (size_t i = 0; i < json_array_size(command); i++) {
		OWNED(str) char *word = keys_scalar(json_array_get(command, i)), *resolved = NULL;

		if (!resolve(expansion, word, &resolved, err))
			return false;
		json_push(words, json_from_text(resolved));
	}
	json_put(config, "command", MOVE(words, NULL));
	return true;
}

static bool extend_path(const struct expansion *expansion, struct error *err)
{
	const json_t *folders = json_object_get(expansion->preset.document.root, "path");

	for (size_t i = 0; i < json_array_size(folders); i++) {
		OWNED(str) char *folder = NULL;

		if (!resolve(expansion, json_string_value(json_array_get(folders, i)), &folder,
			     err))
			return false;
		buffer_printf(&expansion->plan->agent_path, ":%s", folder);
	}
	return true;
}

/* The record has the digest of what is installed, so no mount may change what /agent shows. */
static bool add_mounts(const struct expansion *expansion, struct error *err)
{
	const json_t *runtime = json_object_get(expansion->manifest, "runtime");
	json_t *config = expansion->plan->config, *given = json_object_get(config, "mounts");
	OWNED(json)
	json_t *ours = json_pack("[{s:o, s:s}]", "source", json_from_text(expansion->files),
				 "target", INSTALLED_IN_JAIL);

	(void)json_array_extend(ours, json_object_get(runtime, "mounts"));

	OWNED(json) json_t *mounts = json_copy(ours);

	for (size_t i = 0; i < json_array_size(given); i++) {
		json_t *mount = json_array_get(given, i);
		bool is_ours = false; /* as in the config that a run recorded */

		for (size_t j = 0; j < json_array_size(ours); j++)
			is_ours |= json_equal(mount, json_array_get(ours, j));
		if (is_ours)
			continue;
		if (path_is_within(json_get_text_or(mount, "target", ""), INSTALLED_IN_JAIL)) {
			error_fill(err, ERR_BAD_MOUNT,
				   "the agent is mounted at " INSTALLED_IN_JAIL
				   "; choose another target");
			return run_plan_blame(expansion->plan, mount, err);
		}
		json_push(mounts, json_incref(mount));
	}
	json_put(config, "mounts", MOVE(mounts, NULL));
	return true;
}

static json_t *describe(const struct expansion *expansion)
{
	const struct preset *preset = &expansion->preset;
	const json_t *runtime = json_object_get(expansion->manifest, "runtime");
	OWNED(str) char *text = json_dumps(preset->document.root, JSON_COMPACT | JSON_SORT_KEYS);
	json_t *out = json_object();

	json_set_text(out, "name", preset->name);
	json_set_text(out, "package", json_get_text(preset->package, "name"));
	json_set_text(out, "version", json_get_text(preset->package, "version"));
	json_set_text(out, "digest", json_get_text(expansion->manifest, "digest"));
	json_set_text(out, "sha256", hash_to_hex(hash_bytes(text, strlen(text))).text);
	json_set_text(out, "runtime", json_get_text(runtime, "program"));
	json_set_text(out, "runtimeVersion", json_get_text(runtime, "version"));
	json_set_text(out, "worldTools",
		      json_get_text_or(preset->document.root, "worldTools", "command"));
	return out;
}

static bool find_agent(struct expansion *expansion, const char *asked, struct error *err)
{
	if (!preset_load(&expansion->preset, asked, err))
		return false;
	if (!json_object_get(expansion->plan->config, "model"))
		return error_set(err, ERR_BAD_CONFIG,
				 "%s needs a model; give --model PROVIDER/NAME, or the key 'model'",
				 expansion->preset.name);
	if (!expansion->preset.package)
		return true;

	OWNED(str) char *folder = installed_folder(&expansion->preset);

	expansion->files = path_join(folder, INSTALLED_FILES);
	/* Reading looks at each of its files, which would be slow for a thousand cells. */
	expansion->manifest = json_incref(json_object_get(expansion->plan->agents_read, folder));
	if (expansion->manifest)
		return true;
	expansion->plan->agent_files = installed_hold(expansion->files);
	if (!installed_read(&expansion->preset, &expansion->manifest, err))
		return false;
	if (expansion->plan->agents_read)
		(void)json_object_set_nocheck(expansion->plan->agents_read, folder,
					      expansion->manifest);
	return true;
}

bool agent_expand(struct run_plan *plan, struct error *err)
{
	const json_t *asked = json_object_get(plan->config, "agent");
	OWNED(expansion) struct expansion expansion = { plan };

	if (!asked)
		return true;
	if (!find_agent(&expansion, json_string_value(asked), err))
		return (error_is(err, ERR_AGENT_UNKNOWN) || error_is(err, ERR_NOT_FOUND)) &&
		       run_plan_blame(plan, asked, err);
	for (const struct key *key = program_keys; key->name; key++)
		merge_key(&expansion, key->name);
	merge_key(&expansion, "env");
	merge_key(&expansion, "limits");
	if (!json_object_get(plan->config, "scratchHome"))
		json_set_bool(plan->config, "scratchHome", true);
	json_put(plan->start, "preset", describe(&expansion));
	return resolve_command(&expansion, err) && extend_path(&expansion, err) &&
	       (!expansion.files || add_mounts(&expansion, err));
}

bool agent_check_image(struct run_plan *plan, struct error *err)
{
	const json_t *preset = json_object_get(plan->start, "preset");
	const char *program = json_get_text(preset, "runtime");

	if (!plan->image || !program || !interpreter_is_in_system(program))
		return true;

	OWNED(str) char *root = image_root(plan->image);
	OWNED(str) char *path = string_format("%s%s", root, program);

	/* The image's own is what will run, and we do not know its version. */
	(void)json_object_del(json_object_get(plan->start, "preset"), "runtimeVersion");
	return file_exists(AT_FDCWD, path) ||
	       error_set(err, ERR_AGENT_RUNTIME_MISSING,
			 "%s runs on %s, which the image %s lacks; add its package to the image",
			 json_get_text(preset, "name"), program, plan->image);
}
