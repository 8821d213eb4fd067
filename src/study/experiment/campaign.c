#include "study/experiment/campaign.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "evidence/ledger/commit.h"
#include "model/codes.h"
#include "study/experiment/bookmark.h"
#include "study/experiment/manifest.h"
#include "study/report/html.h"
#include "study/report/render.h"
#include "study/report/report.h"

enum { LOCK_POLL_MS = 100 };

static const char *name_of(const struct campaign *campaign)
{
	return campaign->plan->experiment.name;
}

size_t campaign_first(const struct campaign *campaign, struct shard shard)
{
	return shard.count ? campaign->plan->runs * shard.index / shard.count : 0;
}

size_t campaign_end(const struct campaign *campaign, struct shard shard)
{
	return shard.count ? campaign->plan->runs * (shard.index + 1) / shard.count
			   : campaign->plan->runs;
}

void campaign_tell(const struct campaign *campaign, const char *notice)
{
	campaign->observer(campaign->observer_context, &campaign->counts, notice);
}

/* With the seed in it, runs under one digest are sure to pair. */
static struct hash_hex digest_with(const struct plan *plan, const char *seed)
{
	return hash_to_hex(hash_derive(seed, hash_to_hex(plan->digest).text));
}

static json_t *new_manifest(const struct plan *plan)
{
	const struct experiment *experiment = &plan->experiment;
	OWNED(str) char *seed = keys_scalar(json_object_get(experiment->base, "seed"));
	json_t *factors = json_object();
	struct hash bits;

	if (!seed) {
		random_bytes(&bits, sizeof(bits));
		seed = string_format("%.32s", hash_to_hex(bits).text);
	}
	for (size_t i = 0; i < experiment->factor_count; i++)
		json_put(factors, experiment->factors[i].name,
			 json_incref(experiment->factors[i].names));
	return json_pack("{s:i, s:s, s:s, s:s, s:I, s:I, s:o, s:O, s:b}", "format", 1, "name",
			 experiment->name, "digest", digest_with(plan, seed).text, "seed", seed,
			 "repeats", (json_int_t)experiment->repeats, "runs", (json_int_t)plan->runs,
			 "factors", factors, "worlds", plan->worlds, "numbersAsTyped", true);
}

static bool refuse_change(const struct campaign *campaign, const char *what, struct error *err)
{
	return error_set(err, ERR_EXPERIMENT_CHANGED,
			 "%s holds an experiment named '%s', and %s has changed since it began; "
			 "put it back, or give this one another name or runs folder",
			 campaign->runs, name_of(campaign), what);
}

static bool load_manifest(struct campaign *campaign, struct error *err)
{
	const struct plan *plan = campaign->plan;
	json_t *stored;

	if (!manifest_read(campaign->runs, name_of(campaign), &stored, err))
		return false;
	json_decref(campaign->manifest);
	campaign->manifest = stored ? stored : new_manifest(plan);
	if (!stored)
		json_put(campaign->manifest, "audit", json_incref(campaign->audit));
	if (string_is(json_get_text(campaign->manifest, "digest"),
		      digest_with(plan, json_get_text(campaign->manifest, "seed")).text))
		return true;
	return refuse_change(campaign,
			     json_equal(plan->worlds, json_object_get(stored, "worlds"))
				     ? "its file, or a script, payload, filter, guard or image,"
				     : "its world",
			     err);
}

static void count_trial(struct campaign *campaign, const struct trial *trial)
{
	const struct experiment *experiment = &campaign->plan->experiment;
	size_t cell = (size_t)json_get_integer(trial->experiment, "cell", -1);
	size_t repeat = (size_t)json_get_integer(trial->experiment, "repeat", -1);
	size_t run = repeat * experiment->cells + cell;
	bool finished = trial->finished && !trial->superseded;
	bool failed = trial->setback.kind > SETBACK_STOPPED;

	if (cell >= experiment->cells || repeat >= experiment->repeats)
		return;
	campaign->finished[run] |= finished;
	campaign->failures[run] += failed;
	if (run < campaign_first(campaign, campaign->shard) ||
	    run >= campaign_end(campaign, campaign->shard))
		return;
	campaign->counts.finished += finished;
	campaign->counts.errors += finished && trial->standing == TRIAL_ERROR;
	campaign->counts.running += trial->standing == TRIAL_RUNNING;
	if (failed && !trial->superseded)
		campaign->last_failure = trial;
}

bool campaign_survey(struct campaign *campaign, struct error *err)
{
	OWNED(run_list) struct run_list list = { 0 };

	campaign->last_failure = NULL;
	if (!bookmark_list_runs(campaign->runs, name_of(campaign), &list, err) ||
	    !sample_load_list(&campaign->sample, campaign->runs, &list, err) ||
	    !load_manifest(campaign, err))
		return false;
	free(campaign->finished);
	free(campaign->failures);
	campaign->failures = memory_new(campaign->plan->runs, sizeof(unsigned));
	campaign->finished = memory_new(campaign->plan->runs, sizeof(bool));
	campaign->counts = (struct progress_counts){ campaign_end(campaign, campaign->shard) -
						     campaign_first(campaign, campaign->shard) };
	for (size_t i = 0; i < campaign->sample.count; i++) {
		const struct trial *trial = &campaign->sample.trials[i];

		if (manifest_owns(campaign->manifest, trial))
			count_trial(campaign, trial);
		else if (manifest_disowns(campaign->manifest, trial))
			return refuse_change(campaign, "its file or its manifest", err);
	}
	return true;
}

static size_t stored_repeats(const struct campaign *campaign)
{
	return (size_t)json_get_integer(campaign->manifest, "repeats", 0);
}

bool campaign_check_repeats(const struct campaign *campaign, struct error *err)
{
	return campaign->plan->experiment.repeats >= stored_repeats(campaign) ||
	       error_set(err, ERR_EXPERIMENT_CHANGED,
			 "%s holds an experiment named '%s' with %zu repeats; 'repeats' can be "
			 "raised, but not lowered",
			 campaign->runs, name_of(campaign), stored_repeats(campaign));
}

static bool enter(struct campaign *campaign, struct error *err)
{
	const struct plan *plan = campaign->plan;

	if (!campaign_check_repeats(campaign, err))
		return false;
	if (plan->experiment.repeats > stored_repeats(campaign))
		return manifest_extend(campaign->runs, campaign->manifest, plan->experiment.repeats,
				       plan->runs, err);
	bookmark_offer(campaign->runs, name_of(campaign));
	return manifest_offer(campaign->runs, campaign->manifest, err);
}

static char *shard_path(const struct campaign *campaign, struct shard shard)
{
	return string_format(SHARDS_FOLDER "/%s/%zu-of-%zu", name_of(campaign), shard.index,
			     shard.count);
}

bool campaign_commit(const struct campaign *campaign, struct shard shard, struct error *err)
{
	OWNED(str) char *path = shard_path(campaign, shard);

	return commit_child(campaign->runs, path, err);
}

static bool commit_shards(const struct campaign *campaign, struct error *err)
{
	OWNED(str) char *within = path_join(SHARDS_FOLDER, name_of(campaign));
	OWNED(str) char *folder = path_join(campaign->runs, within);
	OWNED(names) struct names shards = { 0 };

	if (campaign->shard.count)
		return campaign_commit(campaign, campaign->shard, err);
	if (file_exists(AT_FDCWD, folder) && !file_list(AT_FDCWD, folder, &shards, err))
		return false;
	for (size_t i = 0; i < shards.count; i++) {
		OWNED(str) char *path = path_join(within, shards.items[i]);
		OWNED(str) char *ledger = path_join(path, LEDGER_FILE);

		if (runs_holds(campaign->runs, ledger) && !commit_child(campaign->runs, path, err))
			return false;
	}
	return true;
}

/* A scheduler may start a shard twice. The second waits, and then finds little or nothing to do. */
static bool take_lock(struct campaign *campaign, struct error *err)
{
	OWNED(str)
	char *name = string_format(LOCK_PREFIX "%zu-of-%zu", campaign->shard.index,
				   campaign->shard.count);
	OWNED(str) char *path = manifest_path(campaign->runs, name_of(campaign), name);
	struct flock whole = { .l_type = F_WRLCK };

	campaign->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
	for (bool told = false; campaign->lock >= 0; told = true) {
		if (fcntl(campaign->lock, F_OFD_SETLK, &whole) == 0)
			return true;
		if (errno != EAGAIN && errno != EACCES)
			break;
		if (!told)
			campaign_tell(campaign, "Waiting for another process that runs the same.");
		(void)loop_wait(campaign->loop, NULL, clock_now_ms() + LOCK_POLL_MS);
		if (!sentinel_check(campaign->sentinel, err))
			return false;
	}
	return error_set(err, ERR_IO, "cannot lock %s: %m", path);
}

static bool open_budget(struct campaign *campaign, struct error *err)
{
	OWNED(str) char *path = manifest_path(campaign->runs, name_of(campaign), BUDGET_FILE);
	struct budget_spent spent;

	campaign->budget_path = path_resolve(path);
	if (!budget_open(&campaign->plan->budget, path, &campaign->budget, err) ||
	    !budget_total(campaign->budget, &spent, err))
		return false;
	for (size_t i = 0; i < campaign->sample.count && spent.calls >= 0; i++)
		if (manifest_owns(campaign->manifest, &campaign->sample.trials[i]) &&
		    campaign->sample.trials[i].calls > 0)
			spent.calls -= campaign->sample.trials[i].calls;
	return spent.calls >= 0 ||
	       error_set(err, ERR_BUDGET_UNREADABLE,
			 "%s counts fewer calls than the runs have made; restore it", path);
}

bool campaign_begin(struct campaign *campaign, struct error *err)
{
	OWNED(str) char *path = shard_path(campaign, campaign->shard);

	campaign->own_runs = campaign->shard.count ? path_join(campaign->runs, path)
						   : string_copy(campaign->runs);
	campaign->loop = loop_new();
	return sentinel_open(&campaign->sentinel, campaign->loop, campaign->own_runs, NULL, NULL,
			     err) &&
	       campaign_survey(campaign, err) && enter(campaign, err) && take_lock(campaign, err) &&
	       campaign_survey(campaign, err) && open_budget(campaign, err) &&
	       (!campaign->shard.count || campaign_commit(campaign, campaign->shard, err));
}

bool campaign_check_budget(const struct campaign *campaign, struct error *err)
{
	struct budget_spent spent;
	struct error why;

	return budget_total(campaign->budget, &spent, err) &&
	       (budget_has_room(&campaign->plan->budget, &spent, &why) ||
		error_set(
			err, ERR_BUDGET_SPENT,
			"the experiment's %.100s, after %lld calls; to go on, raise it and run the "
			"same command",
			why.message, (long long)spent.calls));
}

json_t *campaign_config(const struct campaign *campaign, size_t run)
{
	const struct experiment *experiment = &campaign->plan->experiment;
	size_t cell = run % experiment->cells, repeat = run / experiment->cells;
	OWNED(str) char *label = string_format("repeat %zu", repeat);
	struct hash bits = hash_derive(json_get_text(campaign->manifest, "seed"), label);
	json_t *config = experiment_config(experiment, cell);

	json_put(config, "seed", json_sprintf("%.32s", hash_to_hex(bits).text));
	json_put(config, "cell",
		 json_pack("{s:{s:s, s:s, s:I, s:I, s:s}, s:o, s:o}", "experiment", "name",
			   experiment->name, "digest", json_get_text(campaign->manifest, "digest"),
			   "cell", (json_int_t)cell, "repeat", (json_int_t)repeat, "world",
			   hash_to_hex(campaign->plan->cells[cell].world).text, "factors",
			   experiment_levels(experiment, cell), "budgetFile",
			   json_from_text(campaign->budget_path)));
	if (!json_object_get(experiment->base, "seed"))
		json_set_bool(json_object_get(json_object_get(config, "cell"), "experiment"),
			      "seedRandom", true);
	return config;
}

static json_t *bounded(double calls, double allowed)
{
	calls = fmin(calls, allowed);
	return calls < 0x1p62 ? json_integer((json_int_t)calls) : json_null();
}

bool campaign_estimate(const struct campaign *campaign, json_t **estimate, struct error *err)
{
	const struct plan *plan = campaign->plan;
	OWNED(str) char *path = manifest_path(campaign->runs, name_of(campaign), BUDGET_FILE);
	OWNED(budget) struct budget *budget = NULL;
	double calls = 0, attempts = 0, allowed = INFINITY;
	struct budget_spent spent;

	if (!budget_open(&plan->budget, file_exists(AT_FDCWD, path) ? path : NULL, &budget, err) ||
	    !budget_total(budget, &spent, err))
		return false;
	if (plan->budget.calls >= 0)
		allowed = fmax((double)(plan->budget.calls - spent.calls), 0);
	for (size_t run = campaign_first(campaign, campaign->shard);
	     run < campaign_end(campaign, campaign->shard); run++) {
		const struct planned_cell *cell = &plan->cells[run % plan->experiment.cells];

		if (campaign->finished[run])
			continue;
		calls += cell->calls < 0 ? INFINITY : cell->calls;
		attempts += cell->calls < 0 ? INFINITY : cell->calls * (double)(1 + cell->retries);
	}
	*estimate = json_pack(
		"{s:s, s:I, s:I, s:I, s:I, s:o, s:o, s:O}", "name", name_of(campaign), "cells",
		(json_int_t)plan->experiment.cells, "repeats", (json_int_t)plan->experiment.repeats,
		"runs", (json_int_t)campaign->counts.runs, "finished",
		(json_int_t)campaign->counts.finished, "maxCalls", bounded(attempts, allowed),
		"maxCallsWithoutRetries", bounded(calls, allowed), "warnings", plan->warnings);
	return true;
}

/* Empties `text`. */
static bool store(const struct campaign *campaign, const char *file, struct buffer *text,
		  struct error *err)
{
	OWNED(str) char *path = manifest_path(campaign->runs, name_of(campaign), file);
	OWNED(buffer) struct buffer bytes = MOVE(*text, (struct buffer){ 0 });

	return file_replace(AT_FDCWD, path, 0644, bytes.data, bytes.length, err);
}

static bool store_report(const struct campaign *campaign, json_t **report, struct error *err)
{
	OWNED(str) char *where = string_format("experiment=%s", name_of(campaign));
	struct report_query query = { .where = where,
				      .may_be_empty = true,
				      .safety = SAFETY_IF_POSSIBLE };
	struct buffer text = { 0 };

	if (!report_build(&campaign->sample, 1, &query, report, err))
		return false;
	render_csv(&text, *report);
	if (!store(campaign, "report.csv", &text, err))
		return false;
	html_write_report(
		&text, *report,
		&(struct html_sources){ &campaign->sample, 1, &query, APPENDIX_DEFAULT_BYTES });
	if (!store(campaign, "report.html", &text, err))
		return false;
	json_add_compact(&text, *report);
	buffer_add_char(&text, '\n');
	return store(campaign, "report.json", &text, err);
}

bool campaign_conclude(struct campaign *campaign, json_t **report, struct error *err)
{
	*report = NULL;
	if (!campaign->shard.count)
		bookmark_note_names(campaign->runs);
	return commit_shards(campaign, err) && campaign_survey(campaign, err) &&
	       (campaign->shard.count || store_report(campaign, report, err));
}

void campaign_free(struct campaign *campaign)
{
	drop_fd(&campaign->lock);
	budget_close(campaign->budget);
	sentinel_close(campaign->sentinel);
	loop_free(campaign->loop);
	sample_free(&campaign->sample);
	json_decref(campaign->manifest);
	free(campaign->finished);
	free(campaign->failures);
	free(campaign->budget_path);
	free(campaign->own_runs);
}
