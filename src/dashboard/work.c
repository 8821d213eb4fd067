#include "dashboard/work.h"

#include <string.h>
#include <sys/resource.h>

#include "base/units.h"
#include "dashboard/change.h"
#include "dashboard/figures.h"
#include "dashboard/gate_results.h"
#include "dashboard/log_pages.h"
#include "dashboard/search.h"
#include "evidence/log/runs.h"
#include "evidence/verify/verify.h"

enum { MATCHES_MAX = 1000, NICENESS = 10 };

/* RUN-DIR EVIDENCE-DIR */
static bool verify_run(const char *const *words, json_t **answer, struct error *err)
{
	OWNED(str) char *anchors = path_join(words[1], ANCHORS_FILE);
	OWNED(verification) struct verification result = { 0 };
	const struct verify_request request = {
		.target = words[0],
		.runs_dir = words[0],
		.anchors_path = file_exists(AT_FDCWD, anchors) ? anchors : NULL,
	};

	if (!verify(&request, &result, err))
		return false;
	*answer = verification_json(&result);
	return true;
}

/* RUN-DIR SEQ INDEX DIFFERING */
static bool show_change(const char *const *words, json_t **answer, struct error *err)
{
	int64_t seq = 0, index = 0;

	if (!units_parse_integer(words[1], 0, INT64_MAX, &seq, err) ||
	    !units_parse_integer(words[2], 0, INT32_MAX, &index, err))
		return error_wrap(err, "seq and index");
	return change_describe(words[0], (uint64_t)seq, (size_t)index, string_is(words[3], "1"),
			       answer, err);
}

/* RUN-DIR */
static bool show_system(const char *const *words, json_t **answer, struct error *err)
{
	return change_list_system(words[0], answer, err);
}

/* RUN-DIR TEXT */
static bool find_events(const char *const *words, json_t **answer, struct error *err)
{
	*answer = json_pack("{s:[]}", "seqs");
	return log_pages_find(words[0], words[1], MATCHES_MAX, json_object_get(*answer, "seqs"),
			      err);
}

static const struct {
	const char *name;
	size_t word_count;
	bool (*perform)(const char *const *words, json_t **answer, struct error *err);
} kinds[] = {
	{ "verify", 2, verify_run },
	{ "change", 4, show_change },
	{ "system", 1, show_system },
	{ "find", 2, find_events },
	{ "search", 2, search_logs },
	{ "gates", 1, gate_results_latest },
	{ "standing", 2, gate_results_standing },
	{ "experiments", 1, figures_progress },
	{ "study", 5, figures_study },
	{ "superseded", 1, figures_superseded },
	{ "report", 4, figures_report },
};

static bool perform(const char *const *words, json_t **answer, struct error *err)
{
	size_t count = 0;

	while (words[count])
		count++;
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (string_is(kinds[i].name, words[0]) && count == kinds[i].word_count + 1)
			return kinds[i].perform(words + 1, answer, err);
	return error_set(err, ERR_USAGE, "there is no such work");
}

int work_perform(const char *const *words)
{
	OWNED(json) json_t *answer = NULL;
	OWNED(buffer) struct buffer text = { 0 };
	struct error err = { 0 };

	(void)setpriority(PRIO_PROCESS, 0, NICENESS);
	if (!perform(words, &answer, &err))
		return file_write_all(STDOUT_FILENO, &err, sizeof(err)) ? WORK_FAILED : 1;
	json_add_compact(&text, answer);
	buffer_add_char(&text, '\n');
	return file_write_all(STDOUT_FILENO, text.data, text.length) ? 0 : 1;
}
