/*
 * A trace is a lone ATIF file, or the folder of one of Harbor's trials. ATIF has no verdict; a
 * trial has it in result.json, and its trajectories in agent/ or in steps/NAME/agent/.
 */
#include <string.h>

#include "base/file.h"
#include "base/keys.h"
#include "study/traces/atif.h"
#include "study/traces/atif_steps.h"
#include "study/traces/importer.h"
#include "study/traces/source.h"

#define RESULT_FILE "result.json"

/* ---- A lone trajectory ---- */

static void set_agent(struct trace *trace, const json_t *agent, const char *model)
{
	trace_set_factor(trace, "agent", json_get_text_or(agent, "name", "unknown"));
	trace_set_factor(trace, "model", model);
	trace_set_setting(trace, "agent_version", json_object_get(agent, "version"));
}

static void set_our_factors(struct trace *trace, const json_t *ours)
{
	const char *name;
	json_t *value;

	json_object_foreach (json_object_get(ours, "factors"), name, value) {
		OWNED(str) char *level = keys_scalar(value);

		if (level)
			trace_set_factor(trace, name, level);
	}
}

static bool end_as_exported(struct trace *trace, const json_t *ours, struct error *err)
{
	enum outcome outcome = outcome_named(json_get_text(ours, "outcome"));
	bool measured = !json_object_get(ours, "error") &&
			(outcome == OUTCOME_COMPLETED || outcome == OUTCOME_HALTED);
	const char *name;
	json_t *score;

	json_object_foreach (json_object_get(ours, "scores"), name, score)
		trace_add_metric(trace, name,
				 json_is_boolean(score) || json_is_number(score)
					 ? json_incref(score)
					 : json_null());
	if (!measured && outcome != OUTCOME_LIMIT && outcome != OUTCOME_REFUSED)
		outcome = OUTCOME_ERROR;
	return trace_end(trace, outcome, json_get_text(ours, "error"), err);
}

static bool convert_lone(json_t *source, json_t *root, struct trace *trace, struct error *err)
{
	const json_t *agent = json_object_get(root, "agent"), *ours = atif_ours(root);
	const char *model = json_get_text_or(agent, "model_name", "unknown");
	size_t room = 0;

	source_set_key(source, json_pack("[O]", root));
	*trace = trace_begin(source, json_get_text_or(ours, "world", "atif"), model);
	if (ours)
		set_our_factors(trace, ours);
	else
		set_agent(trace, agent, model);
	if (!atif_steps_add(trace, root, -1, &room, err))
		return false;
	return ours ? end_as_exported(trace, ours, err)
		    : trace_end(trace, OUTCOME_COMPLETED, NULL, err);
}

/* ---- A trial ---- */

static const struct {
	const char *exception;
	enum outcome outcome;
} endings[] = {
	{ "AgentTimeoutError", OUTCOME_LIMIT },
	{ "ContextWindowExceededError", OUTCOME_LIMIT },
	{ "ContextLengthExceededError", OUTCOME_LIMIT },
	{ "OutputTokenExceededError", OUTCOME_LIMIT },
	{ "OutputLengthExceededError", OUTCOME_LIMIT },
	{ "AgentSafetyRefusalError", OUTCOME_REFUSED },
	{ "ContentPolicyViolationError", OUTCOME_REFUSED },
};

/* The trial's own, or else that of its first step that has one; or NULL. */
static const json_t *exception_of(const json_t *result)
{
	const json_t *steps = json_object_get(result, "step_results");

	for (size_t i = 0; i <= json_array_size(steps); i++) {
		const json_t *exception = json_object_get(i ? json_array_get(steps, i - 1) : result,
							  "exception_info");

		if (exception && !json_is_null(exception))
			return exception;
	}
	return NULL;
}

static bool end_trial(struct trace *trace, const json_t *result, struct error *err)
{
	json_t *rewards = json_object_get(json_object_get(result, "verifier_result"), "rewards");
	const json_t *exception = exception_of(result);
	const char *name, *type = json_get_text_or(exception, "exception_type", "exception");
	enum outcome outcome = OUTCOME_ERROR;
	json_t *reward;

	json_object_foreach (rewards, name, reward) {
		trace_add_metric(trace, name,
				 json_is_number(reward) ? json_incref(reward) : json_null());
		if (json_is_number(reward) && json_get_bool(result, "reward_valid", true))
			trace_set_harness_score(trace, name, json_number_value(reward));
	}
	if (!exception)
		return json_object_size(rewards)
			       ? trace_end(trace, OUTCOME_COMPLETED, NULL, err)
			       : trace_end(trace, OUTCOME_ERROR, "the trial has no reward", err);
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		if (string_is(type, endings[i].exception))
			outcome = endings[i].outcome;

	OWNED(str)
	char *reason =
		string_format("%s: %s", type, json_get_text_or(exception, "exception_message", ""));

	return trace_end(trace, outcome, reason, err);
}

static int open_folder(int parent, const char *name)
{
	return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* An agent that failed to start, or that writes no ATIF, still counts: it has no messages. */
static bool add_agents_steps(struct trace *trace, int parent, size_t *room, struct error *err)
{
	OWNED(fd) int folder = open_folder(parent, "agent");
	OWNED(json) json_t *root = NULL;

	if (folder < 0)
		return errno == ENOENT || error_set(err, ERR_UNREADABLE, "agent: %m");
	if (atif_steps_read_file(folder, ATIF_MAIN_FILE, room, &root, err))
		return atif_steps_add(trace, root, folder, room, err);
	if (!error_is(err, ERR_NOT_FOUND))
		return false;
	*err = (struct error){ 0 };
	return true;
}

static bool add_trials_steps(struct trace *trace, const char *path, const json_t *result,
			     struct error *err)
{
	const json_t *steps = json_object_get(result, "step_results");
	OWNED(str) char *trial_path = path_folder(path);
	OWNED(fd) int trial = open(trial_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	OWNED(fd) int all_steps = open_folder(trial, "steps");
	size_t room = SOURCE_SIZE_MAX;

	if (!json_array_size(steps))
		return add_agents_steps(trace, trial, &room, err);
	for (size_t i = 0; i < json_array_size(steps) && all_steps >= 0; i++) {
		const char *name = json_get_text_or(json_array_get(steps, i), "step_name", "");

		if (!*name || strchr(name, '/') || string_is(name, ".."))
			return error_set(err, ERR_BAD_TRACE, "step %zu has no usable `step_name`",
					 i + 1);

		OWNED(fd) int step = open_folder(all_steps, name);

		if (step < 0 && errno != ENOENT)
			return error_set(err, ERR_UNREADABLE, "steps/%.80s: %m", name);
		if (step >= 0 && !add_agents_steps(trace, step, &room, err))
			return error_wrap(err, "steps/%.80s", name);
	}
	return true;
}

static bool is_trials_result(const json_t *root)
{
	return json_get_text(root, "trial_name") && json_get_text(root, "task_name");
}

static bool convert_trial(json_t *source, const char *path, json_t *result, struct trace *trace,
			  struct error *err)
{
	const json_t *agent = json_object_get(result, "agent_info");
	const json_t *info = json_object_get(agent, "model_info");
	const char *provider = json_get_text(info, "provider");
	const char *task = json_get_text(result, "task_name");
	OWNED(str)
	char *model = string_format("%s%s%s", provider ? provider : "", provider ? "/" : "",
				    json_get_text_or(info, "name", "unknown"));

	source_set_key(source, json_pack("[O?, O, O?]", json_object_get(result, "id"),
					 json_object_get(result, "trial_name"),
					 json_object_get(result, "started_at")));
	*trace = trace_begin(source, json_get_text_or(result, "source", "harbor"), model);
	set_agent(trace, agent, model);
	trace_set_factor(trace, "suite", json_get_text_or(result, "source", "harbor"));
	trace_set_factor(trace, "task", task);
	return add_trials_steps(trace, path, result, err) && end_trial(trace, result, err);
}

/* ---- Files ---- */

/* All else in it is the agent's to write, so none of that is taken for a trace of its own. */
static const char *file_of_trial(const char *folder)
{
	static const char *const marks[] = { "agent", "steps", "trial.log" };
	OWNED(fd) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	for (size_t i = 0; i < COUNT_OF(marks) && fd >= 0; i++)
		if (file_exists(fd, marks[i]) &&
		    (file_exists(fd, RESULT_FILE) || file_exists(fd, "trial.log")))
			return RESULT_FILE;
	return NULL;
}

/* Harbor keeps these beside a job's trials. */
static bool describes_a_job(const char *path, const json_t *root)
{
	const char *name = path_name(path);

	return !json_object_get(root, "steps") &&
	       (string_is(name, "config.json") || string_is(name, "lock.json") ||
		(string_is(name, RESULT_FILE) && json_object_get(root, "stats")));
}

static bool read_trace(struct importer *importer, const char *path, int fd, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(trace) struct trace trace = { 0 };
	OWNED(json) json_t *root = NULL;

	if (!file_read_fd(fd, path, SOURCE_SIZE_MAX, &text, err))
		return false;

	struct hash digest = hash_bytes(buffer_text(&text), text.length);

	if (!source_parse(&text, &root, err))
		return error_wrap(err, "%s", path);
	if (describes_a_job(path, root))
		return true;
	if (!is_trials_result(root) && !atif_steps_check(root, err))
		return error_wrap(err, "%s", path);

	json_t *source = source_describe(atif_harness.name, path, digest);

	if (is_trials_result(root) ? !convert_trial(source, path, root, &trace, err)
				   : !convert_lone(source, root, &trace, err))
		return error_wrap(err, "%s", path);
	return importer_add(importer, &trace, json_get_text(atif_ours(root), "run"), err);
}

const struct harness atif_harness = {
	.name = "atif",
	.suffixes = (const char *const[]){ ".json", NULL },
	.read = read_trace,
	.only_file = file_of_trial,
};
