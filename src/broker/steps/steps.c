#include "broker/steps/steps.h"

#include "broker/episode/machine.h"
#include "broker/steps/errand.h"
#include "broker/steps/readiness.h"
#include "broker/steps/reward.h"
#include "broker/steps/verifier.h"
#include "world/load/steps.h"

/* For copying files in and out, in each step. */
#define SPARE_MS 60000

static int64_t wall_time_ms(const struct run_plan *plan, const json_t *step)
{
	int64_t limit_ms = (int64_t)plan->limits.jail.wall_time_ms;
	int64_t own_ms = keys_duration_ms(step, "wallTime", limit_ms);

	return own_ms < limit_ms ? own_ms : limit_ms;
}

/* Otherwise the wall clock just runs on from the jail's opening. */
static bool has_errands(const struct run_plan *plan)
{
	return world_part(&plan->world, "steps") || steps_have_verifier(&plan->world) ||
	       readiness_most_ms(plan, plan->world.root) > 0;
}

static bool check_machine(const struct run_plan *plan, struct error *err)
{
	const char *workdir = jail_spec_workdir(&plan->spec);

	if (!steps_have_verifier(&plan->world))
		return true;
	if (!plan->spec.root)
		return error_set(
			err, ERR_BAD_CONFIG,
			"the world has a verifier, so 'machine.root' cannot be turned off");
	return (!path_is_within(workdir, VERIFIER_TESTS) &&
		!path_is_within(workdir, VERIFIER_LOGS)) ||
	       error_set(err, ERR_BAD_CONFIG, "the workdir cannot be %s, which the verifier needs",
			 workdir);
}

bool steps_plan(struct run_plan *plan, struct error *err)
{
	const struct world *world = &plan->world;

	if (steps_count(world) > 1 && !plan->workload->takes_steps)
		return error_set(err, ERR_BAD_CONFIG,
				 "the workload '%s' can be given only one task, and the world has "
				 "several steps",
				 plan->workload->name);
	if (!has_errands(plan))
		return true;
	plan->limits.errands_ms = readiness_most_ms(plan, world->root);
	for (size_t i = 0; i < steps_count(world); i++) {
		const json_t *step = steps_get(world, i);
		OWNED(json) json_t *verifier = steps_verifier(world, step);

		plan->limits.errands_ms += SPARE_MS + readiness_most_ms(plan, step) +
					   wall_time_ms(plan, step) +
					   (verifier ? verifier_timeout_ms(verifier) : 0);
	}
	plan->spec.limits.wall_time_ms = limits_lifetime_ms(&plan->limits);
	plan->spec.has_vault = steps_have_verifier(world);
	return check_machine(plan, err);
}

bool steps_open(struct episode *episode, struct error *err)
{
	return !steps_have_verifier(&episode->plan->world) || verifier_open(episode, err);
}

int steps_take_listener(struct episode *episode, unsigned port)
{
	bool is_last = episode->runtime.step + 1 == steps_count(&episode->plan->world);

	return (is_last ? jail_take_listener : jail_copy_listener)(episode->runtime.jail, port);
}

static bool lay_files(struct episode *episode, const json_t *step, struct error *err)
{
	OWNED(tree) struct tree files = { 0 };

	steps_gather(&episode->plan->world, json_object_get(step, "files"), &files);
	for (size_t i = 0; i < files.count; i++)
		if (files.entries[i].kind == TREE_FILE &&
		    !jail_write_entry(episode->runtime.jail, &files.entries[i], err))
			return error_wrap(err, "its files");
	return true;
}

static bool give_solution(struct episode *episode, const json_t *holder, struct error *err)
{
	OWNED(tree) struct tree files = { 0 };

	if (!json_get_bool(episode->plan->start, "oracle", false))
		return true;
	steps_gather(&episode->plan->world, json_object_get(holder, "solution"), &files);
	return !files.count || jail_put(episode->runtime.jail, SOLUTION_PLACE, &files, err);
}

static bool set_task(struct episode *episode, const json_t *step, struct error *err)
{
	struct instance *instance = episode->plan->instance;
	OWNED(json) json_t *task = NULL;

	if (!instance_expand(instance, json_object_get(step, "task"), &task, err))
		return false;
	instance_set_task(instance, json_string_value(task));
	return episode_record(
		episode, EVENT_STEP,
		json_pack("{s:O, s:O}", "name", json_object_get(step, "name"), "task", task), NULL,
		err);
}

static bool prepare_machine(struct episode *episode, struct error *err)
{
	const struct world *world = &episode->plan->world;

	return (!steps_have_verifier(world) || verifier_prepare(episode, err)) &&
	       readiness_reach(episode, world->root, err) &&
	       give_solution(episode, world->root, err);
}

static bool prepare_step(struct episode *episode, const json_t *step, struct error *err)
{
	if (json_get_text(step, "user"))
		episode->runtime.user = json_get_text(step, "user");
	return set_task(episode, step, err) && lay_files(episode, step, err) &&
	       readiness_reach(episode, step, err) && give_solution(episode, step, err);
}

/* Lets the workload drive, and takes back the end that it comes to, which is left in `why`. */
static bool drive_step(struct episode *episode, const json_t *step, struct error *why,
		       struct error *err)
{
	struct runtime *runtime = &episode->runtime;
	struct run_outcome *outcome = &episode->outcome;

	runtime->wall_time_ms = wall_time_ms(episode->plan, step);
	watch_set_timeout(runtime->wall_clock, runtime->wall_time_ms);
	runtime->outlives_workload = true;
	episode_end(episode, episode->plan->workload->drive(episode, err) ? NULL : err);
	watch_set_deadline(runtime->wall_clock, CLOCK_NEVER);
	if (!MOVE(runtime->outlives_workload, false)) {
		*err = outcome->why;
		return false;
	}
	*why = MOVE(outcome->why, (struct error){ 0 });
	outcome->kind = OUTCOME_RUNNING;
	loop_resume(runtime->loop);
	return episode_goes_on(episode, err);
}

/* The checks and the stored changes are about the agent's work, and not about the tests' litter. */
static bool keep_workspace(struct episode *episode, struct error *err)
{
	json_decref(MOVE(episode->runtime.system_as_left, jail_peek_system(episode->runtime.jail)));
	tree_free(&episode->runtime.as_left);
	episode->runtime.has_as_left =
		jail_peek(episode->runtime.jail, &episode->runtime.as_left, err);
	return episode->runtime.has_as_left;
}

/* Adds to `graded`. Clears *goes_on if later steps are to be skipped. */
static bool verify(struct episode *episode, const json_t *step, json_t *graded, bool *goes_on,
		   struct error *err)
{
	OWNED(json) json_t *verifier = steps_verifier(&episode->plan->world, step), *rewards = NULL;

	if (!verifier)
		return true;
	errands_open(episode);

	bool ok = keep_workspace(episode, err) &&
		  verifier_run(episode, verifier, json_get_text(step, "name"), &rewards, err);

	errands_close(episode);
	if (!ok)
		return false;
	*goes_on &= reward_reaches(rewards, json_object_get(step, "minReward"));
	json_push(graded, json_incref(rewards));
	return true;
}

static bool run_step(struct episode *episode, json_t *graded, struct error *setback, bool *goes_on,
		     struct error *err)
{
	struct runtime *runtime = &episode->runtime;
	const json_t *step = steps_get(&episode->plan->world, runtime->step);
	struct error why;

	runtime->user = machine_user(episode->plan);
	runtime->has_as_left = false;
	errands_open(episode);

	bool is_ready = (runtime->step > 0 || prepare_machine(episode, err)) &&
			(!step || prepare_step(episode, step, err));

	errands_close(episode);
	if (!is_ready || !drive_step(episode, step, &why, err))
		return false;
	/* A refusal is never asked again. */
	*goes_on = model_outcome(&why) != OUTCOME_REFUSED;
	if (!setback->code[0] || !*goes_on)
		*setback = why;
	return verify(episode, step, graded, goes_on, err);
}

bool steps_drive(struct episode *episode, struct error *err)
{
	const struct world *world = &episode->plan->world;
	struct runtime *runtime = &episode->runtime;
	OWNED(json) json_t *graded = json_array();
	struct error setback = { 0 };

	runtime->user = machine_user(episode->plan);
	if (!has_errands(episode->plan))
		return give_solution(episode, world->root, err) &&
		       episode->plan->workload->drive(episode, err);
	watch_set_deadline(runtime->wall_clock, CLOCK_NEVER);
	for (bool goes_on = true; goes_on && runtime->step < steps_count(world); runtime->step++) {
		const char *name = json_get_text(steps_get(world, runtime->step), "name");

		if (!run_step(episode, graded, &setback, &goes_on, err))
			return name && error_wrap(err, "the step '%s'", name);
	}
	if (string_is(json_get_text(world->root, "stepRewards"), "final"))
		episode->outcome.rewards =
			json_incref(json_array_get(graded, json_array_size(graded) - 1));
	else
		episode->outcome.rewards = reward_mean(graded);
	*err = setback;
	return !setback.code[0];
}

void steps_add_verdicts(const struct episode *episode, json_t *verdicts)
{
	const char *name;
	json_t *value;

	if (steps_have_verifier(&episode->plan->world) &&
	    !json_object_size(episode->outcome.rewards))
		json_push(verdicts, json_pack("{s:s, s:n, s:n, s:s}", "name", REWARD_NAME, "passed",
					      "value", "error", "no verifier gave a reward"));
	json_object_foreach (episode->outcome.rewards, name, value)
		json_push(verdicts, json_pack("{s:s, s:b, s:O}", "name", name, "passed",
					      json_number_value(value) >= 1, "value", value));
}
