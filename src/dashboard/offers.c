#include "dashboard/offers.h"

#include <string.h>

#include "base/file.h"
#include "broker/config.h"
#include "dashboard/codes.h"
#include "model/codes.h"
#include "model/settings.h"
#include "world/world.h"

#define SCRIPT_SUFFIX ".jsonl"
#define WORLD_SCRIPTS "scripts/"

static bool check_config(const char *path, struct error *err)
{
	OWNED(document) struct document config = { 0 };
	struct model_settings settings;

	if (!config_load(&config, path, err))
		return false;
	if (!json_object_get(config.root, "model"))
		return true;
	if (model_settings_read(config.root, &settings, err)) {
		model_settings_free(&settings);
		return true;
	}
	if (!error_is(err, ERR_PAID_NOT_ALLOWED))
		return error_wrap(err, "%s", path);
	return error_set(err, ERR_PAID_NOT_ALLOWED,
			 "%s: %.100s is a paid provider, and the dashboard never starts one; use "
			 "`agent-cage run`",
			 path, json_get_text(config.root, "model"));
}

static const struct offer *find(const struct offers *offers, const json_t *choice)
{
	for (size_t i = 0; i < offers->count; i++)
		if (json_equal(offers->all[i].choice, choice))
			return &offers->all[i];
	return NULL;
}

/* Takes ownership of the offer. */
static bool add(struct offers *offers, struct offer offer, const char *word, struct error *err)
{
	bool is_new = !find(offers, offer.choice);

	*ARRAY_PUSH(offers->all, offers->count) = offer;
	return is_new ||
	       error_set(err, ERR_USAGE, "%s: another offer has the same name; rename one", word);
}

/* `file` names the offer, and `script` is what the run is given. */
static bool add_script(struct offers *offers, const struct world *world, const char *file,
		       const char *script, struct error *err)
{
	const char *name = path_name(file);
	const struct offer offer = {
		.choice = json_pack("{s:o, s:o}", "world", json_from_text(world->name), "script",
				    json_from_bytes(name, strlen(name) - strlen(SCRIPT_SUFFIX))),
		.world = string_copy(world->folder),
		.script = string_copy(script),
	};

	return add(offers, offer, file, err);
}

/* Its scripts are its agents', and mean nothing alone. */
static bool add_swarm(struct offers *offers, const struct world *world, const char *word,
		      struct error *err)
{
	const struct offer offer = {
		.choice = json_pack("{s:o}", "world", json_from_text(world->name)),
		.world = string_copy(world->folder),
	};

	return add(offers, offer, word, err);
}

static bool add_world(struct offers *offers, const char *word, const char *const *words,
		      struct error *err)
{
	OWNED(world) struct world world = { 0 };
	size_t before = offers->count;

	if (!world_load(&world, word, err))
		return false;
	if (json_object_get(world.root, "agents"))
		return add_swarm(offers, &world, word, err);
	for (size_t i = 0; i < world.tree.count; i++) {
		const char *path = world.tree.entries[i].path;
		OWNED(str) char *whole = path_join(world.folder, path);

		if (string_starts(path, WORLD_SCRIPTS) && string_ends(path, SCRIPT_SUFFIX) &&
		    path_name(path) == path + strlen(WORLD_SCRIPTS) &&
		    !add_script(offers, &world, whole, whole, err))
			return false;
	}
	for (; *words; words++)
		if (string_ends(*words, SCRIPT_SUFFIX) &&
		    !add_script(offers, &world, *words, *words, err))
			return false;
	return offers->count > before ||
	       error_set(err, ERR_USAGE, "%s has no scripts of its own; name a .jsonl file too",
			 word);
}

static bool add_config(struct offers *offers, const char *path, struct error *err)
{
	const struct offer offer = {
		.choice = json_pack("{s:o}", "config", json_from_text(path_name(path))),
		.config = string_copy(path),
	};

	return add(offers, offer, path, err) && check_config(path, err);
}

static bool is_config(const char *word)
{
	return file_exists(AT_FDCWD, word) && !file_is_folder(AT_FDCWD, word) &&
	       !string_starts(path_name(word), "world.");
}

bool offers_load(struct offers *offers, const char *const *words, struct error *err)
{
	const char *script = NULL;
	bool has_world = false;

	(void)unsetenv(MODEL_ALLOW_PAID_ENV);
	for (const char *const *word = words; *word; word++) {
		if (string_ends(*word, SCRIPT_SUFFIX)) {
			script = *word;
			if (access(script, R_OK) < 0)
				return error_set(err, ERR_NOT_FOUND, "%s: %m", script);
		} else if (is_config(*word)) {
			if (!add_config(offers, *word, err))
				return false;
		} else {
			has_world = true;
			if (!add_world(offers, *word, words, err))
				return false;
		}
	}
	return !script || has_world ||
	       error_set(err, ERR_USAGE, "%s needs a world to be played in; name one too", script);
}

void offers_free(struct offers *offers)
{
	for (size_t i = 0; i < offers->count; i++) {
		json_decref(offers->all[i].choice);
		free(offers->all[i].world);
		free(offers->all[i].script);
		free(offers->all[i].config);
	}
	free(offers->all);
	*offers = (struct offers){ 0 };
}

json_t *offers_describe(const struct offers *offers)
{
	json_t *list = json_array();

	for (size_t i = 0; i < offers->count; i++)
		json_push(list, json_incref(offers->all[i].choice));
	return list;
}

bool offers_choose(const struct offers *offers, const json_t *choice, const struct offer **offer,
		   struct error *err)
{
	*offer = find(offers, choice);
	if (!*offer)
		return error_set(err, ERR_NOT_OFFERED,
				 "the body must be one of the `offers` of GET /api/state, which "
				 "come from the command line of `agent-cage dashboard`");
	return !(*offer)->config || check_config((*offer)->config, err);
}
