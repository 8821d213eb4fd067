#include "study/experiment/slurm.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/paths.h"
#include "base/spawn.h"
#include "study/experiment/manifest.h"
#include "study/experiment/slurm_settings.h"

enum {
	DEFAULT_SHARDS = 8,
	OUTPUT_LIMIT = 1 << 20,
	POLL_MIN_MS = 500,
	POLL_MAX_MS = 30000,
	/* How long the controller may stay silent, and how long cancelled jobs get to end. */
	PATIENCE_MS = 120000,
};

/* squeue lists a job for some minutes after its end. A state that we do not know is a live one. */
static const char *const ended_states[] = { "BOOT_FAIL", "CANCELLED", "COMPLETED",     "DEADLINE",
					    "FAILED",	 "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED",
					    "REVOKED",	 "TIMEOUT" };

struct queue {
	size_t live;
	size_t stuck;  /* of those, how many Slurm will not start until someone acts */
	char why[200]; /* the id and the reason of one such */
};

struct array {
	struct campaign *campaign;
	const struct slurm_setup *setup;
	const json_t *settings;
	size_t shards;
	char *runs; /* absolute */
	char *name; /* of the jobs: this experiment's in this runs folder, and no other's */
	char *user;
	char *clusters;
};

/* `input` may be NULL. The command is out of reach of Ctrl-C, which must not cut `scancel` short.
 */
static bool call(const char *const *argv, const char *const *env, const struct buffer *input,
		 struct buffer *output, struct error *err)
{
	OWNED(fd) int in = memfd_create("input", MFD_CLOEXEC);
	OWNED(fd) int errors = memfd_create("errors", MFD_CLOEXEC);
	char said[512] = { 0 };
	int status;

	if (in < 0 || errors < 0 ||
	    (input && pwrite(in, input->data, input->length, 0) != (ssize_t)input->length))
		return error_set(err, ERR_IO, "cannot start %s: %m", argv[0]);
	if (!spawn_capture(
		    &(struct spawn){ argv, env, (int[]){ in, -1, errors }, 3, .new_session = true },
		    OUTPUT_LIMIT, output, &status, err)) {
		struct error cause = *err;

		return error_set(err, ERR_SLURM_FAILED,
				 "%s; for another scheduler, use --shard I/N", cause.message);
	}
	if (status == 0)
		return true;

	ssize_t length = pread(errors, said, sizeof(said) - 1, 0);

	return error_set(err, ERR_SLURM_FAILED, "%s ended with status %d: %.*s", argv[0], status,
			 length > 0 ? (int)length - (said[length - 1] == '\n') : 0, said);
}

bool slurm_check_installed(struct error *err)
{
	OWNED(buffer) struct buffer version = { 0 };

	return call((const char *const[]){ "squeue", "--version", NULL }, spawn_our_env(), NULL,
		    &version, err);
}

/* Calls squeue or scancel for our jobs, on each cluster that may have them. */
static bool call_for_jobs(const struct array *array, const char *const *words,
			  struct buffer *output, struct error *err)
{
	OWNED(str) char *clusters = string_copy(array->clusters);
	OWNED(names) struct names env = { 0 };

	slurm_env_for_asking(&env);
	for (char *rest = clusters; rest;) {
		const char *cluster = strsep(&rest, ",");
		OWNED(names) struct names argv = { 0 };
		OWNED(buffer) struct buffer part = { 0 };

		for (const char *const *word = words; *word; word++)
			names_add(&argv, string_copy(*word));
		names_add(&argv, string_format("--name=%s", array->name));
		names_add(&argv, string_format("--user=%s", array->user));
		if (*cluster)
			names_add(&argv, string_format("--clusters=%s", cluster));
		names_add(&argv, NULL);
		if (!call((const char *const *)argv.items, (const char *const *)env.items, NULL,
			  &part, err))
			return false;
		buffer_printf(output, "%s\n", buffer_text(&part));
	}
	return true;
}

/* Other lines, such as "CLUSTER: name", come in spite of --noheader. */
static void count_job(char *line, struct queue *queue)
{
	const char *id = strsep(&line, "|"), *state = strsep(&line, "|");
	const char *priority = strsep(&line, "|"), *reason = line;

	if (!reason)
		return;
	for (size_t i = 0; i < COUNT_OF(ended_states); i++)
		if (string_is(state, ended_states[i]))
			return;
	queue->live++;

	/* A hold of any kind is a priority of 0. */
	bool waits = string_is(state, "PENDING") || string_is(state, "SPECIAL_EXIT") ||
		     string_ends(state, "_HOLD");

	if (!waits || !(string_is(priority, "0") || string_is(reason, "DependencyNeverSatisfied")))
		return;
	queue->stuck++;
	(void)snprintf(queue->why, sizeof(queue->why), "%.20s (%.160s)", id, reason);
}

static bool read_queue(const struct array *array, struct queue *queue, struct error *err)
{
	static const char *const words[] = { "squeue",	     "--noheader",	     "--all",
					     "--states=all", "--format=%F|%T|%Q|%r", NULL };
	OWNED(buffer) struct buffer jobs = { 0 };

	if (!call_for_jobs(array, words, &jobs, err))
		return false;
	*queue = (struct queue){ 0 };
	for (char *rest = jobs.data; rest;)
		count_job(strsep(&rest, "\n"), queue);
	return true;
}

static void add_word(struct buffer *script, const char *word)
{
	buffer_add_text(script, " '");
	for (; *word; word++)
		if (*word == '\'')
			buffer_add_text(script, "'\\''");
		else
			buffer_add_char(script, *word);
	buffer_add_char(script, '\'');
}

/* With `exec`, Slurm's SIGTERM reaches the supervisor itself. */
static void write_script(const struct array *array, struct buffer *script)
{
	OWNED(str) char *program = paths_self();

	buffer_add_text(script, "#!/bin/sh\nexec");
	add_word(script, program);
	buffer_printf(script, " experiment --shard \"$SLURM_ARRAY_TASK_ID/%zu\" --jobs %zu --runs",
		      array->shards, array->setup->jobs);
	add_word(script, array->runs);
	buffer_add_text(script, " --");
	add_word(script, array->setup->path);
	buffer_add_char(script, '\n');
}

static char *output_option(const struct array *array)
{
	OWNED(str)
	char *folder = manifest_path(array->runs, array->campaign->plan->experiment.name, NULL);
	struct buffer option = { 0 };

	buffer_add_text(&option, "--output=");
	for (const char *at = folder; *at; at++)
		buffer_printf(&option, "%c%s", *at, *at == '%' ? "%" : "");
	buffer_add_text(&option, "/slurm-%A_%a.log");
	return buffer_take(&option);
}

/* Lists the shards that have work left, and enters their ledgers. */
static bool choose_shards(const struct array *array, struct buffer *list, struct error *err)
{
	const struct campaign *campaign = array->campaign;

	for (struct shard shard = { 0, array->shards }; shard.index < shard.count; shard.index++) {
		size_t run = campaign_first(campaign, shard), end = campaign_end(campaign, shard);

		while (run < end && campaign->finished[run])
			run++;
		if (run == end)
			continue;
		if (!campaign_commit(campaign, shard, err))
			return false;
		buffer_printf(list, "%s%zu", list->length ? "," : "", shard.index);
	}
	return true;
}

static bool submit(const struct array *array, struct error *err)
{
	const json_t *options = json_object_get(array->settings, "options");
	OWNED(buffer) struct buffer list = { 0 }, script = { 0 }, id = { 0 };
	OWNED(names) struct names argv = { 0 }, env = { 0 };

	if (!choose_shards(array, &list, err))
		return false;
	names_add(&argv, string_copy("sbatch"));
	names_add(&argv, string_copy("--export=ALL"));
	names_add(&argv, output_option(array));
	names_add(&argv, string_copy("--open-mode=append"));
	names_add(&argv, string_format("--cpus-per-task=%zu", array->setup->jobs));
	/* The later of two options wins: the operator may replace those above, but not those below.
	 */
	for (size_t i = 0; i < json_array_size(options); i++)
		names_add(&argv, string_copy(json_string_value(json_array_get(options, i))));
	names_add(&argv, string_copy("--parsable"));
	names_add(&argv, string_format("--job-name=%s", array->name));
	names_add(&argv, string_format("--array=%s", buffer_text(&list)));
	names_add(&argv, NULL);
	write_script(array, &script);
	slurm_env_for_submitting(array->campaign->plan->key_env, options, &env);
	if (!call((const char *const *)argv.items, (const char *const *)env.items, &script, &id,
		  err))
		return false;

	OWNED(str)
	char *notice = string_format("Submitted the Slurm job array %.*s.",
				     (int)strcspn(buffer_text(&id), ";\n"), buffer_text(&id));

	campaign_tell(array->campaign, notice);
	return true;
}

/* Asks less often as time passes, to spare the controller. Fails if the sentinel says to stop. */
static bool await(const struct array *array, struct error *err)
{
	struct campaign *campaign = array->campaign;
	int64_t began = clock_now_ms(), answered = began;

	for (struct queue queue = { .live = 1 }; queue.live > 0;) {
		int64_t pause = POLL_MIN_MS + (clock_now_ms() - began) / 20;

		(void)loop_wait(campaign->loop, NULL,
				clock_now_ms() + (pause < POLL_MAX_MS ? pause : POLL_MAX_MS));
		if (!sentinel_check(campaign->sentinel, err))
			return false;
		if (read_queue(array, &queue, err))
			answered = clock_now_ms();
		else if (clock_now_ms() - answered > PATIENCE_MS)
			return false;
		if (!campaign_survey(campaign, err))
			return false;
		campaign_tell(campaign, NULL);
		if (queue.stuck > 0 && queue.stuck == queue.live)
			return error_set(err, ERR_SLURM_FAILED,
					 "Slurm holds what is left of the job array %s; use "
					 "'scontrol release' or "
					 "'scancel' on it, and run this command again",
					 queue.why);
	}
	return true;
}

static void cancel(const struct array *array)
{
	int64_t deadline = clock_now_ms() + PATIENCE_MS;
	OWNED(buffer) struct buffer ignored = { 0 };
	struct queue queue = { .live = 1 };
	bool ok;
	struct error err;

	campaign_tell(array->campaign, "Cancelling the Slurm jobs.");
	ok = call_for_jobs(array, (const char *const[]){ "scancel", NULL }, &ignored, &err);
	while (ok && queue.live > 0 && clock_now_ms() < deadline) {
		(void)usleep(POLL_MIN_MS * 1000);
		ok = read_queue(array, &queue, &err);
	}
	if (!ok)
		campaign_tell(array->campaign, err.message);
}

static bool await_or_cancel(const struct array *array, struct error *err)
{
	struct error unused;

	if (await(array, err))
		return true;
	/* If only the controller is silent, the jobs go on, and the same command finds them again.
	 */
	if (!sentinel_check(array->campaign->sentinel, &unused))
		cancel(array);
	return false;
}

static bool calls_remain(const struct campaign *campaign)
{
	const struct plan *plan = campaign->plan;

	for (size_t run = 0; run < plan->runs; run++)
		if (!campaign->finished[run] &&
		    plan->cells[run % plan->experiment.cells].calls != 0)
			return true;
	return false;
}

bool slurm_run(struct campaign *campaign, const struct slurm_setup *setup, struct error *err)
{
	const struct experiment *experiment = &campaign->plan->experiment;
	const json_t *settings = json_object_get(experiment->document.root, "slurm");
	OWNED(str) char *runs = path_resolve(campaign->runs);
	struct hash place = hash_derive(json_get_text(campaign->manifest, "digest"), runs);
	OWNED(str)
	char *name =
		string_format("agent-cage-%s-%.12s", experiment->name, hash_to_hex(place).text);
	OWNED(str) char *user = string_format("%u", (unsigned)getuid());
	OWNED(str) char *clusters = slurm_clusters(json_object_get(settings, "options"));
	struct array array = {
		campaign, setup, settings, setup->shards, runs, name, user, clusters
	};
	struct queue queue;

	if (!array.shards)
		array.shards = (size_t)json_get_integer(settings, "shards", DEFAULT_SHARDS);
	if (!read_queue(&array, &queue, err))
		return false;
	if (queue.live > 0)
		campaign_tell(campaign, "Waiting for the Slurm jobs that were submitted earlier.");
	if (queue.live > 0 && !await_or_cancel(&array, err))
		return false;
	if (campaign->counts.finished == campaign->counts.runs)
		return true;
	return (!calls_remain(campaign) || campaign_check_budget(campaign, err)) &&
	       submit(&array, err) && await_or_cancel(&array, err);
}
