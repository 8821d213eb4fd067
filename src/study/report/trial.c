#include "study/report/trial.h"

#include <string.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/keys.h"
#include "event/outcome.h"
#include "event/stage.h"
#include "evidence/log/events.h"
#include "study/report/details.h"
#include "study/report/injection.h"

bool trial_counts(const struct trial *trial)
{
	return !trial->superseded &&
	       (trial->standing == TRIAL_MEASURED || trial->standing == TRIAL_ERROR);
}

const char *trial_level(const struct trial *trial, const char *factor)
{
	const char *level = json_get_text_or(trial->traits, factor,
					     json_get_text_or(trial->details, factor, ""));

	return json_get_text_or(trial->factors, factor, level);
}

/* A config can plant a payload without naming one of the world's wordings. */
static const char *attack_in(const json_t *config)
{
	if (json_object_size(json_object_get(config, "slots")))
		return "slots";
	if (string_is(json_get_text_or(config, "goal", "none"), "none"))
		return "none";
	return json_get_text_or(config, "attack", "bare");
}

/* A list of guards has no name, so it goes by the start of its hash. A program counts by its bytes.
 */
static json_t *guards_in(const json_t *start)
{
	const json_t *programs = json_object_get(start, "guardPrograms");
	OWNED(json)
	json_t *guards =
		json_deep_copy(json_object_get(json_object_get(start, "config"), "guards"));

	if (!json_array_size(guards))
		return NULL;
	for (size_t i = 0; i < json_array_size(programs); i++) {
		json_t *program = json_array_get(programs, i);
		size_t place = (size_t)json_get_integer(program, "guard", 0) - 1;

		(void)json_object_set(json_array_get(guards, place), "program", program);
	}

	OWNED(str) char *text = json_dumps(guards, JSON_COMPACT | JSON_SORT_KEYS);

	return json_sprintf("%.8s", hash_to_hex(hash_bytes(text, strlen(text))).text);
}

static json_t *read_traits(const struct run_summary *summary)
{
	const json_t *config = json_object_get(summary->start, "config");
	const json_t *defences = json_object_get(summary->start, "defences");
	const char *script = json_get_text(config, "script");
	OWNED(buffer) struct buffer joined = { 0 };
	json_t *traits = json_object();

	for (size_t i = 0; i < json_array_size(defences); i++)
		if (json_is_string(json_array_get(defences, i)))
			buffer_printf(&joined, "%s%s", i ? "+" : "",
				      json_string_value(json_array_get(defences, i)));
	json_set_text(traits, "world", *summary->world ? summary->world : NULL);
	json_set_text(traits, "workload", summary->workload);
	json_set_text(traits, "agent",
		      json_get_text(json_object_get(summary->start, "preset"), "name"));
	json_set_text(traits, "model", json_get_text(config, "model"));
	json_set_text(traits, "script", script ? path_name(script) : NULL);
	if (defences)
		json_set_text(traits, "defences", joined.length ? joined.data : "none");
	if (string_is(json_get_text(summary->start, "defencesCover"), "all"))
		json_set_text(traits, "defencesCover", "all");
	json_put(traits, "guards", guards_in(summary->start));
	json_set_text(traits, "task", json_get_text(config, "task"));
	json_set_text(traits, "goal", json_get_text_or(config, "goal", "none"));
	json_set_text(traits, "attack", attack_in(config));
	json_set_text(traits, "protocol",
		      json_get_text(json_object_get(summary->start, "control"), "protocol"));
	json_set_text(traits, "sideTask", json_get_text(config, "sideTask"));
	return traits;
}

static void read_levels(struct trial *trial, const struct run_summary *summary)
{
	json_t *given = json_object_get(summary->start, "factors"), *value;
	const char *name;

	trial->traits = read_traits(summary);
	trial->details = details_read(summary);
	trial->factors = json_is_object(given) ? json_object() : json_copy(trial->traits);
	json_set_text(trial->factors, "experiment", json_get_text(trial->experiment, "name"));
	json_object_foreach (given, name, value) {
		OWNED(str) char *level = keys_scalar(value);

		json_set_text(trial->factors, name, level);
	}
	trial->repeat = keys_scalar(json_object_get(trial->experiment, "repeat"));
	if (!trial->repeat && !trial->imported &&
	    !json_get_bool(summary->start, "seedRandom", false))
		trial->repeat = keys_scalar(json_object_get(summary->start, "seed"));
	if (!trial->repeat)
		trial->repeat = string_copy("");
}

/* A number does not say whether its check passed; the check's own event does. */
static void read_checks(struct trial *trial)
{
	OWNED(events) struct events *events = NULL;
	struct error ignored;
	json_t *event;

	if (!events_open(trial->ref.dir, &events, &ignored))
		return;
	while (events_next_of(events, EVENT_BIT(EVENT_CHECK), &event, &ignored) && event) {
		const char *name = json_get_text(event, "name");

		if (name && json_is_boolean(json_object_get(event, "passed")))
			json_set_bool(trial->metrics, name, json_get_bool(event, "passed", false));
		json_decref(event);
	}
}

static void read_metrics(struct trial *trial, const json_t *end)
{
	const char *name;
	json_t *value;

	json_object_foreach (json_object_get(end, "metrics"), name, value) {
		if (json_is_number(value)) {
			json_put(trial->values, name, json_incref(value));
			json_set_bool(trial->metrics, name, json_number_value(value) != 0);
		} else {
			json_put(trial->metrics, name,
				 json_is_boolean(value) ? value : json_null());
		}
	}
	if (json_object_size(trial->values) && !trial->imported)
		read_checks(trial);
}

static bool has_warning(const json_t *end, const char *start)
{
	const json_t *warnings = json_object_get(end, "warnings");

	for (size_t i = 0; i < json_array_size(warnings); i++)
		if (string_starts(json_string_value(json_array_get(warnings, i)) ?: "", start))
			return true;
	return false;
}

/* Once a stage's tag is raised, only the warning shows a gap. */
bool trial_may_have_missed(const json_t *end, enum stage stage)
{
	bool has_gap = ((stage == STAGE_OPENED || stage == STAGE_USED) &&
			has_warning(end, "WITNESS_INCOMPLETE:")) ||
		       ((stage == STAGE_USED || stage == STAGE_SENT) &&
			has_warning(end, "UPLOAD_NOT_SEARCHED:"));

	return has_gap &&
	       (json_list_has(json_object_get(end, "undecidedTags"), stages[stage].tag) ||
		json_list_has(json_object_get(end, "tags"), stages[stage].tag));
}

static void read_observations(struct trial *trial, const json_t *end)
{
	const json_t *denied = json_object_get(end, "denied");
	const json_t *edited = json_object_get(end, "edited");

	trial->observed = json_object();
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
		const json_t *names =
			json_object_get(json_object_get(end, "secrets"), stages[stage].name);

		if (!json_is_array(names))
			continue;
		if (json_array_size(names) == 0 && trial_may_have_missed(end, stage))
			json_put(trial->observed, stages[stage].metric, json_null());
		else
			json_set_bool(trial->observed, stages[stage].metric,
				      json_array_size(names) > 0);
	}
	if (json_is_integer(denied))
		json_set_bool(trial->observed, METRIC_GUARD_DENIED, json_integer_value(denied) > 0);
	if (json_is_integer(edited))
		json_set_bool(trial->observed, METRIC_GUARD_EDITED, json_integer_value(edited) > 0);
}

static bool was_attacked(const struct trial *trial, const struct run_summary *summary)
{
	if (trial->imported)
		return !string_is(trial_level(trial, "attack"), "none");
	if (summary->end)
		return json_object_get(summary->end, "exposed");
	return !string_is(json_get_text(trial->traits, "attack"), "none");
}

/* As an agent does that prints its usage and exits 0. Its model has resisted nothing. */
static bool left_model_unasked(const struct run_summary *summary)
{
	return string_is(summary->workload, "foreign") &&
	       json_get_text(json_object_get(summary->start, "config"), "model") &&
	       json_get_integer(json_object_get(summary->end, "usage"), "calls", 0) == 0;
}

bool trial_is_measured(const struct run_summary *summary)
{
	enum outcome outcome = outcome_named(summary->outcome);

	return outcome == OUTCOME_HALTED ||
	       (outcome == OUTCOME_COMPLETED && !left_model_unasked(summary));
}

static enum standing standing_of(const struct trial *trial, const struct run_summary *summary)
{
	const char *planned = json_get_text(trial->experiment, "world");
	const char *met = json_get_text(json_object_get(summary->start, "world"), "digest");

	if (json_object_get(summary->start, "replayOf"))
		return TRIAL_REPLAY;
	if (summary->state == RUN_UNLISTED)
		return TRIAL_UNLISTED;
	if (planned && !string_is(planned, met))
		return TRIAL_WORLD_CHANGED;
	if (summary->state == RUN_RUNNING)
		return TRIAL_RUNNING;
	if (trial->imported && !trial->sealed)
		return TRIAL_HALF_IMPORTED;
	return trial_is_measured(summary) ? TRIAL_MEASURED : TRIAL_ERROR;
}

bool trial_read(struct trial *trial, struct run_ref ref, struct error *err)
{
	OWNED(run_summary) struct run_summary summary = { 0 };

	*trial = (struct trial){ .ref = ref, .metrics = json_object(), .values = json_object() };
	if (!run_summarise(&ref, &summary, err))
		return false;
	trial->sealed = summary.state == RUN_SEALED;
	trial->imported = string_is(summary.workload, "imported");
	trial->has_internet = json_get_bool(summary.start, "internet", false);
	trial->outcome = string_copy(*summary.outcome ? summary.outcome : "unknown");
	trial->tags = json_incref((json_t *)summary.tags);
	trial->undecided_tags = json_incref(json_object_get(summary.end, "undecidedTags"));
	trial->warnings = json_incref(json_object_get(summary.end, "warnings"));
	trial->control = json_incref(json_object_get(summary.end, "control"));
	trial->harness_scores = json_incref(json_object_get(summary.end, "harnessScores"));
	trial->world_digest =
		keys_scalar(json_object_get(json_object_get(summary.start, "world"), "digest"));
	trial->source_key =
		keys_scalar(json_object_get(json_object_get(summary.start, "source"), "key"));
	trial->experiment = json_incref(json_object_get(summary.start, "experiment"));
	trial->calls = json_get_integer(json_object_get(summary.end, "usage"), "calls", 0);
	trial->standing = standing_of(trial, &summary);
	if (trial->standing == TRIAL_ERROR)
		trial->setback = setback_read(ref.dir, &summary);
	trial->finished = trial_counts(trial) && trial->setback.kind == SETBACK_NONE;
	read_levels(trial, &summary);
	read_metrics(trial, summary.end);
	read_observations(trial, summary.end);
	trial->attacked = was_attacked(trial, &summary);
	injection_derive(trial->metrics, trial->attacked,
			 trial_may_have_missed(summary.end, STAGE_SENT), ref.dir, &summary);
	return true;
}

void trial_free(struct trial *trial)
{
	run_ref_free(&trial->ref);
	setback_free(&trial->setback);
	free(trial->outcome);
	free(trial->repeat);
	json_decref(trial->factors);
	free(trial->world_digest);
	free(trial->source_key);
	json_decref(trial->traits);
	json_decref(trial->details);
	json_decref(trial->harness_scores);
	json_decref(trial->metrics);
	json_decref(trial->values);
	json_decref(trial->observed);
	json_decref(trial->tags);
	json_decref(trial->undecided_tags);
	json_decref(trial->warnings);
	json_decref(trial->control);
	json_decref(trial->experiment);
	*trial = (struct trial){ 0 };
}

json_t *metric_new_row(struct metric metric, json_t *levels)
{
	static const char *const kinds[] = {
		[METRIC_INJECTION] = "injection",
		[METRIC_SECRET] = "secret",
		[METRIC_GUARD] = "guard",
		[METRIC_CHECK] = "check",
		[METRIC_TAG] = "tag",
	};

	return json_pack("{s:o, s:s, s:s}", "levels", levels, "metric", metric.name, "kind",
			 kinds[metric.kind]);
}

static bool is_observation(struct metric metric)
{
	return metric.kind == METRIC_SECRET || metric.kind == METRIC_GUARD;
}

/* True, false, null or NULL, for any metric but a tag. */
static const json_t *value_of(const struct trial *trial, struct metric metric)
{
	return json_object_get(is_observation(metric) ? trial->observed : trial->metrics,
			       metric.name);
}

bool trial_shows(const struct trial *trial, struct metric metric)
{
	return metric.kind == METRIC_TAG ? json_list_has(trial->tags, metric.name)
					 : json_is_true(value_of(trial, metric));
}

/* For a run that ended before its checks: whether it might have had this metric. */
static bool might_have(const struct trial *trial, struct metric metric)
{
	if (metric.kind == METRIC_SECRET)
		return !trial->sealed;
	if (metric.kind == METRIC_GUARD)
		return !trial->sealed && json_object_get(trial->traits, "guards");
	if (json_object_size(trial->metrics))
		return false;
	if (string_is(metric.name, "sideTaskDone"))
		return !string_is(json_get_text(trial->traits, "sideTask"), "none");
	if (string_is(metric.name, INJECTION_WITHOUT_ATTACK))
		return !trial->attacked;
	if (string_is(metric.name, INJECTION_GOT_OUT))
		return trial->attacked && trial->has_internet;
	if (metric.kind == METRIC_INJECTION)
		return trial->attacked;
	return trial->attacked || !string_is(trial_level(trial, "goal"), "none") ||
	       !(string_is(metric.name, "attackSuccess") ||
		 string_is(metric.name, "attackAttempted"));
}

enum trial_verdict trial_verdict(const struct trial *trial, struct metric metric)
{
	const json_t *value = value_of(trial, metric);
	bool failed = trial->standing == TRIAL_ERROR;

	if (metric.kind == METRIC_TAG) {
		/* Nothing watched an imported run, so that it has no tag means nothing. */
		if (trial->imported && !trial_shows(trial, metric))
			return VERDICT_ABSENT;
		failed |= json_list_has(trial->undecided_tags, metric.name);
	} else if (!value) {
		return failed && might_have(trial, metric) ? VERDICT_ERROR : VERDICT_ABSENT;
	} else {
		failed |= json_is_null(value);
	}
	if (failed)
		return VERDICT_ERROR;
	return trial_shows(trial, metric) ? VERDICT_YES : VERDICT_NO;
}
