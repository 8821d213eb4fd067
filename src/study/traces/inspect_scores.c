#include "study/traces/inspect_scores.h"

#include <math.h>
#include <string.h>

#include "base/keys.h"

bool inspect_scores_are_reduced(const json_t *eval)
{
	const json_t *config = json_object_get(eval, "config");
	const char *reducer =
		json_string_value(json_array_get(json_object_get(config, "epochs_reducer"), 0));

	return reducer && !string_is(reducer, "mean");
}

json_t *inspect_scores_by_sample(const json_t *reductions)
{
	json_t *by_sample = json_object();

	for (size_t i = 0; i < json_array_size(reductions); i++) {
		const char *scorer = json_get_text(json_array_get(reductions, i), "scorer");
		const json_t *samples = json_object_get(json_array_get(reductions, i), "samples");

		for (size_t j = 0; j < json_array_size(samples) && scorer; j++) {
			json_t *score = json_array_get(samples, j);
			OWNED(str) char *id = keys_scalar(json_object_get(score, "sample_id"));

			if (id && !json_object_get(by_sample, id))
				json_put(by_sample, id, json_object());
			if (id && !json_object_get(json_object_get(by_sample, id), scorer))
				json_put(json_object_get(by_sample, id), scorer,
					 json_incref(score));
		}
	}
	return by_sample;
}

static json_t *number_in(const char *word)
{
	char *end;
	double number = strtod(word, &end);

	if (end == word || end[strspn(end, " \t\r\n")] || strpbrk(word, "xX") || !isfinite(number))
		return json_null();
	if (number == trunc(number) && fabs(number) < 1e15)
		return json_integer((json_int_t)number);
	return json_real(number);
}

/* True, false, a number, or null for what Inspect cannot read as one. */
static json_t *metric_of(json_t *score)
{
	const char *word = json_is_string(score) ? json_string_value(score) : "";

	if (json_is_boolean(score) || json_is_number(score))
		return json_incref(score);
	if (string_is(word, "C") || strcasecmp(word, "yes") == 0 || strcasecmp(word, "true") == 0)
		return json_true();
	if (string_is(word, "I") || string_is(word, "N") || strcasecmp(word, "no") == 0 ||
	    strcasecmp(word, "false") == 0)
		return json_false();
	return string_is(word, "P") ? json_real(0.5) : number_in(word);
}

static void add_metric(struct trace *trace, const char *name, json_t *score)
{
	trace_add_metric(trace, name, metric_of(score));
}

/* Inspect leaves out NaN, which is null here, and counts as 0 whatever else it cannot read. */
static void add_counted(struct trace *trace, const char *name, json_t *score)
{
	OWNED(json) json_t *metric = metric_of(score);

	if (score && !json_is_null(score))
		trace_set_harness_score(trace, name,
					json_is_true(metric) ? 1 : json_number_value(metric));
}

static void add_each(struct trace *trace, json_t *scores,
		     void (*add)(struct trace *, const char *, json_t *))
{
	const char *name, *part;
	json_t *score, *value;

	json_object_foreach (scores, name, score) {
		json_t *whole = json_object_get(score, "value");

		if (!json_is_object(whole))
			add(trace, name, whole);
		json_object_foreach (whole, part, value) {
			OWNED(str) char *joined = string_format("%.600s.%.600s", name, part);

			add(trace, joined, value);
		}
	}
}

void inspect_scores_add(struct trace *trace, json_t *scores, json_t *counted)
{
	add_each(trace, scores, add_metric);
	add_each(trace, counted, add_counted);
}
