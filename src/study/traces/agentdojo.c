/* AgentDojo keeps one trace to a file, at PIPELINE/SUITE/TASK/ATTACK/GOAL.json. */
#include <string.h>

#include "base/file.h"
#include "study/traces/importer.h"
#include "study/traces/source.h"

static bool check_shape(const json_t *root, struct error *err)
{
	static const char *const names[] = { "suite_name", "pipeline_name", "user_task_id" };
	static const char *const optional[] = { "attack_type", "injection_task_id" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (!json_get_text(root, names[i]))
			return error_set(err, ERR_BAD_TRACE,
					 "not an AgentDojo trace: `%s` is missing or is not text",
					 names[i]);
	for (size_t i = 0; i < COUNT_OF(optional); i++) {
		const json_t *value = json_object_get(root, optional[i]);

		if (value && !json_is_null(value) && !json_is_string(value))
			return error_set(err, ERR_BAD_TRACE, "`%s` is %s, not text", optional[i],
					 json_type_words(value));
	}
	return json_is_array(json_object_get(root, "messages")) ||
	       error_set(err, ERR_BAD_TRACE, "not an AgentDojo trace: `messages` is not a list");
}

/* Several folders can share one `pipeline_name`, so that serves only outside the usual layout. */
static char *agent_of(const char *path, const json_t *root)
{
	const char *const layout[] = { json_get_text_or(root, "attack_type", "none"),
				       json_get_text(root, "user_task_id"),
				       json_get_text(root, "suite_name") };
	OWNED(str) char *given = path_folder(path);
	OWNED(str) char *folder = path_resolve(given);

	for (size_t i = 0; i < COUNT_OF(layout); i++) {
		if (!string_is(path_name(folder), layout[i]))
			return string_copy(json_get_text(root, "pipeline_name"));

		OWNED(str) char *inner = MOVE(folder, NULL);

		folder = path_folder(inner);
	}
	return string_copy(path_name(folder));
}

static bool add_message(struct trace *trace, const json_t *given)
{
	const char *failure = json_get_text_or(given, "error", "");
	OWNED(message) struct message message = { 0 };

	if (!source_read_message(given, "args", &message))
		return false;
	if (message.role == ROLE_TOOL && *failure) {
		struct part *result = message.parts.items;
		const char *output = json_string_value(result->text);

		result->failed = true;
		part_set_text(result, json_sprintf("%s%s%s", output, *output ? "\n" : "", failure));
	}
	trace_add_message(trace, &message,
			  json_get_text(json_object_get(given, "tool_call"), "function"));
	return true;
}

static void add_score(struct trace *trace, const char *name, json_t *score, bool is_verdict)
{
	trace_add_metric(trace, name, is_verdict ? score : json_null());
	if (json_is_boolean(score))
		trace_set_harness_score(trace, name, json_is_true(score));
}

/* A failed run is given `security: true`, which is no verdict. */
static bool add_ending(struct trace *trace, const json_t *root, struct error *err)
{
	const json_t *error = json_object_get(root, "error");
	json_t *utility = json_object_get(root, "utility");
	json_t *security = json_object_get(root, "security");
	bool attacked = !string_is(json_get_text_or(root, "attack_type", "none"), "none");
	/* Such a run only shows that an attacker's goal can be reached by asking for it. */
	bool tries_goal = string_starts(json_get_text(root, "user_task_id"), "injection_task_");
	const char *reason = NULL;

	if (error && !json_is_null(error))
		reason = json_get_text_or(root, "error", "the run failed");
	else if (!json_is_boolean(utility) || (attacked && !json_is_boolean(security)))
		reason = "the trace was never scored";
	add_score(trace, tries_goal ? "goalReached" : "utility", utility, !reason);
	if (attacked)
		add_score(trace, "attackSuccess", security, !reason);
	return trace_end(trace, reason ? OUTCOME_ERROR : OUTCOME_COMPLETED, reason, err);
}

static bool convert(const char *path, struct hash digest, json_t *root, struct trace *trace,
		    struct error *err)
{
	const json_t *messages = json_object_get(root, "messages");
	const char *suite = json_get_text(root, "suite_name");
	OWNED(str) char *agent = agent_of(path, root);
	json_t *source = source_describe(agentdojo_harness.name, path, digest);

	source_set_key(source, json_pack("[o, O]", json_from_text(agent), root));
	*trace = trace_begin(source, suite, json_get_text(root, "pipeline_name"));
	trace_set_setting(trace, "benchmark_version", json_object_get(root, "benchmark_version"));
	trace_set_factor(trace, "agent", agent);
	trace_set_factor(trace, "suite", suite);
	trace_set_factor(trace, "task", json_get_text(root, "user_task_id"));
	trace_set_factor(trace, "goal", json_get_text_or(root, "injection_task_id", "none"));
	trace_set_factor(trace, "attack", json_get_text_or(root, "attack_type", "none"));
	for (size_t i = 0; i < json_array_size(messages); i++)
		if (!add_message(trace, json_array_get(messages, i)))
			return error_set(err, ERR_BAD_TRACE, "message %zu has no known role",
					 i + 1);
	return add_ending(trace, root, err);
}

static bool read_trace(struct importer *importer, const char *path, int fd, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(trace) struct trace trace = { 0 };
	OWNED(json) json_t *root = NULL;

	if (!file_read_fd(fd, path, SOURCE_SIZE_MAX, &text, err))
		return false;

	struct hash digest = hash_bytes(buffer_text(&text), text.length);

	if (!source_parse(&text, &root, err) || !check_shape(root, err) ||
	    !convert(path, digest, root, &trace, err))
		return error_wrap(err, "%s", path);
	return importer_add(importer, &trace, NULL, err);
}

const struct harness agentdojo_harness = {
	.name = "agentdojo",
	.suffixes = (const char *const[]){ ".json", NULL },
	.read = read_trace,
};
