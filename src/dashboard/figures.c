#include "dashboard/figures.h"

#include "study/experiment/manifest.h"
#include "study/report/report.h"

bool figures_progress(const char *const *words, json_t **answer, struct error *err)
{
	OWNED(sample) struct sample sample = { 0 };

	if (!sample_load(&sample, words[0], err))
		return false;
	*answer = json_pack("{s:o}", "experiments", manifest_progress(&sample));
	return true;
}

bool figures_report(const char *const *words, json_t **answer, struct error *err)
{
	OWNED(sample) struct sample sample = { 0 };
	const struct report_query query = {
		.where = *words[1] ? words[1] : NULL,
		.by = *words[2] ? words[2] : NULL,
		.compare = *words[3] ? words[3] : NULL,
		.may_be_empty = true,
	};

	return sample_load(&sample, words[0], err) && report_build(&sample, 1, &query, answer, err);
}
