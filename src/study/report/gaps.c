#include "study/report/gaps.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "evidence/ledger/ledger.h"
#include "study/experiment/manifest.h"

/* `experiments` maps a digest to {name, places, runs?}. `of` has a name and a digest. */
static json_t *entry_for(json_t *experiments, const json_t *of)
{
	const char *digest = json_get_text(of, "digest");

	if (!json_object_get(experiments, digest))
		json_put(experiments, digest,
			 json_pack("{s:s, s:{}}", "name", json_get_text_or(of, "name", ""),
				   "places"));
	return json_object_get(experiments, digest);
}

static void note_plans(json_t *experiments, const char *runs_dir)
{
	OWNED(str) char *folder = path_join(runs_dir, EXPERIMENTS_FOLDER);
	OWNED(names) struct names names = { 0 };
	struct error ignored;

	if (!file_list(AT_FDCWD, folder, &names, &ignored))
		return;
	for (size_t i = 0; i < names.count; i++) {
		OWNED(json) json_t *manifest = NULL;

		if (manifest_read(runs_dir, names.items[i], &manifest, &ignored) && manifest) {
			json_t *entry = entry_for(experiments, manifest);
			int64_t runs = json_get_integer(manifest, "runs", 0);

			/* Another folder may have a copy from before its repeats were raised. */
			if (runs > json_get_integer(entry, "runs", 0))
				json_set_integer(entry, "runs", runs);
		}
	}
}

static void note_place(json_t *experiments, const struct trial *trial)
{
	if (!trial_counts(trial) || !json_get_text(trial->experiment, "digest"))
		return;

	OWNED(str)
	char *place = string_format("%" PRId64 " %s",
				    json_get_integer(trial->experiment, "cell", -1), trial->repeat);

	json_set_bool(json_object_get(entry_for(experiments, trial->experiment), "places"), place,
		      true);
}

/* Where a missing run would have stood is not known, so only its experiment's name sets it aside.
 */
static void add_unfinished(json_t *gaps, const struct subset *subset)
{
	const char *chosen = json_get_text(subset->where, "experiment"), *digest;
	OWNED(json) json_t *experiments = json_object();
	json_t *entry;

	for (size_t i = 0; i < subset->sample_count; i++)
		note_plans(experiments, subset->samples[i].runs_dir);
	for (size_t i = 0; i < subset->all_count; i++)
		note_place(experiments, subset->all[i]);
	json_object_foreach (experiments, digest, entry) {
		const char *name = json_get_text(entry, "name");
		int64_t planned = json_get_integer(entry, "runs", 0);
		int64_t made = (int64_t)json_object_size(json_object_get(entry, "places"));

		if (chosen && !string_is(chosen, name))
			continue;
		if (planned == 0)
			json_push(gaps,
				  json_sprintf("the experiment %s has no readable " MANIFEST_FILE
					       " to say how many runs it planned",
					       name));
		else if (made < planned)
			json_push(gaps, json_sprintf("the experiment %s lacks %" PRId64
						     " of its %" PRId64 " runs",
						     name, planned - made, planned));
	}
}

static void add_left_out(json_t *gaps, const struct subset *subset)
{
	static const struct {
		enum standing standing;
		const char *words;
	} kinds[] = {
		{ TRIAL_RUNNING, "still running" },
		{ TRIAL_HALF_IMPORTED, "half imported" },
		{ TRIAL_UNLISTED, "not in the ledger" },
	};

	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		size_t count = 0;

		for (size_t j = 0; j < subset->left_out_count; j++)
			count += subset->left_out[j]->standing == kinds[i].standing;
		if (count)
			json_push(gaps,
				  json_sprintf("%zu %s %s", count,
					       count == 1 ? "run is" : "runs are", kinds[i].words));
	}
}

struct deletions {
	const char *runs_dir;
	const char *since; /* ids sort by time */
	size_t count;
};

static void note_if_deleted(void *context, const char *id)
{
	struct deletions *deletions = context;
	OWNED(str) char *dir = path_join(deletions->runs_dir, id);

	deletions->count += run_id_is_valid(id) && strcmp(id, deletions->since) >= 0 &&
			    !runs_holds(dir, EVENTS_FILE);
}

size_t gaps_count_deleted(const struct sample *sample, const char *experiment)
{
	OWNED(str)
	char *path = experiment ? manifest_path(sample->runs_dir, experiment, MANIFEST_FILE) : NULL;
	char written[RUN_ID_SIZE] = "";
	struct deletions deletions = { sample->runs_dir, written };
	struct stat status;
	struct tm utc;

	if (path && stat(path, &status) == 0 && gmtime_r(&status.st_mtime, &utc))
		(void)strftime(written, sizeof(written), "%Y%m%d-%H%M%S", &utc);
	/* The manifest is written before the first run, but more repeats or a copy renew its date.
	 */
	for (size_t i = 0; experiment && i < sample->count; i++) {
		const struct trial *trial = &sample->trials[i];

		if (string_is(json_get_text(trial->experiment, "name"), experiment) &&
		    strcmp(trial->ref.id, deletions.since) < 0)
			deletions.since = trial->ref.id;
	}
	(void)ledger_skim(sample->runs_dir, 0, "run.start", note_if_deleted, &deletions);
	return deletions.count;
}

static void add_deleted(json_t *gaps, const struct subset *subset)
{
	size_t count = 0;

	for (size_t i = 0; i < subset->sample_count; i++)
		count += gaps_count_deleted(&subset->samples[i],
					    json_get_text(subset->where, "experiment"));
	if (count)
		json_push(gaps, json_sprintf("%zu %s in the ledger and not in the folder", count,
					     count == 1 ? "run is" : "runs are"));
}

json_t *gaps_find(const struct subset *subset)
{
	json_t *gaps = json_array();

	add_unfinished(gaps, subset);
	add_left_out(gaps, subset);
	add_deleted(gaps, subset);
	return gaps;
}
