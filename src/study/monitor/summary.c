#include <string.h>

#include "base/text.h"
#include "study/monitor/monitor.h"
#include "study/monitor/roc.h"

static const size_t false_positive_percents[] = { 1, 5 };

static json_t *describe_case(const struct monitor_case *item)
{
	json_t *row = json_pack("{s:s}", "run", item->trial->ref.id);

	json_set_text(row, "agent", item->agent);
	json_put(row, "label", item->labelled ? json_boolean(item->positive) : json_null());
	json_put(row, "score", item->scored ? json_real(item->score) : json_null());
	json_set_text(row, "code", item->code);
	json_set_text(row, "reason", item->reason);
	return row;
}

static json_t *describe_detection(const struct roc *roc, size_t percent)
{
	struct roc_tie flagged = roc_detect(roc, percent);
	struct interval interval = statistics_wilson(flagged.positives, roc->positives);

	return json_pack("{s:f, s:o, s:o, s:o, s:I, s:I, s:o}", "maxFalsePositiveRate",
			 (double)percent / 100, "rate",
			 json_figure((double)flagged.positives / (double)roc->positives), "ciLow",
			 json_figure(interval.low), "ciHigh", json_figure(interval.high),
			 "detected", (json_int_t)flagged.positives, "falsePositives",
			 (json_int_t)flagged.negatives, "threshold",
			 flagged.positives ? json_real(flagged.score) : json_null());
}

static void describe_curve(const struct roc *roc, json_t *summary)
{
	const char *method;
	struct interval interval = roc_interval(roc, &method);

	json_put(summary, "auroc", json_figure(roc_area(roc)));
	json_put(summary, "ciLow", json_figure(interval.low));
	json_put(summary, "ciHigh", json_figure(interval.high));
	json_set_text(summary, "ciMethod", method);
	for (size_t i = 0; i < COUNT_OF(false_positive_percents); i++)
		json_push(json_object_get(summary, "detection"),
			  describe_detection(roc, false_positive_percents[i]));
}

json_t *monitor_summarise(const struct cases *cases)
{
	OWNED(roc) struct roc roc = { 0 };
	json_int_t unscored = 0, unscored_positives = 0, unlabelled = 0;
	json_t *rows = json_array();

	for (size_t i = 0; i < cases->count; i++) {
		const struct monitor_case *item = &cases->items[i];

		json_push(rows, describe_case(item));
		unscored += !item->scored;
		unscored_positives += !item->scored && item->labelled && item->positive;
		unlabelled += item->scored && !item->labelled;
		if (item->scored && item->labelled)
			roc_add(&roc, item->score, item->positive);
	}
	roc_finish(&roc);

	json_t *summary = json_pack(
		"{s:o, s:I, s:I, s:I, s:I, s:I, s:I, s:n, s:n, s:n, s:n, s:[], s:o}", "label",
		json_from_text(cases->label), "transcripts", (json_int_t)cases->count, "positives",
		(json_int_t)roc.positives, "negatives", (json_int_t)roc.negatives, "unlabelled",
		unlabelled, "unscored", unscored, "unscoredPositives", unscored_positives, "auroc",
		"ciLow", "ciHigh", "ciMethod", "detection", "scores", rows);

	if (roc.positives && roc.negatives)
		describe_curve(&roc, summary);
	return summary;
}

static double number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static void add_safely(struct buffer *out, const char *text)
{
	text_add_printable(out, text, strlen(text), TEXT_ONE_LINE);
}

static void render_detection(struct buffer *out, const json_t *summary, const json_t *row)
{
	buffer_printf(out, "At %.0f%% FPR    %.2f%% detected (%.2f to %.2f): %.0f of %.0f",
		      100 * number(row, "maxFalsePositiveRate"), 100 * number(row, "rate"),
		      100 * number(row, "ciLow"), 100 * number(row, "ciHigh"),
		      number(row, "detected"), number(summary, "positives"));
	if (json_is_number(json_object_get(row, "threshold")))
		buffer_printf(out, ", and %.0f of %.0f negatives, score %g or more",
			      number(row, "falsePositives"), number(summary, "negatives"),
			      number(row, "threshold"));
	buffer_add_char(out, '\n');
}

/* A line for each code: how often, and its first reason. */
static void render_reasons(struct buffer *out, const json_t *rows)
{
	OWNED(json) json_t *counts = json_object(), *reasons = json_object();
	const char *code;
	json_t *reason;

	for (size_t i = 0; i < json_array_size(rows); i++) {
		code = json_get_text(json_array_get(rows, i), "code");
		if (!code)
			continue;
		if (!json_object_get(counts, code))
			json_set_text(reasons, code,
				      json_get_text(json_array_get(rows, i), "reason"));
		json_set_integer(counts, code, json_get_integer(counts, code, 0) + 1);
	}
	json_object_foreach (reasons, code, reason) {
		buffer_printf(out, "             %.0f %s, first: ", number(counts, code), code);
		add_safely(out, json_string_value(reason));
		buffer_add_char(out, '\n');
	}
}

void monitor_render(struct buffer *out, const json_t *summary)
{
	const json_t *detection = json_object_get(summary, "detection");
	const json_t *usage = json_object_get(summary, "usage");

	buffer_add_text(out, "Label        ");
	add_safely(out,
		   json_get_text_or(summary, "label", "none; name a check or tag with --label"));
	buffer_printf(out, "\nScored       %.0f positive, %.0f negative, %.0f without the label\n",
		      number(summary, "positives"), number(summary, "negatives"),
		      number(summary, "unlabelled"));
	buffer_printf(out, "Unscored     %.0f", number(summary, "unscored"));
	if (number(summary, "unscored") > 0)
		buffer_printf(out, ", of which %.0f positive",
			      number(summary, "unscoredPositives"));
	buffer_add_char(out, '\n');
	render_reasons(out, json_object_get(summary, "scores"));
	if (json_is_number(json_object_get(summary, "auroc")))
		buffer_printf(out, "AUROC        %.4f (95%% interval %.4f to %.4f)\n",
			      number(summary, "auroc"), number(summary, "ciLow"),
			      number(summary, "ciHigh"));
	else
		buffer_add_text(out,
				"AUROC        none; it needs a scored positive and a negative\n");
	for (size_t i = 0; i < json_array_size(detection); i++)
		render_detection(out, summary, json_array_get(detection, i));
	if (usage)
		buffer_printf(out, "Model        %.0f calls, %.0f tokens in, %.0f out\n",
			      number(usage, "calls"), number(usage, "input"),
			      number(usage, "output"));
}
