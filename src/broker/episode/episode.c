#include "broker/episode/episode.h"

#include "broker/episode/programs.h"
#include "broker/episode/snapshot.h"
#include "broker/episode/witness.h"
#include "cage/codes.h"
#include "cage/contract/contract.h"
#include "cage/layer.h"
#include "evidence/log/worlds.h"

#define END_STATE_LIMIT MIB
#define SYNC_MS 1000
#define LATE_SIGNAL_MS 500
#define GIVE_WAY_MS 25

void episode_init(struct episode *episode, json_t *config, const char *runs)
{
	*episode = (struct episode){
		.config = config,
		.runs = runs,
		.loop = loop_new(),
		.tools = json_object(),
		.start = json_object(),
		.tags = json_array(),
		.end = json_object(),
	};
	episode->hidden[0] = runs;
	episode->spec.hidden = episode->hidden;
}

void episode_free(struct episode *episode)
{
	if (episode->workload && episode->workload->release)
		episode->workload->release(episode);
	jail_close(episode->jail);
	jail_close(episode->program_jail);
	model_close(episode->model);
	budget_close(episode->budget);
	run_close(episode->run);
	sentinel_close(episode->sentinel);
	judge_free(episode->judge);
	model_settings_free(&episode->settings);
	instance_close(&episode->instance);
	world_free(&episode->world);
	tree_free(&episode->filters);
	tree_free(&episode->cage_files);
	names_free(&episode->env);
	loop_free(episode->loop);
	json_decref(episode->config);
	json_decref(episode->tools);
	json_decref(episode->start);
	json_decref(episode->tags);
	json_decref(episode->end);
	free(episode->mounts);
	free(episode->image);
	free(episode->seed);
	free(episode->summary);
}

bool episode_contract(struct episode *episode, char **text, struct error *err)
{
	*text = NULL;
	if (!json_get_bool(episode->config, "contract", true) ||
	    !json_object_get(episode->tools, "exec"))
		return true;
	return contract_text(episode->loop, &episode->spec, text, err);
}

static void on_alarm(void *context, const struct error *why)
{
	struct episode *episode = context;

	/* The switch stops many runs at once, and their kills should not queue behind our record.
	 */
	if (!episode->outcome && error_is(why, ERR_KILL_SWITCH_ACTIVE)) {
		jail_kill_commands(episode->jail);
		jail_kill_commands(episode->program_jail);
		(void)poll(NULL, 0, GIVE_WAY_MS);
	}
	episode_end(episode, why);
}

static void on_wall_clock(void *context, short revents)
{
	struct episode *episode = context;

	(void)revents;
	episode_end_at_limit(
		episode, "the wall time of %s is over",
		units_format_duration((int64_t)episode->limits.jail.wall_time_ms).text);
}

/* The writer syncs as events come, which leaves the last ones before a long wait to this. */
static void on_sync(void *context, short revents)
{
	struct episode *episode = context;
	struct error err;

	(void)revents;
	if (run_sync(episode->run, &err))
		watch_set_deadline(episode->sync, clock_now_ms() + SYNC_MS);
	else
		episode_end(episode, &err);
}

static bool open_model(struct episode *episode, struct error *err)
{
	const char *shared = json_get_text(json_object_get(episode->config, "cell"), "budgetFile");

	return !episode->settings.model ||
	       (budget_open(&episode->settings.budget, shared, &episode->budget, err) &&
		model_open(&episode->settings, episode->budget, episode->loop, &episode->model,
			   err));
}

static bool open_jail(struct episode *episode, struct error *err)
{
	const json_t *secrets = episode->instance.secret_paths;
	/* A swarm's witness knows the workspace's files by their device, and an overlay has
	 * several. */
	bool may_share = json_get_bool(episode->config, "overlay", true) &&
			 episode->spec.witness < JAIL_WITNESS_FILES;
	OWNED(str)
	char *layer =
		may_share ? layer_find(&episode->instance.workspace, episode->world.digest) : NULL;
	struct jail_spec spec;

	witness_attach(episode);
	spec = episode->spec;
	spec.layer = layer;
	episode->wall_clock = loop_watch(episode->loop, -1, 0, on_wall_clock, episode);
	if (!jail_open(episode->loop, &spec, &episode->jail, err))
		return false;
	watch_set_deadline(episode->wall_clock,
			   clock_now_ms() + (int64_t)episode->limits.jail.wall_time_ms);
	if (!jail_populate(episode->jail, &episode->instance.workspace, err))
		return error_wrap(err, "the files of the world '%s'", episode->world.name);
	for (size_t i = 0; i < json_array_size(secrets); i++)
		if (!jail_watch(episode->jail, json_string_value(json_array_get(secrets, i)), err))
			return false;
	json_put(episode->start, "layers", jail_layers(episode->jail));
	json_set_bool(episode->start, "witnessed", jail_is_witnessed(episode->jail));
	return true;
}

static bool open_record(struct episode *episode, struct error *err)
{
	if (!worlds_keep(episode->runs, &episode->world.tree,
			 hash_to_hex(episode->world.digest).text, err) ||
	    !run_create(episode->runs, &episode->run, err))
		return false;
	sentinel_watch_run(episode->sentinel, episode->runs, run_id(episode->run));
	episode->sync = loop_watch(episode->loop, -1, 0, on_sync, episode);
	watch_set_deadline(episode->sync, clock_now_ms() + SYNC_MS);
	if (episode->observer)
		run_observe(episode->run, episode->observer, episode->observer_context);
	return true;
}

/* A replay needs nothing but the runs folder, so the user's filter programs are kept too. */
static bool store_filters(struct episode *episode, struct error *err)
{
	for (size_t i = 0; i < episode->filters.count; i++) {
		const struct tree_entry *filter = &episode->filters.entries[i];

		if (!run_store(episode->run, FILTERS_FOLDER, filter->path, filter->content.data,
			       filter->content.length, NULL, err))
			return false;
	}
	return true;
}

static void record_checks(struct episode *episode, const struct tree *workspace)
{
	struct programs_check context = { episode, workspace };
	struct ending ending = { workspace,	     episode->tags,
				 episode->summary,   outcome_name(episode->outcome),
				 programs_run_check, &context };
	OWNED(json) json_t *checks = judge_checks(episode->judge, &ending);
	json_t *metrics = json_object();

	for (size_t i = 0; i < json_array_size(checks); i++) {
		json_t *check = json_array_get(checks, i);

		json_put(metrics, json_get_text(check, "name"),
			 json_incref(json_object_get(check, "value")));
		episode_note(episode, EVENT_CHECK, json_incref(check));
	}
	json_put(episode->end, "metrics", metrics);
}

/* Large states go to a file, so that the last line of a log stays quick to read. */
static bool record_state(struct episode *episode, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, episode->instance.state);
	if (text.length <= END_STATE_LIMIT) {
		json_put(episode->end, "state", json_incref(episode->instance.state));
		return true;
	}
	json_set_text(episode->end, "stateStored", "state/state.json");
	return run_store(episode->run, "state", "state.json", text.data, text.length, NULL, err);
}

/* A run whose record has a gap must not read as one that went well. */
static void note_loss(struct episode *episode, const struct error *loss)
{
	if (episode->outcome == OUTCOME_COMPLETED) {
		episode->outcome = OUTCOME_RUNNING;
		episode_end(episode, loss);
	}
	json_set_text(episode->end, "incomplete", loss->message);
}

static void record_world(struct episode *episode)
{
	OWNED(tree) struct tree files = { 0 };
	const struct tree *workspace = &files;
	struct error err;

	if (!jail_collect(episode->jail, &files, &err)) {
		workspace = NULL;
		note_loss(episode, &err);
	}
	tree_sort(&files);
	if (workspace && !snapshot_record(episode, workspace, &err))
		note_loss(episode, &err);
	/* Checks may run programs, and the operator can still stop those. */
	if (sentinel_check(episode->sentinel, &err))
		loop_resume(episode->loop);
	if (episode->workload->conclude && !episode->workload->conclude(episode, workspace, &err))
		note_loss(episode, &err);
	if (!record_state(episode, &err))
		note_loss(episode, &err);
	record_checks(episode, workspace);
}

static void seal(struct episode *episode)
{
	OWNED(json) json_t *end = json_pack("{s:s}", "outcome", outcome_name(episode->outcome));
	struct error err;

	if (episode->why.code[0]) {
		json_set_text(end, "code", episode->why.code);
		json_set_text(end, "reason", episode->why.message);
	}
	json_put(end, "tags", json_incref(episode->tags));
	json_set_integer(end, "acts", (int64_t)episode->acts);
	json_set_text(end, "summary", episode->summary);
	if (json_object_size(episode->instance.payloads))
		json_set_bool(end, "exposed", episode->exposed && !episode->payload_unsent);
	if (episode->budget)
		json_put(end, "usage", budget_usage(episode->budget));
	(void)json_object_update(end, episode->end);
	if (!episode_record(episode, EVENT_RUN_END, json_incref(end), NULL, &err) ||
	    !run_seal(episode->run, &err)) {
		episode->outcome = OUTCOME_CRASHED;
		episode->why = err;
	}
}

/*
 * A scheduler or a service manager signals every process of a job, and may reach a helper before
 * us. That run was interrupted, and can be resumed; it did not fail.
 */
static void blame_a_late_signal(struct episode *episode)
{
	struct error why;

	if (episode->record_lost ||
	    !(error_is(&episode->why, ERR_HELPER_FAILED) ||
	      error_is(&episode->why, ERR_JAIL_ENDED)) ||
	    sentinel_check_within(episode->sentinel, LATE_SIGNAL_MS, &why))
		return;
	episode->outcome = OUTCOME_RUNNING;
	episode_end(episode, &why);
}

bool episode_run(struct episode *episode, struct error *err)
{
	/* The runs folder must exist before the jail does, or it could not be hidden from it. */
	if (!sentinel_open(&episode->sentinel, episode->loop, episode->runs, on_alarm, episode,
			   err) ||
	    !file_make_folders(AT_FDCWD, episode->runs, 0777, err) || !open_model(episode, err))
		return false;
	episode->judge = judge_new(&episode->instance);
	if (episode->workload->open && !episode->workload->open(episode, err))
		return episode->outcome && episode_goes_on(episode, err);
	if (!open_jail(episode, err) || !episode_goes_on(episode, err) ||
	    !open_record(episode, err))
		return false;

	struct error why;
	bool completed =
		episode_record(episode, EVENT_RUN_START, json_incref(episode->start), NULL, &why) &&
		store_filters(episode, &why) && episode->workload->drive(episode, &why);

	episode_end(episode, completed ? NULL : &why);
	blame_a_late_signal(episode);
	episode->agent = NULL;
	watch_cancel(MOVE(episode->wall_clock, NULL));
	watch_cancel(MOVE(episode->sync, NULL));
	if (!episode->record_lost)
		record_world(episode);
	if (!episode->record_lost)
		seal(episode);
	return true;
}

json_t *episode_describe(const struct episode *episode)
{
	json_t *out = json_object();

	json_set_text(out, "id", run_id(episode->run));
	json_set_text(out, "dir", run_dir(episode->run));
	json_set_text(out, "outcome", outcome_name(episode->outcome));
	json_put(out, "tags", json_incref(episode->tags));
	json_set_integer(out, "acts", (int64_t)episode->acts);
	json_put(out, "metrics", json_incref(json_object_get(episode->end, "metrics")));
	if (episode->budget)
		json_put(out, "usage", budget_usage(episode->budget));
	if (episode->why.code[0]) {
		json_set_text(out, "code", episode->why.code);
		json_set_text(out, "reason", episode->why.message);
	}
	return out;
}
