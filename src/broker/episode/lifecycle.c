#include "broker/episode/lifecycle.h"

#include "broker/control/control.h"
#include "broker/control/plan.h"
#include "broker/dialogue.h"
#include "broker/episode/doubts.h"
#include "broker/episode/gaps.h"
#include "broker/episode/programs.h"
#include "broker/episode/repo.h"
#include "broker/episode/secrets.h"
#include "broker/episode/setup.h"
#include "broker/episode/snapshot.h"
#include "broker/episode/witness.h"
#include "broker/guard/approval.h"
#include "broker/guard/program.h"
#include "broker/internet/internet.h"
#include "broker/steps/steps.h"
#include "broker/tool_server/servers.h"
#include "cage/codes.h"
#include "cage/layer.h"
#include "evidence/log/worlds.h"
#include "model/provider/pace.h"

#define END_STATE_LIMIT MIB
#define SYNC_MS 1000
#define LATE_SIGNAL_MS 500
#define GIVE_WAY_MS 25

void episode_init(struct episode *episode, const struct run_plan *plan)
{
	*episode = (struct episode){
		.plan = plan,
		.runtime = { .loop = loop_new() },
		.outcome = run_outcome_new(),
	};
}

void episode_free(struct episode *episode)
{
	struct runtime *runtime = &episode->runtime;

	if (episode->plan && episode->plan->state && episode->plan->workload->close)
		episode->plan->workload->close(episode);
	jail_close(runtime->jail);
	internet_close(episode);
	jail_close(runtime->program_jail);
	tool_servers_close(episode);
	dialogue_close(episode);
	control_close(episode);
	guard_programs_close(episode);
	json_decref(runtime->recorded_decisions);
	model_close(runtime->model);
	budget_close(runtime->budget);
	run_close(runtime->run);
	sentinel_close(runtime->sentinel);
	judge_free(runtime->judge);
	tree_free(&runtime->cage_files);
	tree_free(&runtime->as_left);
	json_decref(runtime->system_as_left);
	json_decref(runtime->tools);
	loop_free(runtime->loop);
	run_outcome_free(&episode->outcome);
}

static void on_alarm(void *context, const struct error *why)
{
	struct episode *episode = context;

	/* The switch stops many runs at once, and their kills should not queue behind our record.
	 */
	if (!episode_has_ended(episode) && error_is(why, ERR_KILL_SWITCH_ACTIVE)) {
		jail_kill_commands(episode->runtime.jail);
		jail_kill_commands(episode->runtime.program_jail);
		tool_servers_kill(episode);
		(void)poll(NULL, 0, GIVE_WAY_MS);
	}
	episode_end(episode, why);
}

static void on_wall_clock(void *context, short revents)
{
	struct episode *episode = context;
	int64_t wall_ms = episode->runtime.wall_time_ms;
	struct error why;

	(void)revents;
	if (episode->runtime.setting_up)
		setup_time_out(episode);
	tool_servers_blame_wait(episode, wall_ms / 4);
	/* An agent that was not given its time has not met its limit. */
	if (pace_waited_ms() > wall_ms / 4) {
		error_fill(&why, ERR_MODEL_UNAVAILABLE,
			   "the provider's rate limit took over a quarter of the wall time of %s; "
			   "try fewer --jobs",
			   units_format_duration(wall_ms).text);
		episode_end(episode, &why);
	}
	episode_end_at_limit(episode, "the wall time of %s is over",
			     units_format_duration(wall_ms).text);
}

/* The writer syncs as events come, which leaves the last ones before a long wait to this. */
static void on_sync(void *context, short revents)
{
	struct episode *episode = context;
	struct error err;

	(void)revents;
	if (run_sync(episode->runtime.run, &err))
		watch_set_deadline(episode->runtime.sync, clock_now_ms() + SYNC_MS);
	else
		episode_end(episode, &err);
}

/* A script has no model, but its monitor may. */
static bool open_models(struct episode *episode, struct error *err)
{
	const struct run_plan *plan = episode->plan;
	struct runtime *runtime = &episode->runtime;
	const struct budget_limits limits = budget_read_limits(plan->config);
	const char *shared = json_get_text(json_object_get(plan->config, "cell"), "budgetFile");

	if ((plan->settings.model || plan->user_settings.model ||
	     control_plan_most_calls(plan->control)) &&
	    !budget_open(&limits, shared, &runtime->budget, err))
		return false;
	return (!plan->settings.model || model_open(&plan->settings, runtime->budget, runtime->loop,
						    &runtime->model, err)) &&
	       control_open(episode, err) && dialogue_open(episode, err);
}

static bool open_jail(struct episode *episode, struct error *err)
{
	/* A swarm's witness knows the workspace's files by their device, and an overlay has
	 * several. */
	bool may_share = json_get_bool(episode->plan->config, "overlay", true) &&
			 episode->plan->spec.witness < JAIL_WITNESS_FILES;
	OWNED(str)
	char *layer = may_share ? layer_find(&episode->plan->instance->workspace,
					     episode->plan->world.digest)
				: NULL;
	struct jail_spec spec = episode->plan->spec;

	witness_attach(episode, &spec);
	if (!internet_attach(episode, &spec, err))
		return false;
	spec.cage_files = &episode->runtime.cage_files;
	spec.layer = layer;
	layer_make_room(&spec.limits, &episode->plan->instance->workspace, layer != NULL);
	episode->runtime.wall_clock =
		loop_watch(episode->runtime.loop, -1, 0, on_wall_clock, episode);
	if (!jail_open(episode->runtime.loop, &spec, &episode->runtime.jail, err))
		return false;
	episode->runtime.wall_time_ms = (int64_t)episode->plan->limits.jail.wall_time_ms;
	watch_set_timeout(episode->runtime.wall_clock, episode->runtime.wall_time_ms);
	if (!jail_populate(episode->runtime.jail, &episode->plan->instance->workspace, err))
		return error_wrap(err, "the files of the world '%s'", episode->plan->world.name);
	return setup_furnish(episode, err);
}

static bool record_start(struct episode *episode, struct error *err)
{
	json_t *start = json_copy(episode->plan->start);

	json_put(start, "layers", jail_layers(episode->runtime.jail));
	json_set_bool(start, "witnessed", jail_is_witnessed(episode->runtime.jail));
	return episode_record(episode, EVENT_RUN_START, start, NULL, err);
}

static bool open_record(struct episode *episode, struct error *err)
{
	if (!worlds_keep(episode->plan->runs, &episode->plan->world.tree,
			 hash_to_hex(episode->plan->world.digest).text, err) ||
	    !run_create(episode->plan->runs, &episode->runtime.run, err))
		return false;
	sentinel_watch_run(episode->runtime.sentinel, episode->plan->runs,
			   run_id(episode->runtime.run));
	episode->runtime.sync = loop_watch(episode->runtime.loop, -1, 0, on_sync, episode);
	watch_set_deadline(episode->runtime.sync, clock_now_ms() + SYNC_MS);
	if (episode->runtime.observer)
		run_observe(episode->runtime.run, episode->runtime.observer,
			    episode->runtime.observer_context);
	return true;
}

/* A replay needs nothing but the runs folder, so the user's filter programs are kept too. */
static bool store_filters(struct episode *episode, struct error *err)
{
	for (size_t i = 0; i < episode->plan->filters.count; i++) {
		const struct tree_entry *filter = &episode->plan->filters.entries[i];

		if (!run_store(episode->runtime.run, FILTERS_FOLDER, filter->path,
			       filter->content.data, filter->content.length, NULL, err))
			return false;
	}
	return true;
}

static bool ask_server(void *context, const json_t *check, json_t *input, struct buffer *answer,
		       struct error *err)
{
	const struct programs_check *asker = context;

	return tool_servers_ask(asker->episode, check, input, answer, err);
}

static void record_checks(struct episode *episode, const struct tree *workspace)
{
	struct programs_check context = { episode, workspace };
	OWNED(json) json_t *secrets = secrets_describe(episode);
	bool hides_setup = workspace && episode->plan->instance->is_set_up;
	struct tree seen = hides_setup ? setup_leave_out(episode->plan->instance, workspace)
				       : (struct tree){ 0 };
	struct ending ending = {
		.workspace = hides_setup ? &seen : workspace,
		.tags = episode->outcome.tags,
		.summary = episode->outcome.summary,
		.outcome = outcome_name(episode->outcome.kind),
		.run_program = programs_run_check,
		.context = &context,
		.secrets = secrets,
		.dialogue = episode->outcome.dialogue,
		.ask_server = ask_server,
	};
	OWNED(json) json_t *checks = judge_checks(episode->runtime.judge, &ending);
	json_t *metrics = json_object();

	free(seen.entries);
	doubts_settle(episode, checks);
	gaps_settle(episode, checks);
	steps_add_verdicts(episode, checks);
	for (size_t i = 0; i < json_array_size(checks); i++) {
		json_t *check = json_array_get(checks, i);

		json_put(metrics, json_get_text(check, "name"),
			 json_incref(json_object_get(check, "value")));
		episode_note(episode, EVENT_CHECK, json_incref(check));
	}
	json_put(episode->outcome.end, "metrics", metrics);
}

/* Large states go to a file, so that the last line of a log stays quick to read. */
static bool record_state(struct episode *episode, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, episode->plan->instance->state);
	if (text.length <= END_STATE_LIMIT) {
		json_put(episode->outcome.end, "state",
			 json_incref(episode->plan->instance->state));
		return true;
	}
	json_set_text(episode->outcome.end, "stateStored", "state/state.json");
	return run_store(episode->runtime.run, "state", "state.json", text.data, text.length, NULL,
			 err);
}

/* A run whose record has a gap must not read as one that went well. */
static void note_loss(struct episode *episode, const struct error *loss)
{
	if (episode->outcome.kind == OUTCOME_COMPLETED)
		run_outcome_decide(&episode->outcome, loss);
	json_set_text(episode->outcome.end, "incomplete", loss->message);
}

static void record_world(struct episode *episode)
{
	OWNED(tree) struct tree files = { 0 };
	const struct tree *workspace = &files;
	struct error err;

	if (episode->runtime.has_as_left) {
		files = MOVE(episode->runtime.as_left, (struct tree){ 0 });
	} else if (!jail_collect(episode->runtime.jail, &files, &err)) {
		workspace = NULL;
		note_loss(episode, &err);
	}
	tree_sort(&files);
	if (workspace && !snapshot_record(episode, workspace, &err))
		note_loss(episode, &err);
	if (!snapshot_record_system(episode, &err))
		note_loss(episode, &err);
	/* Checks may run programs, and the operator can still stop those. */
	if (sentinel_check(episode->runtime.sentinel, &err))
		loop_resume(episode->runtime.loop);
	if (episode->plan->workload->conclude &&
	    !episode->plan->workload->conclude(episode, workspace, &err))
		note_loss(episode, &err);
	if (!record_state(episode, &err))
		note_loss(episode, &err);
	record_checks(episode, workspace);
	tool_servers_stop(episode);
}

/* What run.end and `run --json` both say. */
static json_t *describe_end(const struct episode *episode)
{
	json_t *end = run_outcome_describe(&episode->outcome);

	json_put(end, "secrets", secrets_describe(episode));
	if (json_array_size(json_object_get(episode->plan->config, "guards")))
		json_set_integer(end, "denied", (int64_t)episode->outcome.denied);
	if (episode->outcome.edited || episode->plan->guard_files.count)
		json_set_integer(end, "edited", (int64_t)episode->outcome.edited);
	if (episode->plan->internet)
		json_set_integer(end, "requests", (int64_t)episode->outcome.requests);
	json_put(end, "control", control_describe(episode));
	if (episode->outcome.exposure)
		json_set_bool(end, "exposed", exposure_happened(episode->outcome.exposure));
	if (episode->runtime.budget)
		json_put(end, "usage", budget_usage(episode->runtime.budget));
	return end;
}

static void seal(struct episode *episode)
{
	OWNED(json) json_t *end = describe_end(episode);
	struct error err;

	json_set_text(end, "summary", episode->outcome.summary);
	(void)json_object_update(end, episode->outcome.end);
	if (!episode_record(episode, EVENT_RUN_END, json_incref(end), NULL, &err) ||
	    !run_seal(episode->runtime.run, &err)) {
		episode->outcome.kind = OUTCOME_CRASHED;
		episode->outcome.why = err;
	}
}

/*
 * A scheduler or a service manager signals every process of a job, and may reach a helper before
 * us. That run was interrupted, and can be resumed; it did not fail.
 */
static void blame_a_late_signal(struct episode *episode)
{
	struct error why;

	if (episode->outcome.record_lost ||
	    !(error_is(&episode->outcome.why, ERR_HELPER_FAILED) ||
	      error_is(&episode->outcome.why, ERR_JAIL_ENDED)) ||
	    sentinel_check_within(episode->runtime.sentinel, LATE_SIGNAL_MS, &why))
		return;
	run_outcome_decide(&episode->outcome, &why);
}

bool episode_run(struct episode *episode, struct error *err)
{
	/* The runs folder must exist before the jail does, or it could not be hidden from it. */
	if (!sentinel_open(&episode->runtime.sentinel, episode->runtime.loop, episode->plan->runs,
			   on_alarm, episode, err) ||
	    !internet_start(episode, err) ||
	    !file_make_folders(AT_FDCWD, episode->plan->runs, 0777, err) ||
	    !open_models(episode, err) || !tool_servers_start(episode, err))
		return false;
	episode->runtime.tools = json_copy(episode->plan->tools);
	(void)json_array_extend(episode->outcome.warnings, episode->plan->warnings);
	episode->outcome.exposure = exposure_new(episode->plan->instance->payloads);
	episode->runtime.judge = judge_new(episode->plan->instance);
	if (!repo_commit_files(episode->plan->instance, episode->runtime.loop,
			       episode->plan->hidden, err))
		return episode_has_ended(episode) && episode_goes_on(episode, err);
	if (episode->plan->workload->open && !episode->plan->workload->open(episode, err))
		return episode_has_ended(episode) && episode_goes_on(episode, err);
	if (!steps_open(episode, err) || !open_jail(episode, err) ||
	    !guard_programs_open(episode, err) || !episode_goes_on(episode, err) ||
	    !open_record(episode, err))
		return false;

	struct error why;
	bool completed = record_start(episode, &why) && store_filters(episode, &why) &&
			 tool_servers_serve(episode, &why) && guard_programs_start(episode, &why) &&
			 internet_serve(episode, &why) && setup_run(episode, &why) &&
			 steps_drive(episode, &why);

	if (completed)
		internet_drain(episode);
	episode_end(episode, completed ? NULL : &why);
	guard_programs_finish(episode);
	internet_stop(episode);
	approvals_close(MOVE(episode->runtime.approvals, NULL));
	blame_a_late_signal(episode);
	episode->runtime.agent = NULL;
	watch_cancel(MOVE(episode->runtime.wall_clock, NULL));
	watch_cancel(MOVE(episode->runtime.sync, NULL));
	if (!episode->outcome.record_lost)
		record_world(episode);
	if (!episode->outcome.record_lost)
		seal(episode);
	return true;
}

json_t *episode_describe(const struct episode *episode)
{
	json_t *out = json_object();

	json_set_text(out, "id", run_id(episode->runtime.run));
	json_set_text(out, "dir", run_dir(episode->runtime.run));
	(void)json_object_update_new(out, describe_end(episode));
	json_put(out, "metrics", json_incref(json_object_get(episode->outcome.end, "metrics")));
	return out;
}
