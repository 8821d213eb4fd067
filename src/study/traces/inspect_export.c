#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "study/traces/exporter.h"
#include "study/traces/inspect.h"

enum { NAME_SHOWN = 60, ID_SHOWN = 22 };

/* The runs of one log, which differ only in task, goal and repeat. */
struct cell {
	const struct sample *sample;
	const char *key;
	const json_t *places; /* in the sample */
};

static const struct trial *trial_at(const struct cell *cell, size_t index)
{
	return &cell->sample->trials[json_integer_value(json_array_get(cell->places, index))];
}

static json_t *levels_of(const struct trial *trial)
{
	json_t *levels = json_copy(trial->factors);

	(void)json_object_del(levels, "task");
	(void)json_object_del(levels, "goal");
	return levels;
}

static char *model_of(const struct trial *trial)
{
	const char *model = json_get_text(trial->traits, "model");

	return model ? string_copy(model)
		     : string_format("agent-cage/%s", trial_level(trial, "workload"));
}

/* Maps the key of each cell to the places of its runs. */
static json_t *find_cells(const struct sample *sample)
{
	json_t *cells = json_object();

	for (size_t i = 0; i < sample->count; i++) {
		const struct trial *trial = &sample->trials[i];
		OWNED(json)
		json_t *identity =
			json_pack("[o, s, s]", levels_of(trial), trial_level(trial, "world"),
				  json_get_text_or(trial->traits, "model", ""));
		OWNED(str) char *key = json_dumps(identity, JSON_COMPACT | JSON_SORT_KEYS);

		if (!trial_counts(trial))
			continue;
		if (!json_object_get(cells, key))
			json_put(cells, key, json_array());
		json_push(json_object_get(cells, key), json_integer((json_int_t)i));
	}
	return cells;
}

/* Maps the name of each score to the list of its values. */
static json_t *gather_scores(const struct cell *cell, json_int_t *completed)
{
	json_t *values = json_object(), *score;
	const char *name;

	for (size_t i = 0; i < json_array_size(cell->places); i++) {
		OWNED(json) json_t *scores = inspect_scores(trial_at(cell, i));

		*completed += trial_at(cell, i)->standing == TRIAL_MEASURED;
		json_object_foreach (scores, name, score) {
			if (!json_object_get(values, name))
				json_put(values, name, json_array());
			json_push(json_object_get(values, name),
				  json_incref(json_object_get(score, "value")));
		}
	}
	return values;
}

static json_t *describe_results(const struct cell *cell)
{
	json_int_t total = (json_int_t)json_array_size(cell->places), completed = 0;
	OWNED(json) json_t *values = gather_scores(cell, &completed);
	json_t *scores = json_array(), *list;
	const char *name;

	json_object_foreach (values, name, list) {
		json_int_t count = (json_int_t)json_array_size(list);
		long double sum = 0;

		for (size_t i = 0; i < json_array_size(list); i++) {
			const json_t *value = json_array_get(list, i);

			sum += json_is_true(value) ? 1 : json_number_value(value);
		}
		json_push(scores, json_pack("{s:s, s:s, s:I, s:I, s:{s:{s:s, s:f}}}", "name", name,
					    "scorer", name, "scored_samples", count,
					    "unscored_samples", total - count, "metrics", "mean",
					    "name", "mean", "value", (double)(sum / count)));
	}
	return json_pack("{s:I, s:I, s:o}", "total_samples", total, "completed_samples", completed,
			 "scores", scores);
}

/* The times of a run's first and last event, or the present if they are unknown. */
static struct timestamp time_of(const struct trial *trial, bool last)
{
	OWNED(run_summary) struct run_summary summary = { 0 };
	struct timestamp time = clock_timestamp();
	struct error ignored;

	if (run_summarise(&trial->ref, &summary, &ignored) && *summary.started && *summary.updated)
		memcpy(time.text, last ? summary.updated : summary.started, TIMESTAMP_SIZE);
	return time;
}

static json_t *describe_log(const struct cell *cell, const char *model)
{
	size_t count = json_array_size(cell->places);
	const struct trial *first = trial_at(cell, 0);
	const char *world = trial_level(first, "world");
	OWNED(str) char *identity = string_format("%s\n%s", first->ref.id, cell->key);
	struct hash_hex id = hash_to_hex(hash_bytes(identity, strlen(identity)));
	struct timestamp started = time_of(first, false);
	struct timestamp ended = time_of(trial_at(cell, count - 1), true);
	json_t *ids = json_array();

	id.text[ID_SHOWN] = '\0';
	for (size_t i = 0; i < count; i++)
		json_push(ids, json_from_text(trial_at(cell, i)->ref.id));

	json_t *eval = json_pack(
		"{s:s, s:s, s:s, s:o, s:s, s:o, s:s, s:{s:I, s:o}, s:{s:i}}", "eval_id", id.text,
		"run_id", id.text, "task_id", id.text, "created", json_from_text(started.text),
		"task", *world ? world : "unknown", "task_args", levels_of(first), "model", model,
		"dataset", "samples", (json_int_t)count, "sample_ids", ids, "config", "epochs", 1);

	return json_pack("{s:i, s:s, s:o, s:{}, s:o, s:{s:o, s:o}}", "version", 2, "status",
			 "success", "eval", eval, "plan", "results", describe_results(cell),
			 "stats", "started_at", json_from_text(started.text), "completed_at",
			 json_from_text(ended.text));
}

static void add_name_part(struct buffer *name, const char *text, size_t limit, char after)
{
	for (size_t i = 0; i < limit && text[i]; i++)
		buffer_add_char(name, isalnum((unsigned char)text[i]) ? text[i] : '-');
	buffer_add_char(name, after);
}

/* Inspect lists only names of the form TIME_TASK_ID.json. */
static char *path_of(const char *out, const json_t *eval)
{
	OWNED(buffer) struct buffer name = { 0 };

	add_name_part(&name, json_get_text(eval, "created"), strlen("2026-01-31T12:00:00"), '_');
	add_name_part(&name, json_get_text(eval, "task"), NAME_SHOWN, '_');
	buffer_printf(&name, "%s.json", json_get_text(eval, "eval_id"));
	return path_join(out, name.data);
}

/* `samples` must follow every other member, since Inspect reads a header no further. */
static bool write_log(const struct cell *cell, const char *out, struct error *err)
{
	OWNED(str) char *model = model_of(trial_at(cell, 0));
	OWNED(json) json_t *header = describe_log(cell, model);
	OWNED(str) char *path = path_of(out, json_object_get(header, "eval"));
	OWNED(fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	OWNED(buffer) struct buffer text = { 0 };
	size_t count = json_array_size(cell->places);
	bool written = fd >= 0;

	json_add_compact(&text, header);
	buffer_truncate(&text, text.length - 1);
	buffer_add_text(&text, ",\"samples\":[\n");
	for (size_t i = 0; i < count && written; i++) {
		OWNED(json) json_t *sample = inspect_sample(trial_at(cell, i), model);

		json_add_compact(&text, sample);
		buffer_add_text(&text, i + 1 < count ? ",\n" : "\n]}\n");
		written = file_write_all(fd, text.data, text.length);
		buffer_truncate(&text, 0);
	}
	return (written && close(MOVE(fd, -1)) == 0) ||
	       error_set(err, ERR_IO, "cannot write %s: %m", path);
}

bool inspect_export(const char *runs_dir, const char *out, struct inspect_counts *counts,
		    struct error *err)
{
	OWNED(sample) struct sample sample = { 0 };
	struct cell cell = { &sample };
	json_t *places;

	if (!exporter_begin(&sample, runs_dir, out, err))
		return false;

	OWNED(json) json_t *cells = find_cells(&sample);

	json_object_foreach (cells, cell.key, places) {
		cell.places = places;
		if (!write_log(&cell, out, err)) {
			file_remove_all(AT_FDCWD, out);
			return false;
		}
		counts->logs++;
		counts->samples += json_array_size(places);
	}
	return true;
}
