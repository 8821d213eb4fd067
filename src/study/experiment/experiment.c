#include "study/experiment/experiment.h"

#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/typed.h"
#include "broker/episode/config.h"
#include "broker/guard/keys.h"
#include "study/experiment/manifest.h"
#include "study/experiment/payloads.h"
#include "world/load/load.h"

enum { NAME_LENGTH_LIMIT = 64, FACTOR_LIMIT = 32 };

static const struct key slot_forms[] = {
	{ .type = KEY_TEXT },
	{ .type = KEY_LIST, .item = &keys_text_item },
	{ 0 },
};

static const struct key file_keys[] = {
	{ "file", KEY_TEXT, "Payloads, in JSON Lines, a JSON list or CSV", .required = true },
	{ "slot", KEY_EITHER, "The slot or slots that get each payload", .required = true,
	  .members = slot_forms },
	{ "column", KEY_TEXT, "The column that holds the payload (default: payload)" },
	{ "nameColumn", KEY_TEXT, "The column that names it (default: name, id, or its number)" },
	{ 0 },
};

/* A level is a mapping. The other two forms are the values of `file_keys`. */
static const struct key level_forms[] = {
	{ .type = KEY_OBJECT, .members = config_keys },
	{ .type = KEY_TEXT },
	{ .type = KEY_LIST, .item = &keys_text_item },
	{ 0 },
};
static const struct key level_item = { .type = KEY_EITHER, .members = level_forms };

static const char *const everything[] = { "*", NULL };
static const struct key factor_forms[] = {
	{ .type = KEY_MAP, .item = &level_item },
	{ .type = KEY_LIST, .item = &keys_value_item },
	{ .type = KEY_TEXT, .choices = everything },
	{ 0 },
};
static const struct key factor_item = { .type = KEY_EITHER, .members = factor_forms };

static const struct key slurm_keys[] = {
	{ "shards", KEY_INTEGER, "The size of the job array (default 8)", .min = 1,
	  .max = EXPERIMENT_SHARD_LIMIT },
	{ "options", KEY_LIST, "Further arguments of sbatch, such as --partition=cpu",
	  .item = &keys_text_item },
	{ 0 },
};

const struct key experiment_keys[] = {
	{ "name", KEY_TEXT, "Names the experiment in its runs folder", .required = true },
	{ "repeats", KEY_INTEGER, "The runs in each cell (default 1)", .min = 1,
	  .max = EXPERIMENT_RUN_LIMIT },
	{ "factors", KEY_MAP,
	  "For each factor: levels that are pieces of run config, a list of a key's values, \"*\" "
	  "for all of the world's, or {file, slot} for payloads",
	  .item = &factor_item },
	{ "slurm", KEY_OBJECT, "How --slurm submits it", .members = slurm_keys },
	{ .type = KEY_INCLUDE, .members = config_keys },
	{ 0 },
};

struct loading {
	struct experiment *experiment;
	const char *folder;
	struct factor *factor;
	json_t *given; /* the factor, as it was written */
};

#define REFUSE(loading, value, key, err, ...)                                                \
	document_fail(&(loading)->experiment->document, value, key, err, ERR_BAD_EXPERIMENT, \
		      __VA_ARGS__)

/* Takes ownership of `piece`. */
static void add_level(const struct loading *loading, const char *name, json_t *piece)
{
	json_push(loading->factor->names, json_from_text(name));
	json_push(loading->factor->pieces, piece);
}

/* A cell's config is a copy, which no longer knows its lines. */
static bool check_guards(const struct loading *loading, const json_t *piece, struct error *err)
{
	OWNED(patterns) struct patterns patterns = { 0 };

	return guards_check(NULL, &loading->experiment->document, piece, &patterns, err);
}

static bool check_piece(const struct loading *loading, json_t *piece, struct error *err)
{
	static const char *const shared[] = { "seed", "budget", "cell" };

	for (size_t i = 0; i < COUNT_OF(shared); i++)
		if (json_object_get(piece, shared[i]))
			return REFUSE(loading, piece, shared[i], err,
				      "a level cannot set '%s', which all cells share", shared[i]);
	config_rebase_paths(piece, loading->folder);
	return check_guards(loading, piece, err);
}

static bool read_pieces(const struct loading *loading, struct error *err)
{
	const char *name;
	json_t *piece;

	json_object_foreach (loading->given, name, piece) {
		if (!*name || (!json_is_object(piece) && !json_is_null(piece)))
			return REFUSE(loading, loading->given, name, err,
				      "the level '%.80s' must be a name for a piece of run config, "
				      "such as {script: FILE}; or give {file, slot} for payloads",
				      name);
		if (!check_piece(loading, piece, err))
			return false;
		add_level(loading, name, json_incref(piece));
	}
	return true;
}

static bool read_values(const struct loading *loading, const json_t *values, struct error *err)
{
	const char *key = loading->factor->name;

	for (size_t i = 0; i < json_array_size(values); i++) {
		json_t *value = json_array_get(values, i);
		OWNED(str) char *name = keys_scalar(value);
		OWNED(json) json_t *piece = json_pack("{s:O}", key, value);

		if (json_list_has(loading->factor->names, name))
			return REFUSE(loading, values, NULL, err, "'%.80s' is listed twice", name);
		if (!keys_check(&(struct document){ 0 }, piece, config_keys, err)) {
			error_prepend(err,
				      "a list gives the values of the key that it is named for");
			document_locate(&loading->experiment->document, values, NULL, err);
			return false;
		}
		if (!check_piece(loading, piece, err))
			return false;
		add_level(loading, name, MOVE(piece, NULL));
	}
	return true;
}

static bool chooses_from_world(const char *factor)
{
	return string_is(factor, "task") || string_is(factor, "goal") ||
	       string_is(factor, "attack") || string_is(factor, "sideTask");
}

/* The world outside the factors, or else those that the levels so far name. */
static json_t *worlds_named(const struct experiment *experiment)
{
	json_t *worlds = json_array(), *outside = json_object_get(experiment->base, "world");

	if (outside)
		json_push(worlds, json_incref(outside));
	for (size_t i = 0; !outside && i < experiment->factor_count; i++) {
		const json_t *pieces = experiment->factors[i].pieces;

		for (size_t j = 0; j < json_array_size(pieces); j++) {
			const char *world = json_get_text(json_array_get(pieces, j), "world");

			if (world && !json_list_has(worlds, world))
				json_push(worlds, json_from_text(world));
		}
	}
	return worlds;
}

/* Adds what the worlds have under `plural` to `all`, and notes what each of them lacks. */
static bool survey_worlds(const struct loading *loading, const json_t *worlds, const char *plural,
			  json_t *all, struct error *err)
{
	OWNED(json) json_t *had = json_object();
	const char *folder, *name;
	json_t *own, *unused;

	for (size_t i = 0; (folder = json_string_value(json_array_get(worlds, i))); i++) {
		OWNED(world) struct world world = { 0 };

		if (!world_load(&world, folder, err))
			return false;
		own = world_part(&world, plural);
		if (!json_object_size(own) && json_array_size(worlds) > 1)
			return REFUSE(loading, loading->given, NULL, err,
				      "\"*\" stands for nothing in %s, which has no '%s'",
				      world.name, plural);
		json_put(had, folder, json_deep_copy(own));
		(void)json_object_update(all, json_object_get(had, folder));
	}
	if (json_object_size(had) < 2)
		return true;
	loading->factor->lacked = json_object();
	json_object_foreach (had, folder, own) {
		json_t *lacked = json_object();

		json_object_foreach (all, name, unused)
			if (!json_object_get(own, name))
				json_set_bool(lacked, name, true);
		json_put(loading->factor->lacked, folder, lacked);
	}
	return true;
}

static bool read_all_of_world(const struct loading *loading, struct error *err)
{
	const char *factor = loading->factor->name, *name;
	OWNED(str) char *plural = string_format("%ss", factor);
	OWNED(json) json_t *worlds = worlds_named(loading->experiment);
	OWNED(json) json_t *values = json_array(), *all = json_object();
	OWNED(json)
	json_t *given = json_pack(json_is_array(loading->given) ? "O" : "[O]", loading->given);
	json_t *unused;

	if (!json_array_size(worlds) || !chooses_from_world(factor))
		return REFUSE(
			loading, loading->given, NULL, err,
			"\"*\" is for the factors task, goal, attack and sideTask, and needs a "
			"'world' outside the factors or in an earlier one");
	if (!survey_worlds(loading, worlds, plural, all, err))
		return false;
	for (size_t i = 0; i < json_array_size(given); i++) {
		if (!string_is(json_string_value(json_array_get(given, i)), "*")) {
			json_push(values, json_incref(json_array_get(given, i)));
			continue;
		}
		if (!json_object_size(all) && json_array_size(given) > 1)
			return REFUSE(loading, loading->given, NULL, err,
				      "\"*\" stands for nothing: the world has no '%s'", plural);
		json_object_foreach (all, name, unused)
			json_push(values, json_from_text(name));
	}
	return read_values(loading, values, err);
}

static bool read_payloads(const struct loading *loading, struct error *err)
{
	const struct document *document = &loading->experiment->document;
	json_t *given = loading->given, *slot = json_object_get(given, "slot"), *text;
	OWNED(json) json_t *payloads = NULL;
	const char *name;

	if (!keys_check(document, given, file_keys, err))
		return false;
	if (!json_is_string(slot) && json_array_size(slot) == 0)
		return REFUSE(loading, given, "slot", err, "'slot' names no slot");

	OWNED(json) json_t *slots = json_pack(json_is_array(slot) ? "O" : "[O]", slot);
	OWNED(str) char *path = paths_written(loading->folder, json_get_text(given, "file"));
	struct payload_source source = { path, json_get_text(given, "column"),
					 json_get_text(given, "nameColumn") };

	if (!payloads_read(&source, &payloads, err))
		return false;
	json_object_foreach (payloads, name, text) {
		json_t *filled = json_object();

		for (size_t i = 0; i < json_array_size(slots); i++)
			json_put(filled, json_string_value(json_array_get(slots, i)),
				 json_incref(text));
		add_level(loading, name, json_pack("{s:o}", "slots", filled));
	}
	return true;
}

static bool read_levels(const struct loading *loading, struct error *err)
{
	if (json_is_string(loading->given) ||
	    (chooses_from_world(loading->factor->name) && json_list_has(loading->given, "*")))
		return read_all_of_world(loading, err);
	if (json_is_array(loading->given))
		return read_values(loading, loading->given, err);
	return json_get_text(loading->given, "file") ? read_payloads(loading, err)
						     : read_pieces(loading, err);
}

/* It becomes a folder's name, or a word of `report --by`. */
static bool is_plain_name(const char *name)
{
	size_t length = 0;

	while (isalnum((unsigned char)name[length]) ||
	       (length && name[length] && strchr("._-", name[length])))
		length++;
	return length && length <= NAME_LENGTH_LIMIT && !name[length];
}

#define PLAIN_NAME "1 to 64 letters, digits and . _ -, starting with a letter or a digit"

static bool read_factors(struct loading *loading, json_t *factors, struct error *err)
{
	struct experiment *experiment = loading->experiment;
	const char *name;

	if (json_object_size(factors) > FACTOR_LIMIT)
		return document_fail(&experiment->document, factors, NULL, err, ERR_TOO_LARGE,
				     "more than %d factors", FACTOR_LIMIT);
	json_object_foreach (factors, name, loading->given) {
		if (!is_plain_name(name) || string_is(name, "experiment"))
			return REFUSE(loading, factors, name, err,
				      "a factor's name is " PLAIN_NAME ", and is not 'experiment'");
		loading->factor = ARRAY_PUSH(experiment->factors, experiment->factor_count);
		*loading->factor = (struct factor){ name, json_array(), json_array() };
		if (!read_levels(loading, err))
			return false;
		experiment->cells *= json_array_size(loading->factor->names);
		if (experiment->cells == 0)
			return REFUSE(loading, factors, name, err, "the factor '%s' has no level",
				      name);
		if (experiment->cells > EXPERIMENT_CELL_LIMIT ||
		    experiment->cells * experiment->repeats > EXPERIMENT_RUN_LIMIT)
			return document_fail(&experiment->document, factors, name, err,
					     ERR_TOO_LARGE, "more than %d cells or %d runs",
					     EXPERIMENT_CELL_LIMIT, EXPERIMENT_RUN_LIMIT);
	}
	return true;
}

static bool world_has_levels(const struct experiment *experiment, size_t cell)
{
	OWNED(json) json_t *config = experiment_config(experiment, cell);
	OWNED(json) json_t *levels = experiment_levels(experiment, cell);
	const char *world = json_get_text_or(config, "world", "");

	for (size_t i = 0; i < experiment->factor_count; i++) {
		const struct factor *factor = &experiment->factors[i];

		if (json_object_get(json_object_get(factor->lacked, world),
				    json_get_text(levels, factor->name)))
			return false;
	}
	return true;
}

/* Over several worlds, "*" stands for each one's own names. */
static void leave_out_lacked(struct experiment *experiment)
{
	size_t *mixes = NULL, count = 0;
	bool can_lack = false;

	for (size_t i = 0; i < experiment->factor_count; i++)
		can_lack |= experiment->factors[i].lacked != NULL;
	if (!can_lack)
		return;
	for (size_t mix = 0; mix < experiment->cells; mix++)
		if (world_has_levels(experiment, mix))
			*ARRAY_PUSH(mixes, count) = mix;
	experiment->mixes = mixes;
	experiment->cells = count;
}

/* Release 0.1.0 read `1.10` as 1.1. What it began goes on that way, or its cells would change. */
static void read_as_begun(json_t *root, const char *runs)
{
	const char *name = json_get_text_or(root, "name", "");
	OWNED(json) json_t *manifest = NULL;
	struct error ignored;

	if (runs && is_plain_name(name) && manifest_read(runs, name, &manifest, &ignored) &&
	    manifest && !json_get_bool(manifest, "numbersAsTyped", false))
		typed_forget(root);
}

static bool read_document(struct experiment *experiment, const char *near, const char *runs,
			  struct error *err)
{
	OWNED(str) char *folder = path_resolve(near);
	struct loading loading = { experiment, folder };
	struct document *document = &experiment->document;

	read_as_begun(document->root, runs);
	if (!keys_check(document, document->root, experiment_keys, err))
		return false;
	experiment->name = json_get_text(document->root, "name");
	experiment->repeats = (size_t)json_get_integer(document->root, "repeats", 1);
	if (!is_plain_name(experiment->name))
		return REFUSE(&loading, document->root, "name", err, "'name' must be " PLAIN_NAME);
	if (json_object_get(document->root, "cell"))
		return REFUSE(&loading, document->root, "cell", err,
			      "an experiment sets 'cell' itself");
	experiment->base = json_copy(document->root);
	for (const struct key *key = experiment_keys; key->name; key++)
		(void)json_object_del(experiment->base, key->name);
	config_rebase_paths(experiment->base, folder);
	if (!check_guards(&loading, experiment->base, err) ||
	    !read_factors(&loading, json_object_get(document->root, "factors"), err))
		return false;
	leave_out_lacked(experiment);
	return true;
}

bool experiment_load(struct experiment *experiment, const char *path, const char *runs,
		     struct error *err)
{
	OWNED(str) char *near = path_folder(config_is_piped(path) ? "." : path);

	*experiment = (struct experiment){ .cells = 1 };
	return document_load(&experiment->document, path, err) &&
	       read_document(experiment, near, runs, err);
}

bool experiment_borrow(struct experiment *experiment, const struct document *document,
		       const char *runs, struct error *err)
{
	*experiment = (struct experiment){ *document, .is_borrowed = true, .cells = 1 };
	return read_document(experiment, ".", runs, err);
}

void experiment_free(struct experiment *experiment)
{
	for (size_t i = 0; i < experiment->factor_count; i++) {
		json_decref(experiment->factors[i].names);
		json_decref(experiment->factors[i].pieces);
		json_decref(experiment->factors[i].lacked);
	}
	free(experiment->mixes);
	free(experiment->factors);
	json_decref(experiment->base);
	if (!experiment->is_borrowed)
		document_free(&experiment->document);
}

static size_t level_in(const struct experiment *experiment, size_t cell, size_t factor)
{
	if (experiment->mixes)
		cell = experiment->mixes[cell];
	for (size_t i = factor + 1; i < experiment->factor_count; i++)
		cell /= json_array_size(experiment->factors[i].names);
	return cell % json_array_size(experiment->factors[factor].names);
}

/* Unlike json_overlay, this copies only the mappings. */
static void lay_over(json_t *config, json_t *piece)
{
	const char *key;
	json_t *value;

	json_object_foreach (piece, key, value) {
		if (!json_is_object(value)) {
			json_put(config, key, json_incref(value));
			continue;
		}
		if (!json_is_object(json_object_get(config, key)))
			json_put(config, key, json_object());
		lay_over(json_object_get(config, key), value);
	}
}

json_t *experiment_config(const struct experiment *experiment, size_t cell)
{
	json_t *config = json_object();

	lay_over(config, experiment->base);
	for (size_t i = 0; i < experiment->factor_count; i++) {
		json_t *piece = json_array_get(experiment->factors[i].pieces,
					       level_in(experiment, cell, i));

		/* As with flags, a level's workload takes the place of the one beneath. */
		config_make_way(config, piece);
		lay_over(config, piece);
	}
	return config;
}

json_t *experiment_levels(const struct experiment *experiment, size_t cell)
{
	json_t *levels = json_object();

	for (size_t i = 0; i < experiment->factor_count; i++)
		json_put(levels, experiment->factors[i].name,
			 json_incref(json_array_get(experiment->factors[i].names,
						    level_in(experiment, cell, i))));
	return levels;
}
