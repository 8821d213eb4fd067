#include "study/report/sample.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"

static void count_each_once(struct sample *sample)
{
	OWNED(json) json_t *holders = json_object();

	for (size_t i = 0; i < sample->count; i++) {
		struct trial *trial = &sample->trials[i];
		const char *digest = json_get_text(trial->experiment, "digest");

		trial->superseded = false;
		trial->earlier = NULL;
		if (!digest || !trial_counts(trial))
			continue;

		OWNED(str)
		char *place = string_format("%s %" PRId64 " %s", digest,
					    json_get_integer(trial->experiment, "cell", -1),
					    trial->repeat);
		int64_t holder = json_get_integer(holders, place, -1);

		trial->superseded = holder >= 0 && sample->trials[holder].finished;
		if (trial->superseded)
			continue;
		if (holder >= 0) {
			sample->trials[holder].superseded = true;
			trial->earlier = &sample->trials[holder];
		}
		json_set_integer(holders, place, (int64_t)i);
	}
}

/* Both lists are in the order of their ids, so `*next` only moves on. */
static struct trial *find_sealed(struct sample *known, size_t *next, const struct run_ref *ref)
{
	while (*next < known->count && strcmp(known->trials[*next].ref.id, ref->id) < 0)
		++*next;
	if (*next == known->count || !string_is(known->trials[*next].ref.dir, ref->dir) ||
	    !known->trials[*next].sealed)
		return NULL;
	return &known->trials[(*next)++];
}

bool sample_check_folder(const char *runs_dir, struct error *err)
{
	return (file_is_folder(AT_FDCWD, runs_dir) && !runs_holds(runs_dir, EVENTS_FILE)) ||
	       error_set(err, ERR_NOT_FOUND, "%s is not a runs folder", runs_dir);
}

bool sample_load_list(struct sample *sample, const char *runs_dir, struct run_list *list,
		      struct error *err)
{
	OWNED(sample) struct sample fresh = { .runs_dir = string_copy(runs_dir) };
	OWNED(sample) struct sample known = MOVE(*sample, (struct sample){ 0 });
	size_t next = 0;

	if (!run_list_check_whole(list, err))
		return false;
	for (size_t i = 0; i < list->count; i++) {
		struct trial *sealed = find_sealed(&known, &next, &list->runs[i]);
		struct trial *trial = ARRAY_PUSH(fresh.trials, fresh.count);

		if (sealed)
			*trial = MOVE(*sealed, (struct trial){ 0 });
		else if (!trial_read(trial, MOVE(list->runs[i], (struct run_ref){ 0 }), err))
			return false;
	}
	count_each_once(&fresh);
	*sample = MOVE(fresh, (struct sample){ 0 });
	return true;
}

bool sample_load(struct sample *sample, const char *runs_dir, struct error *err)
{
	OWNED(run_list) struct run_list list = { 0 };

	return runs_list(runs_dir, &list, err) && sample_load_list(sample, runs_dir, &list, err);
}

/* A folder that was copied while it grew has less to say of the same run. */
static int knowledge_of(const struct trial *trial)
{
	if (trial->standing == TRIAL_UNLISTED)
		return 0;
	return 1 + trial->sealed + 2 * trial->superseded;
}

/* Of two imports of one trace, the later has its newer scores. */
static bool is_better(const struct trial *trial, const struct trial *other)
{
	int more = knowledge_of(trial) - knowledge_of(other);

	return more ? more > 0 : strcmp(trial->ref.id, other->ref.id) > 0;
}

void samples_join(struct sample *samples, size_t count)
{
	OWNED(json) json_t *places = json_object();
	size_t total = 0, holder_count = 0;

	for (size_t i = 0; i < count; i++)
		total += samples[i].count;

	OWNED(memory) struct trial **holders = memory_new(total + 1, sizeof(struct trial *));

	for (size_t i = 0; i < count && count > 1; i++) {
		for (size_t j = 0; j < samples[i].count; j++) {
			struct trial *trial = &samples[i].trials[j];
			const char *key = trial->source_key ? trial->source_key : trial->ref.id;
			int64_t place = json_get_integer(places, key, -1);

			trial->folder = i;
			if (place < 0) {
				json_set_integer(places, key, (int64_t)holder_count);
				holders[holder_count++] = trial;
				continue;
			}
			if (is_better(trial, holders[place]))
				trial = MOVE(holders[place], trial);
			trial->standing = TRIAL_COPY;
			trial->superseded = false;
		}
	}
}

void sample_free(struct sample *sample)
{
	for (size_t i = 0; i < sample->count; i++)
		trial_free(&sample->trials[i]);
	free(sample->trials);
	free(sample->runs_dir);
	*sample = (struct sample){ 0 };
}
