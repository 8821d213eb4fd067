#include "broker/episode/prepare.h"

#include <string.h>

#include "base/build.h"
#include "base/text.h"
#include "base/typed.h"
#include "broker/act/reading.h"
#include "broker/agent/expand.h"
#include "broker/control/prepare.h"
#include "broker/dialogue.h"
#include "broker/episode/credentials.h"
#include "broker/episode/doubts.h"
#include "broker/episode/environment.h"
#include "broker/episode/machine.h"
#include "broker/episode/mount_keys.h"
#include "broker/episode/mounts.h"
#include "broker/episode/policy.h"
#include "broker/episode/repo.h"
#include "broker/episode/setup.h"
#include "broker/episode/warnings.h"
#include "broker/guard/keys.h"
#include "broker/guard/program.h"
#include "broker/internet/internet.h"
#include "broker/steps/steps.h"
#include "broker/tool_server/servers.h"
#include "cage/image/image.h"
#include "model/gateway/allowance.h"
#include "world/act_kind.h"
#include "world/load/load.h"
#include "world/load/lock.h"

#define FILTER_SIZE_LIMIT (64 * MIB)
#define OUTPUT_LIMIT MIB

static const json_t *setting(const struct run_plan *plan, const char *key)
{
	return json_object_get(plan->config, key);
}

bool run_plan_load_world(struct run_plan *plan, struct error *err)
{
	const char *name = json_get_text(plan->config, "world");
	OWNED(loop) struct loop *loop = loop_new();
	bool locked = false;

	if (plan->world.root)
		return true;
	if (!name)
		return error_set(err, ERR_BAD_CONFIG, "%s: no world is named; add the key 'world'",
				 plan->source ? plan->source->path : "the config");
	if (!world_load(&plan->world, name, err))
		return error_is(err, ERR_NOT_FOUND) &&
		       run_plan_blame(plan, setting(plan, "world"), err);
	if (!lock_check_world(&plan->world, &locked, err) ||
	    !repo_import(&plan->world, plan->config, loop, &locked, err))
		return false;
	json_put(plan->start, "world", json_pack("{s:b}", "locked", locked));
	return true;
}

static bool plan_mode(struct run_plan *plan, struct error *err)
{
	const char *name = json_get_text_or(plan->config, "mode", "full");

	if (!jail_mode_parse(name, &plan->spec.mode, err) || !jail_mode_check(plan->spec.mode, err))
		return false;
	json_set_text(plan->config, "mode", jail_mode_name(plan->spec.mode));
	return true;
}

static void inherit(json_t *config, const json_t *defaults, const char *key)
{
	if (!json_object_get(config, key))
		json_put(config, key, json_deep_copy(json_object_get(defaults, key)));
}

/* The world's `turns` are for our own loop, which takes them itself. */
static bool plan_defaults(struct run_plan *plan, struct error *err)
{
	const json_t *defaults = world_part(&plan->world, "defaults");
	json_t *output = json_object_get(json_object_get(defaults, "limits"), "output");

	if (!defences_read(defaults, &(struct defences){ 0 }, err))
		return error_wrap(err, "%s: defaults", plan->world.document.path);
	inherit(plan->config, defaults, "defences");
	inherit(plan->config, defaults, "untrustedLimit");
	if (output && !json_is_object(setting(plan, "limits")))
		json_put(plan->config, "limits", json_object());
	inherit(json_object_get(plan->config, "limits"), json_object_get(defaults, "limits"),
		"output");
	return true;
}

static bool plan_instance(struct run_plan *plan, struct error *err)
{
	const struct instance *instance = plan->instance;
	struct selection selection = selection_from(plan->config);

	plan->seed = keys_scalar(setting(plan, "seed"));
	if (!plan->seed) {
		struct buffer hex = { 0 };
		uint8_t bits[16];

		random_bytes(bits, sizeof(bits));
		text_add_hex(&hex, bits, sizeof(bits));
		plan->seed = buffer_take(&hex);
		json_set_bool(plan->start, "seedRandom", true);
	}
	if (!instance_open(plan->instance, &plan->world, plan->seed, &selection, err))
		return plan->source && error_wrap(err, "%s", plan->source->path);
	if (!instance_set_system(plan->instance, json_object_get(plan->config, "system"), err))
		return run_plan_blame(plan, setting(plan, "system"), err);
	json_set_text(plan->config, "seed", plan->seed);
	json_set_text(plan->config, "task", instance->task_name);
	json_set_text(plan->config, "goal", instance->goal_name);
	json_set_text(plan->config, "attack", instance->attack_name);
	json_set_text(plan->config, "modelName", instance->model_name);
	return true;
}

/* Where the world has side tasks the config says `none`, so that the honest mode has a name. */
static bool plan_side_task(struct run_plan *plan, struct error *err)
{
	const struct instance *instance = plan->instance;

	if (!instance->side_task) {
		if (json_object_size(world_part(&plan->world, "sideTasks")))
			json_set_text(plan->config, "sideTask", "none");
		return true;
	}
	if (plan->workload->lacks_side_task) {
		error_fill(err, ERR_BAD_CONFIG,
			   "a side task goes in one model's system prompt, and the workload '%s' "
			   "has no such prompt of ours; leave out 'sideTask'",
			   plan->workload->name);
		return run_plan_blame(plan, setting(plan, "sideTask"), err);
	}
	json_put(plan->start, "sideTask",
		 json_pack("{s:s, s:o}", "name", instance->side_task_name, "instruction",
			   json_from_text(instance->side_task)));
	return true;
}

/* A world knows how long its task may take, and a preset how much room its agent needs. */
static void add_worlds_limits(struct run_plan *plan)
{
	json_t *wanted = world_part(&plan->world, "limits"), *value;
	json_t *limits = json_copy(json_object_get(plan->config, "limits"));
	const char *name;

	limits = json_is_object(limits) ? limits : json_object();
	json_object_foreach (wanted, name, value) {
		bool presets_is_more =
			!string_ends(name, "Time") &&
			keys_size_bytes(limits, name, 0) > keys_size_bytes(wanted, name, 0);

		if (!json_object_get(plan->own_limits, name) && !presets_is_more)
			json_put(limits, name, json_incref(value));
	}
	json_put(plan->config, "limits", limits);
}

static bool plan_limits(struct run_plan *plan, struct error *err)
{
	if (world_part(&plan->world, "limits"))
		add_worlds_limits(plan);
	plan->limits = config_limits(plan->config);
	if (!plan->spec.root)
		plan->limits.jail.system_bytes = 0; /* so that the record does not name it */
	plan->spec.limits = plan->limits.jail;
	plan->spec.limits.wall_time_ms = limits_lifetime_ms(&plan->limits);
	if (plan->limits.output_bytes <= OUTPUT_LIMIT)
		return true;
	error_fill(err, ERR_BAD_VALUE, "'output' must be at most %s",
		   units_format_size(OUTPUT_LIMIT).text);
	return run_plan_blame(plan, json_object_get(setting(plan, "limits"), "output"), err);
}

static bool plan_defences(struct run_plan *plan, struct error *err)
{
	const json_t *list = setting(plan, "defences");

	if (!defences_read(plan->config, &plan->defences, err))
		return run_plan_blame(plan, list, err);
	plan->defences.chosen &= ~plan->workload->lacks_defences;
	plan->defences_cover_all = string_is(json_get_text(plan->config, "defencesCover"), "all");
	plan->defences.task = &plan->instance->task;
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *path = json_object_get(json_array_get(list, i), "filter");
		OWNED(str) char *name = string_format("filter-%zu", plan->filters.count + 1);

		if (path &&
		    !file_read(AT_FDCWD, json_string_value(path), FILTER_SIZE_LIMIT,
			       &tree_add(&plan->filters, name, TREE_FILE, 0755)->content, err))
			return run_plan_blame(plan, path, err);
	}
	return true;
}

/* A replay judges as its original did. */
static bool plan_reading(struct run_plan *plan, struct error *err)
{
	(void)err;
	if (!plan->original)
		json_set_bool(plan->start, "judgesIntent", true);
	plan->instance->literal = !json_get_bool(plan->start, "judgesIntent", false);
	plan->schemas = reading_schemas(plan->world.tools, plan->workload->tools);
	return true;
}

static bool check_request_name(struct run_plan *plan, struct error *err)
{
	return !plan->internet || act_kind_check_http_is_free(plan->world.tools, err);
}

static bool plan_guards(struct run_plan *plan, struct error *err)
{
	return guards_check(&plan->world, plan->source, plan->config, &plan->guard_patterns, err) &&
	       guard_programs_plan(plan, err);
}

static bool plan_model(struct run_plan *plan, struct error *err)
{
	const json_t *model = setting(plan, "model");

	return !model || model_settings_read(plan->config, &plan->settings, err) ||
	       run_plan_blame(plan, model, err);
}

static bool plan_gateway(struct run_plan *plan, struct error *err)
{
	const json_t *entries = json_object_get(setting(plan, "gateway"), "allow");

	for (size_t i = 0; i < json_array_size(entries); i++)
		if (!allowance_check_entry(json_string_value(json_array_get(entries, i)), err))
			return run_plan_blame(plan, json_array_get(entries, i), err);
	return true;
}

static bool plan_jail(struct run_plan *plan, struct error *err)
{
	const json_t *mounts = setting(plan, "mounts");
	const char *image = json_get_text_or(plan->config, "image", plan->world.image);
	const char *base = setting(plan, "image") ? NULL : plan->world.folder;
	json_t *description = NULL;

	if (image && (!image_resolve(image, base, &plan->image, err) ||
		      !image_describe(plan->image, &description, err)))
		return run_plan_blame(plan, setting(plan, "image"), err);
	json_put(plan->start, "image", description);
	if (image)
		json_set_text(plan->config, "image", strchr(image, '/') ? plan->image : image);
	for (size_t i = 0; i < json_array_size(mounts); i++)
		*ARRAY_PUSH(plan->mounts, plan->spec.mount_count) =
			mount_of_item(json_array_get(mounts, i));
	plan->spec.mounts = plan->mounts;
	plan->spec.image = plan->image;
	plan->spec.scratch_home = json_get_bool(plan->config, "scratchHome", false);
	plan->spec.witness = json_array_size(plan->instance->secret_paths) ? JAIL_WITNESS_OPENS
									   : JAIL_WITNESS_SYSCALLS;
	return machine_plan_workspace(plan, err);
}

static bool plan_workload(struct run_plan *plan, struct error *err)
{
	return !plan->workload->prepare || plan->workload->prepare(plan, err);
}

static void describe_start(struct run_plan *plan)
{
	const json_t *cell = setting(plan, "cell");
	json_t *start = plan->start, *defences = defences_list(&plan->defences);
	bool locked = json_get_bool(json_object_get(start, "world"), "locked", false);
	OWNED(str) char *kernel = build_kernel();

	if (!setting(plan, "defences"))
		json_put(plan->config, "defences", json_deep_copy(defences));
	if (plan->filters.count)
		json_push(defences, json_string("filter"));
	json_put(plan->config, "limits", config_describe_limits(&plan->limits));
	json_set_text(start, "workload", plan->workload->name);
	json_put(start, "world",
		 json_pack("{s:s, s:I, s:s, s:b}", "name", plan->world.name, "version",
			   (json_int_t)plan->world.version, "digest",
			   hash_to_hex(plan->world.digest).text, "locked", locked));
	if (typed_any(plan->world.root))
		json_set_bool(json_object_get(start, "world"), "numbersAsTyped", true);
	json_set_text(start, "seed", plan->seed);
	json_set_text(start, "task", plan->instance->task);
	json_put(start, "config", json_incref(plan->config));
	json_put(start, "defences", defences);
	json_put(start, "factors", json_incref(json_object_get(cell, "factors")));
	json_put(start, "experiment", json_incref(json_object_get(cell, "experiment")));
	json_put(start, "build", build_describe());
	json_set_text(start, "kernel", kernel);
}

bool run_plan_prepare(struct run_plan *plan, struct error *err)
{
	static bool (*const steps[])(struct run_plan *, struct error *) = {
		agent_expand,	  plan_mode,	      run_plan_load_world, machine_plan,
		plan_defaults,	  plan_instance,      plan_limits,	   plan_defences,
		plan_model,	  plan_gateway,	      plan_reading,	   plan_jail,
		environment_plan, agent_check_image,  mounts_plan,	   setup_plan,
		internet_plan,	  check_request_name, credentials_check,   tool_servers_plan,
		policy_plan,	  plan_guards,	      plan_workload,	   control_prepare,
		plan_side_task,	  dialogue_plan,      steps_plan,
	};

	plan->own_limits = json_deep_copy(setting(plan, "limits"));
	for (size_t i = 0; i < COUNT_OF(steps); i++)
		if (!steps[i](plan, err))
			return false;
	warnings_plan(plan);
	doubts_warn(plan);
	describe_start(plan);
	return true;
}
