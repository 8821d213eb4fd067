#include "dashboard/offers.h"

#include <string.h>

#include "dashboard/codes.h"
#include "study/preview.h"

static bool check_config(const char *path, struct error *err)
{
	if (preview_config(path, err))
		return true;
	return error_is(err, ERR_PAID_NOT_ALLOWED) &&
	       error_set(err, ERR_PAID_NOT_ALLOWED, "%s: " OFFERS_NEVER_PAID, path);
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

static bool add_script(struct offers *offers, const struct world_preview *world, const char *script,
		       struct error *err)
{
	const char *name = path_name(script);
	const struct offer offer = {
		.choice = json_pack(
			"{s:o, s:o}", "world", json_from_text(world->name), "script",
			json_from_bytes(name, strlen(name) - strlen(PREVIEW_SCRIPT_SUFFIX))),
		.world = string_copy(world->folder),
		.script = string_copy(script),
	};

	return add(offers, offer, script, err);
}

/* Its scripts are its agents', and mean nothing alone. */
static bool add_swarm(struct offers *offers, const struct world_preview *world, const char *word,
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
	OWNED(world_preview) struct world_preview world = { 0 };
	size_t before = offers->count;

	if (!preview_world(word, &world, err))
		return false;
	if (world.is_swarm)
		return add_swarm(offers, &world, word, err);
	for (size_t i = 0; i < world.scripts.count; i++)
		if (!add_script(offers, &world, world.scripts.items[i], err))
			return false;
	for (; *words; words++)
		if (string_ends(*words, PREVIEW_SCRIPT_SUFFIX) &&
		    !add_script(offers, &world, *words, err))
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

	preview_forbid_paid();
	for (const char *const *word = words; *word; word++) {
		if (string_ends(*word, PREVIEW_SCRIPT_SUFFIX)) {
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

void offers_unload(struct offers *offers)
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
