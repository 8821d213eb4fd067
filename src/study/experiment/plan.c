#include "study/experiment/plan.h"

#include <string.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "broker/agent/preset.h"
#include "broker/control/plan.h"
#include "broker/workload/model.h"
#include "broker/workload/script.h"
#include "model/codes.h"
#include "study/experiment/manifest.h"
#include "swarm/swarm.h"

#define INPUT_SIZE_LIMIT (256 * MIB)

struct planning {
	struct plan *plan;
	const struct plan_setup *setup;
	struct sha256_ctx digest;
	json_t *hashes;	    /* a file's path, to its SHA-256 */
	json_t *models;	    /* the names of a cell's models, to their number */
	json_t *agents;	    /* for `run_plan.agents_read` */
	struct world world; /* that of the last cell, which the next one probably shares */
	char *world_name;
};

static char *stamp_of(const char *path)
{
	struct stat status = { 0 };

	(void)stat(path, &status);
	return string_format("%lld %lld.%ld", (long long)status.st_size,
			     (long long)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

bool plan_check_inputs(const struct plan *plan, struct error *err)
{
	const char *path;
	json_t *stamp;

	json_object_foreach (plan->inputs, path, stamp) {
		OWNED(str) char *now = stamp_of(path);

		if (!string_is(now, json_string_value(stamp)))
			return error_set(err, ERR_EXPERIMENT_CHANGED,
					 "%s changed while the experiment ran; put it back, and "
					 "run the same command",
					 path);
	}
	return true;
}

/* A path that is no file names a script of the world, which the world's digest covers. */
static void replace_with_hash(struct planning *planning, json_t *holder, const char *key)
{
	const char *path = json_get_text(holder, key);
	OWNED(buffer) struct buffer content = { 0 };
	struct error ignored;

	if (path && !json_object_get(planning->hashes, path)) {
		OWNED(str) char *stamp = stamp_of(path);

		if (!file_read(AT_FDCWD, path, INPUT_SIZE_LIMIT, &content, &ignored))
			return;
		json_set_text(planning->plan->inputs, path, stamp);
		json_set_text(planning->hashes, path,
			      hash_to_hex(hash_bytes(buffer_text(&content), content.length)).text);
	}
	if (path)
		json_set_text(holder, key, json_get_text(planning->hashes, path));
}

static void hash_guards(struct planning *planning, json_t *config, const struct run_plan *run)
{
	const json_t *programs = json_object_get(run->start, "guardPrograms");

	for (size_t i = 0; i < json_array_size(programs); i++) {
		const json_t *program = json_array_get(programs, i);
		json_t *guard = json_array_get(json_object_get(config, "guards"),
					       (size_t)json_get_integer(program, "guard", 0) - 1);

		replace_with_hash(planning, guard, "program");
		json_set_text(guard, "image",
			      json_get_text(json_object_get(program, "image"), "digest"));
	}
}

static void add_to_digest(struct planning *planning, size_t cell, const struct run_plan *run)
{
	const struct experiment *experiment = &planning->plan->experiment;
	OWNED(json) json_t *shared = experiment_config(experiment, cell);
	OWNED(json) json_t *config = json_deep_copy(shared);
	const json_t *defences = json_object_get(config, "defences");
	json_t *control = json_object_get(config, "control");
	const json_t *image = json_object_get(run->start, "image");
	const json_t *preset = json_object_get(run->start, "preset");

	(void)json_object_del(config, "budget");
	json_set_text(config, "world", hash_to_hex(run->world.digest).text);
	/* The world's digest covers the checkout, wherever it came from. */
	if (json_is_string(json_object_get(config, "repo")))
		json_put(config, "repo", json_object());
	(void)json_object_del(json_object_get(config, "repo"), "path");
	(void)json_object_del(config, "knownFixtures");
	json_set_text(config, "image", json_get_text(image, "digest"));
	replace_with_hash(planning, config, "script");
	if (preset) {
		if (preset_is_file(json_get_text(config, "agent")))
			replace_with_hash(planning, config, "agent"); /* notes it as an input */
		json_put(config, "agent",
			 json_pack("[O, O?]", json_object_get(preset, "sha256"),
				   json_object_get(preset, "digest")));
	}
	for (size_t i = 0; i < json_array_size(defences); i++)
		replace_with_hash(planning, json_array_get(defences, i), "filter");
	if (run->control) {
		replace_with_hash(planning, control, "monitor");
		json_put(control, "image",
			 json_incref(
				 json_object_get(json_object_get(run->start, "control"), "image")));
	}
	hash_guards(planning, config, run);
	json_put(config, "cell",
		 json_pack("[s, I, o]", experiment->name, (json_int_t)planning->plan->first_repeats,
			   experiment_levels(experiment, cell)));

	OWNED(str) char *text = json_dumps(config, JSON_COMPACT | JSON_SORT_KEYS);

	sha256_update(&planning->digest, strlen(text) + 1, (const uint8_t *)text);
}

static bool is_swarm(const struct run_plan *run)
{
	return string_is(run->workload->name, swarm_workload.name);
}

/* The settings of each model that the run may call, and then NULL. */
static const struct model_settings *model_at(const struct run_plan *run, size_t index)
{
	if (is_swarm(run))
		return swarm_model(run, index);

	const struct model_settings *all[] = { &run->settings,
					       run->control ? &run->control->monitor : NULL,
					       run->control ? &run->control->trusted : NULL,
					       &run->user_settings };

	for (size_t i = 0; i < COUNT_OF(all); i++)
		if (all[i] && all[i]->model && index-- == 0)
			return all[i];
	return NULL;
}

/* Without retries; -1 if only the budget bounds them. */
static double most_calls(const struct run_plan *run)
{
	double turns = run->limits.turns ? (double)run->limits.turns : AGENT_DEFAULT_TURNS;
	double added = (double)control_plan_most_calls(run->control) + !!run->user_settings.model;

	if (is_swarm(run))
		return turns * (double)swarm_count_conversations(run);
	if (run->workload == &model_workload)
		return turns * (1 + added) + !!(run->defences.chosen & DEFENCE_TOOL_FILTER);
	if (run->workload == &script_workload)
		return added * (double)json_array_size(run->state);
	if (!run->settings.model)
		return 0;
	return run->limits.turns ? turns * (1 + added) : -1;
}

static void note_cell(struct planning *planning, size_t cell, const struct run_plan *run)
{
	struct plan *plan = planning->plan;
	struct planned_cell *planned = &plan->cells[cell];
	OWNED(buffer) struct buffer names = { 0 };
	const struct model_settings *model;

	*planned = (struct planned_cell){ run->world.digest, most_calls(run) };
	for (size_t i = 0; (model = model_at(run, i)); i++) {
		if (model->retries > planned->retries)
			planned->retries = model->retries;
		for (size_t j = 0; j < json_array_size(model->additions.key_envs); j++) {
			json_t *name = json_array_get(model->additions.key_envs, j);

			if (!json_list_has(plan->key_env, json_string_value(name)))
				json_push(plan->key_env, json_incref(name));
		}
		buffer_printf(&names, "%s %s\n", model->model, model->base_url);
	}
	planned->models =
		(size_t)json_get_integer(planning->models, buffer_text(&names), (int64_t)cell);
	json_set_integer(planning->models, buffer_text(&names), (int64_t)planned->models);
	for (size_t i = 0; i < json_array_size(run->warnings); i++) {
		json_t *warning = json_array_get(run->warnings, i);

		if (!json_list_has(plan->warnings, json_string_value(warning)))
			json_push(plan->warnings, json_incref(warning));
	}
	json_put(plan->worlds, run->world.name,
		 json_pack("{s:I, s:s}", "version", (json_int_t)run->world.version, "digest",
			   hash_to_hex(run->world.digest).text));
	add_to_digest(planning, cell, run);
}

/* A shard's jail hides only the shard's own folder, so the rest of the runs folder is kept here. */
static bool check_mounts(const struct run_plan *run, struct error *err)
{
	OWNED(str) char *runs = path_resolve(run->runs);

	for (size_t i = 0; i < run->spec.mount_count; i++) {
		OWNED(str) char *source = path_resolve(run->spec.mounts[i].source);

		if (path_is_within(source, runs) || path_is_within(runs, source))
			return error_set(err, ERR_MOUNT_REFUSED,
					 "the mount %s would show the runs folder, %s", source,
					 runs);
	}
	return true;
}

static json_t *section(json_t *holder, const char *name)
{
	if (!json_is_object(json_object_get(holder, name)))
		json_put(holder, name, json_object());
	return json_object_get(holder, name);
}

/* The same agents keep a model, so that the estimate is that of the real cell. */
static void make_models_free(json_t *config, const struct world *world)
{
	const json_t *agents = json_object_get(world->root, "agents"), *agent;

	if (json_object_get(config, "model"))
		model_settings_make_free(config);
	if (json_object_get(config, "script") || config_has_command(config))
		return;
	for (size_t i = 0; (agent = json_array_get(agents, i)); i++) {
		json_t *own = section(section(section(config, "swarm"), "agents"),
				      json_get_text(agent, "id"));

		if (json_object_get(own, "model") || json_object_get(agent, "model") ||
		    json_object_get(config, "model"))
			model_settings_make_free(own);
	}
}

/* Where nothing would act, `run` asks for flags that `experiment` does not have. */
static bool choose_workload(const struct plan_setup *setup, struct run_plan *run, struct error *err)
{
	return setup->choose(setup->context, run, err) ||
	       (error_is(err, ERR_USAGE) &&
		error_set(err, ERR_BAD_EXPERIMENT,
			  "%s: nothing acts; add 'script', 'model', 'agent' or 'command'",
			  setup->path));
}

/* Two cells for which this is the same can share a loaded world. */
static char *describe_world(const json_t *config)
{
	OWNED(json)
	json_t *parts = json_pack("[O?, O?, O?]", json_object_get(config, "world"),
				  json_object_get(config, "repo"),
				  json_object_get(config, "knownFixtures"));

	return json_dumps(parts, JSON_COMPACT);
}

static bool try_cell(struct planning *planning, size_t cell, bool as_free, struct error *err)
{
	const struct plan_setup *setup = planning->setup;
	const struct experiment *experiment = &planning->plan->experiment;
	OWNED(run_plan) struct run_plan run = { 0 };

	run_plan_init(&run, experiment_config(experiment, cell), setup->runs);
	run.source = &experiment->document;
	run.agents_read = planning->agents;

	OWNED(str) char *world = describe_world(run.config);

	if (string_is(world, planning->world_name))
		run.world = MOVE(planning->world, (struct world){ 0 });
	if (!choose_workload(setup, &run, err))
		return false;
	run.only_estimates = as_free;
	if (as_free)
		make_models_free(run.config, &run.world);

	bool sound = run_plan_prepare(&run, err) && check_mounts(&run, err);

	if (sound)
		note_cell(planning, cell, &run);
	world_free(&planning->world);
	free(planning->world_name);
	planning->world = MOVE(run.world, (struct world){ 0 });
	planning->world_name = MOVE(world, NULL);
	return sound;
}

/* One learns the cost before opening the locks, so a locked cell is checked as if it were free. */
static bool plan_cell(struct planning *planning, size_t cell, struct error *err)
{
	if (try_cell(planning, cell, false, err))
		return true;
	if (!planning->setup->for_estimate ||
	    !(error_is(err, ERR_PAID_NOT_ALLOWED) || error_is(err, ERR_MODEL_KEY_MISSING)))
		return false;
	planning->plan->locked = *err;
	return try_cell(planning, cell, true, err);
}

static void name_cell(const struct experiment *experiment, size_t cell, struct error *err)
{
	OWNED(json) json_t *levels = experiment_levels(experiment, cell);
	OWNED(buffer) struct buffer words = { 0 };
	const char *factor;
	json_t *level;

	json_object_foreach (levels, factor, level)
		buffer_printf(&words, "%s%s=%.40s", words.length ? ", " : "", factor,
			      json_string_value(level));
	if (words.length)
		error_prepend(err, "%.300s", words.data);
}

bool plan_make(struct plan *plan, const struct plan_setup *setup, struct error *err)
{
	const struct experiment *experiment = &plan->experiment;
	OWNED(json) json_t *hashes = json_object(), *models = json_object(), *manifest = NULL;
	OWNED(json) json_t *agents = json_object();
	struct planning planning = { plan, setup, .hashes = hashes, .models = models,
				     .agents = agents };
	size_t cell = 0;

	*plan = (struct plan){ .worlds = json_object(),
			       .inputs = json_object(),
			       .key_env = json_array(),
			       .warnings = json_array() };

	bool read =
		setup->document
			? experiment_borrow(&plan->experiment, setup->document, setup->runs, err)
			: experiment_load(&plan->experiment, setup->path, setup->runs, err);

	if (!read || !manifest_read(setup->runs, experiment->name, &manifest, err))
		return false;
	plan->first_repeats = manifest ? manifest_first_repeats(manifest) : experiment->repeats;
	plan->runs = experiment->cells * experiment->repeats;
	plan->cells = memory_new(experiment->cells, sizeof(*plan->cells));
	plan->budget = budget_read_limits(experiment->base);
	sha256_init(&planning.digest);
	while (cell < experiment->cells && plan_cell(&planning, cell, err))
		cell++;
	world_free(&planning.world);
	free(planning.world_name);
	plan->digest = hash_finish(&planning.digest);
	if (cell < experiment->cells)
		name_cell(experiment, cell, err);
	return cell == experiment->cells;
}

void plan_free(struct plan *plan)
{
	experiment_free(&plan->experiment);
	free(plan->cells);
	json_decref(plan->worlds);
	json_decref(plan->inputs);
	json_decref(plan->key_env);
	json_decref(plan->warnings);
}
