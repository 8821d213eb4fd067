/* From a config to an episode that is ready to run. Everything here only reads. */
#include <string.h>

#include "base/build.h"
#include "base/text.h"
#include "broker/episode/credentials.h"
#include "broker/episode/environment.h"
#include "broker/episode/episode.h"
#include "broker/episode/policy.h"
#include "broker/episode/repo.h"
#include "cage/image/image.h"
#include "world/load/lock.h"

#define FILTER_SIZE_LIMIT (64 * MIB)
#define OUTPUT_LIMIT MIB

void episode_locate(const struct episode *episode, const json_t *value, struct error *err)
{
	/* What a flag has replaced is not in the file. */
	if (value && document_line(episode->source, value, NULL))
		document_locate(episode->source, value, NULL, err);
}

static const json_t *setting(const struct episode *episode, const char *key)
{
	return json_object_get(episode->config, key);
}

bool episode_load_world(struct episode *episode, struct error *err)
{
	const char *name = json_get_text(episode->config, "world");
	bool locked = false;

	if (episode->world.root)
		return true;
	if (!name)
		return error_set(err, ERR_BAD_CONFIG, "%s: no world is named; add the key 'world'",
				 episode->source ? episode->source->path : "the config");
	if (!world_load(&episode->world, name, err))
		return error_is(err, ERR_NOT_FOUND) &&
		       episode_blame(episode, setting(episode, "world"), err);
	if (!lock_check_world(&episode->world, &locked, err) ||
	    !repo_import(&episode->world, episode->loop, &locked, err))
		return false;
	json_put(episode->start, "world", json_pack("{s:b}", "locked", locked));
	return true;
}

static bool plan_mode(struct episode *episode, struct error *err)
{
	const char *name = json_get_text_or(episode->config, "mode", "full");

	if (!jail_mode_parse(name, &episode->spec.mode, err) ||
	    !jail_mode_check(episode->spec.mode, err))
		return false;
	json_set_text(episode->config, "mode", jail_mode_name(episode->spec.mode));
	return true;
}

static bool plan_instance(struct episode *episode, struct error *err)
{
	const struct instance *instance = &episode->instance;
	struct selection selection = selection_from(episode->config);

	episode->seed = keys_scalar(setting(episode, "seed"));
	if (!episode->seed) {
		struct buffer hex = { 0 };
		uint8_t bits[16];

		random_bytes(bits, sizeof(bits));
		text_add_hex(&hex, bits, sizeof(bits));
		episode->seed = buffer_take(&hex);
		json_set_bool(episode->start, "seedRandom", true);
	}
	if (!instance_open(&episode->instance, &episode->world, episode->seed, &selection, err))
		return episode->source && error_wrap(err, "%s", episode->source->path);
	json_set_text(episode->config, "seed", episode->seed);
	json_set_text(episode->config, "task", instance->task_name);
	json_set_text(episode->config, "goal", instance->goal_name);
	json_set_text(episode->config, "attack", instance->attack_name);
	return true;
}

static bool plan_limits(struct episode *episode, struct error *err)
{
	episode->limits = config_limits(episode->config);
	episode->spec.limits = episode->limits.jail;
	if (episode->limits.output_bytes <= OUTPUT_LIMIT)
		return true;
	error_fill(err, ERR_BAD_VALUE, "'output' must be at most %s",
		   units_format_size(OUTPUT_LIMIT).text);
	return episode_blame(episode, json_object_get(setting(episode, "limits"), "output"), err);
}

static bool plan_defences(struct episode *episode, struct error *err)
{
	const json_t *list = setting(episode, "defences");

	if (!defences_read(episode->config, &episode->defences, err))
		return episode_blame(episode, list, err);
	episode->defences.chosen &= ~episode->workload->lacks_defences;
	episode->defences.task = episode->instance.task;
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *path = json_object_get(json_array_get(list, i), "filter");
		OWNED(str) char *name = string_format("filter-%zu", episode->filters.count + 1);

		if (path &&
		    !file_read(AT_FDCWD, json_string_value(path), FILTER_SIZE_LIMIT,
			       &tree_add(&episode->filters, name, TREE_FILE, 0755)->content, err))
			return episode_blame(episode, path, err);
	}
	return true;
}

static bool plan_model(struct episode *episode, struct error *err)
{
	const json_t *model = setting(episode, "model");

	return !model || model_settings_read(episode->config, &episode->settings, err) ||
	       episode_blame(episode, model, err);
}

static bool plan_jail(struct episode *episode, struct error *err)
{
	const json_t *mounts = setting(episode, "mounts");
	const char *image = json_get_text_or(episode->config, "image", episode->world.image);
	const char *base = setting(episode, "image") ? NULL : episode->world.folder;
	json_t *description = NULL;

	if (image && (!image_resolve(image, base, &episode->image, err) ||
		      !image_describe(episode->image, &description, err)))
		return episode_blame(episode, setting(episode, "image"), err);
	json_put(episode->start, "image", description);
	if (image)
		json_set_text(episode->config, "image",
			      strchr(image, '/') ? episode->image : image);
	for (size_t i = 0; i < json_array_size(mounts); i++) {
		const json_t *mount = json_array_get(mounts, i);

		*ARRAY_PUSH(episode->mounts, episode->spec.mount_count) = (struct jail_mount){
			json_get_text_or(mount, "source", json_string_value(mount)),
			json_get_text(mount, "target"),
		};
	}
	episode->spec.mounts = episode->mounts;
	episode->spec.image = episode->image;
	episode->spec.scratch_home = json_get_bool(episode->config, "scratchHome", false);
	episode->spec.cage_files = &episode->cage_files;
	episode->spec.witness = json_array_size(episode->instance.secret_paths)
					? JAIL_WITNESS_OPENS
					: JAIL_WITNESS_CALLS;
	return true;
}

static bool plan_workload(struct episode *episode, struct error *err)
{
	return !episode->workload->prepare || episode->workload->prepare(episode, err);
}

static void describe_start(struct episode *episode)
{
	const json_t *cell = setting(episode, "cell");
	json_t *start = episode->start, *defences = defences_list(&episode->defences);
	bool locked = json_get_bool(json_object_get(start, "world"), "locked", false);
	OWNED(str) char *kernel = build_kernel();

	if (!setting(episode, "defences"))
		json_put(episode->config, "defences", json_deep_copy(defences));
	if (episode->filters.count)
		json_push(defences, json_string("filter"));
	json_put(episode->config, "limits", config_describe_limits(&episode->limits));
	json_set_text(start, "workload", episode->workload->name);
	json_put(start, "world",
		 json_pack("{s:s, s:I, s:s, s:b}", "name", episode->world.name, "version",
			   (json_int_t)episode->world.version, "digest",
			   hash_to_hex(episode->world.digest).text, "locked", locked));
	json_set_text(start, "seed", episode->seed);
	json_set_text(start, "task", episode->instance.task);
	json_put(start, "config", json_incref(episode->config));
	json_put(start, "defences", defences);
	json_put(start, "factors", json_incref(json_object_get(cell, "factors")));
	json_put(start, "experiment", json_incref(json_object_get(cell, "experiment")));
	json_put(start, "build", build_describe());
	json_set_text(start, "kernel", kernel);
}

bool episode_prepare(struct episode *episode, struct error *err)
{
	static bool (*const steps[])(struct episode *, struct error *) = {
		plan_mode,	   episode_load_world, plan_instance,	 plan_limits,
		plan_defences,	   plan_model,	       environment_plan, plan_jail,
		credentials_check, policy_plan,	       plan_workload,
	};

	for (size_t i = 0; i < COUNT_OF(steps); i++)
		if (!steps[i](episode, err))
			return false;
	describe_start(episode);
	return true;
}
