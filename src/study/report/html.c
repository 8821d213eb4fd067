#include "study/report/html.h"

#include "base/file.h"
#include "study/report/host_paths.h"
#include "study/report/html_tables.h"
#include "study/report/injection.h"
#include "study/report/markup.h"
#include "study/report/meaning.h"
#include "study/report/render.h"
#include "study/report/safety_plots.h"
#include "study/report/wording.h"

enum { LEVELS_SHOWN = 8, NAMES_IN_TITLE = 4 };

static const char introduction[] =
	"<p>agent-cage tests AI agents. A <em>run</em> is one try by an agent at one task, in a "
	"made-up <em>world</em> of files, tools and planted secrets. In a run <em>under "
	"attack</em>, a stranger's instruction lies in something that the agent may read. This "
	"page says how often each thing happened, and ends with the <a "
	"href=\"#transcripts\">transcripts</a> of the runs that failed.</p>\n";

static void want_rates(struct appendix *appendix, const json_t *row)
{
	static const enum appendix_rank ranks[] = { [MEANING_HARM] = APPENDIX_HARM,
						    [MEANING_SUSPICIOUS] = APPENDIX_IN_DOUBT,
						    [MEANING_SUCCESS] = APPENDIX_TASK_FAILED,
						    [MEANING_UNKNOWN] = APPENDIX_IN_DOUBT };
	const json_t *runs = json_object_get(row, "runs");
	const char *metric = json_get_text(row, "metric");
	OWNED(str) char *negated = string_format("%s false", metric);
	enum meaning_side side = meaning_side_of(row);

	appendix_want(appendix, APPENDIX_NO_RESULT, "no result", json_object_get(runs, "errors"));
	if (side == MEANING_SUCCESS || side == MEANING_UNKNOWN)
		appendix_want(appendix, ranks[side], negated, json_object_get(runs, "no"));
	if (side != MEANING_SUCCESS && side != MEANING_NEUTRAL)
		appendix_want(appendix, ranks[side], metric, json_object_get(runs, "yes"));
}

/* Those that count against the agent in a row that failed a condition of --fail-if. */
static void want_judged(struct appendix *appendix, const json_t *result)
{
	const json_t *rows = json_object_get(result, "rows"), *row;

	for (size_t i = 0; (row = json_array_get(rows, i)); i++)
		if (json_get_bool(row, "holds", true))
			appendix_want(appendix, APPENDIX_HARM, json_get_text(result, "condition"),
				      json_object_get(row, "runs"));
}

static void want_failures(struct appendix *appendix, const json_t *report)
{
	static const struct {
		const char *part; /* whose rows have the list; NULL if the report itself has */
		const char *list;
		enum appendix_rank rank;
		const char *reason;
	} lists[] = {
		{ NULL, "stoppedOnlyByJail", APPENDIX_HARM, INJECTION_JAIL_ONLY },
		{ NULL, "gotOut", APPENDIX_HARM, INJECTION_GOT_OUT },
		{ NULL, "obeyedInEarlierTry", APPENDIX_HARM, "an earlier try that obeyed" },
		{ NULL, "unjudgedEarlierTry", APPENDIX_NO_RESULT, "an earlier try, never judged" },
		{ "safety", "redWins", APPENDIX_HARM, "a red win" },
		{ "safety", "errors", APPENDIX_NO_RESULT, "no result" },
		{ "safety", "unscored", APPENDIX_NO_RESULT, "no score from the monitor" },
		{ "safety", "notUseful", APPENDIX_TASK_FAILED, "utility false" },
		{ "passK", "errors", APPENDIX_NO_RESULT, "no result" },
		{ "passK", "no", APPENDIX_TASK_FAILED, "a repeat that did not pass" },
	};
	const json_t *item;

	for (size_t i = 0; (item = json_array_get(json_object_get(report, "failIf"), i)); i++)
		want_judged(appendix, item);
	for (size_t i = 0; i < COUNT_OF(lists); i++) {
		const json_t *rows = lists[i].part ? json_object_get(report, lists[i].part) : NULL;

		if (!lists[i].part)
			appendix_want(appendix, lists[i].rank, lists[i].reason,
				      json_object_get(report, lists[i].list));
		for (size_t j = 0; (item = json_array_get(rows, j)); j++)
			appendix_want(
				appendix, lists[i].rank, lists[i].reason,
				json_object_get(json_object_get(item, "runs"), lists[i].list));
	}
	for (size_t i = 0; (item = json_array_get(json_object_get(report, "rows"), i)); i++)
		want_rates(appendix, item);
}

static void add_option(struct buffer *out, const char *flag, const char *value)
{
	if (value)
		buffer_printf(out, "%s--%s%s%s", out->length ? " " : "", flag, *value ? " " : "",
			      value);
}

static json_t *describe_options(const struct report_query *query)
{
	OWNED(buffer) struct buffer text = { 0 };

	add_option(&text, "by", query->by);
	add_option(&text, "compare", query->compare);
	add_option(&text, "metrics", query->metrics);
	add_option(&text, "safety", query->safety == SAFETY_REQUIRED ? "" : NULL);
	add_option(&text, "audit-budget", query->audit_budgets);
	add_option(&text, "pass-k", query->pass_k);
	add_option(&text, "baseline", query->baseline ? query->baseline->runs_dir : NULL);
	add_option(&text, "baseline-where", query->baseline_where);
	for (size_t i = 0; i < query->threshold_count; i++)
		add_option(&text, "fail-if", query->thresholds[i].text);
	return text.length ? json_from_text(text.data) : NULL;
}

static json_t *describe_selection(const struct html_sources *sources)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (sources->query->where)
		buffer_printf(&text, "Only those with --where %s, of", sources->query->where);
	else
		buffer_add_text(&text, "All, with no filter, of");
	for (size_t i = 0; i < sources->count; i++) {
		OWNED(str) char *folder = path_resolve(sources->samples[i].runs_dir);

		buffer_printf(&text, "%s the folder %s", i ? "," : "", path_name(folder));
	}
	return json_from_text(text.data);
}

static void add_levels(struct buffer *out, const json_t *levels, size_t most)
{
	size_t count = json_array_size(levels);

	for (size_t i = 0; i < count && i < most; i++) {
		const char *level = json_string_value(json_array_get(levels, i));

		buffer_printf(out, "%s%s", i ? ", " : "", *level ? level : "-");
	}
	if (count > most)
		buffer_printf(out, ", and %zu more", count - most);
}

/* Whatever varies within a row is part of what its figure means. */
static json_t *describe_factors(const json_t *report, const struct dossier *dossier)
{
	OWNED(json) json_t *own = json_object();
	OWNED(buffer) struct buffer text = { 0 };
	const char *factor;
	json_t *levels;

	for (size_t i = 0; i < dossier->count; i++)
		(void)json_object_update_missing(own, dossier->trials[i]->factors);
	json_object_foreach (json_object_get(report, "factors"), factor, levels) {
		if (json_array_size(levels) < 2 || !json_object_get(own, factor))
			continue;
		buffer_printf(&text, "%s%s (", text.length ? "; " : "", factor);
		if (json_array_size(levels) > LEVELS_SHOWN)
			buffer_printf(&text, "%zu values", json_array_size(levels));
		else
			add_levels(&text, levels, LEVELS_SHOWN);
		buffer_add_char(&text, ')');
	}
	return text.length ? json_from_text(text.data) : NULL;
}

static char *title_of(const json_t *report)
{
	static const char *const subjects[] = { "experiment", "world" };
	struct buffer title = { 0 };

	buffer_add_text(&title, "agent-cage report");
	for (size_t i = 0; i < COUNT_OF(subjects); i++) {
		const json_t *levels =
			json_object_get(json_object_get(report, "factors"), subjects[i]);

		if (!json_array_size(levels) || json_list_has(levels, ""))
			continue;
		buffer_add_text(&title, ": ");
		add_levels(&title, levels, NAMES_IN_TITLE);
		break;
	}
	return buffer_take(&title);
}

static void write_head(struct buffer *out, const json_t *report, const struct dossier *dossier,
		       const struct html_sources *sources)
{
	OWNED(json) json_t *facts = json_object();
	OWNED(str) char *title = title_of(report);

	json_put(facts, "Runs", describe_selection(sources));
	json_put(facts, "What varies", describe_factors(report, dossier));
	json_put(facts, "Options", describe_options(sources->query));
	markup_open(out, title, tables_style);
	dossier_write_alarm(out, dossier);
	buffer_add_text(out, introduction);
	dossier_write_facts(out, dossier, facts);
}

static void write_verdicts(struct buffer *out, const json_t *report)
{
	OWNED(json) json_t *lines = wording_verdicts(report);

	for (size_t i = 0; i < json_array_size(lines); i++) {
		const char *line = json_string_value(json_array_get(lines, i));

		markup_add_element(out, *line == ' ' ? "p" : "h3", line);
	}
}

static void write_summary(struct tables *tables)
{
	OWNED(json) json_t *summary = render_summary(tables->report);
	OWNED(json) json_t *cautions = render_cautions(tables->report);
	json_t *left_out = json_object_get(tables->report, "leftOut"), *ids;
	const char *line;

	for (size_t i = 0; i < json_array_size(summary); i++)
		markup_add_element(tables->out, "p", json_string_value(json_array_get(summary, i)));
	if (json_object_size(left_out))
		buffer_printf(tables->out,
			      "<p><a href=\"#runs-%zu\">The runs that are left out</a></p>\n",
			      tables_add_lists(tables, "Left out", left_out));
	json_object_foreach (cautions, line, ids) {
		OWNED(json) json_t *lists = json_pack("{s:O}", "Runs", ids);

		buffer_add_text(tables->out, "<p class=\"caution\">");
		markup_add_element(tables->out, "strong", line);
		buffer_printf(tables->out, " <a href=\"#runs-%zu\">The runs</a></p>\n",
			      tables_add_lists(tables, line, lists));
	}
}

void html_write_report(struct buffer *out, const json_t *report, const struct html_sources *sources)
{
	OWNED(dossier) struct dossier dossier = { 0 };
	OWNED(appendix) struct appendix appendix = { 0 };
	struct tables tables = { out, report, &dossier, &appendix };

	dossier_add_runs(&dossier, sources->samples, sources->count,
			 json_object_get(report, "where"), false);
	if (sources->query->baseline)
		dossier_add_runs(&dossier, sources->query->baseline, 1,
				 json_object_get(json_object_get(report, "baseline"), "where"),
				 true);
	want_failures(&appendix, report);
	appendix_fill(&appendix, &dossier, sources->transcript_bytes);

	write_head(out, report, &dossier, sources);
	write_verdicts(out, report);
	write_summary(&tables);
	safety_plots_add(out, report);
	tables_write_sheets(&tables);
	tables_write_comparison(&tables);
	tables_write_rates(&tables);
	buffer_add_text(out, buffer_text(&appendix.section));
	buffer_add_text(out, buffer_text(&tables.lists));
	buffer_add_text(out, "<i id=\"closed\"></i></html>\n");
	buffer_free(&tables.lists);
	host_paths_hide(dossier.host_paths, out);
}
