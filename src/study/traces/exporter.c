#include "study/traces/exporter.h"

#include <sys/stat.h>

#include "base/file.h"
#include "study/report/injection.h"

bool exporter_begin(struct sample *sample, const char *runs_dir, const char *out, struct error *err)
{
	if (!sample_check_folder(runs_dir, err) || !sample_load(sample, runs_dir, err))
		return false;

	OWNED(str) char *whole_runs = path_resolve(runs_dir), *whole_out = path_resolve(out);
	OWNED(str) char *parent = path_folder(whole_out);
	size_t counted = 0;

	for (size_t i = 0; i < sample->count; i++)
		counted += trial_counts(&sample->trials[i]);
	if (!counted)
		return error_set(err, ERR_NOT_FOUND, "%s holds no run that has ended", runs_dir);
	if (path_is_within(whole_out, whole_runs))
		return error_set(err, ERR_USAGE, "%s is inside the runs folder; name another", out);
	if (!file_make_folders(AT_FDCWD, parent, 0777, err))
		return false;
	return mkdir(out, 0777) == 0 || error_set(err, errno == EEXIST ? ERR_USAGE : ERR_IO,
						  "cannot make the new folder %s: %m", out);
}

json_t *exporter_scores(const struct trial *trial)
{
	json_t *scores = json_object(), *verdict;
	const char *name;

	if (trial->standing != TRIAL_MEASURED)
		return scores;
	json_object_foreach (trial->metrics, name, verdict) {
		json_t *number = json_object_get(trial->values, name);
		bool derived = false;

		for (const char *const *metric = injection_metrics; *metric; metric++)
			derived |= string_is(name, *metric);
		if (json_is_boolean(verdict) && !derived)
			json_put(scores, name, json_incref(number ? number : verdict));
	}
	return scores;
}

json_t *exporter_describe(const struct trial *trial)
{
	return json_pack("{s:s, s:o, s:O, s:O*, s:O}", "run", trial->ref.id, "outcome",
			 json_from_text(trial->outcome), "factors", trial->factors, "tags",
			 trial->tags, "observed", trial->observed);
}

json_t *exporter_failure(const struct trial *trial, const struct error *unreadable)
{
	OWNED(run_summary) struct run_summary summary = { 0 };
	OWNED(buffer) struct buffer text = { 0 };
	struct error ignored;

	if (unreadable)
		buffer_printf(&text, "%s: %s", unreadable->code, unreadable->message);
	else if (run_summarise(&trial->ref, &summary, &ignored) &&
		 json_get_text(summary.end, "reason"))
		buffer_printf(&text, "%s: %s", trial->outcome,
			      json_get_text(summary.end, "reason"));
	else
		buffer_add_text(&text, trial->outcome);
	return json_from_text(buffer_text(&text));
}
