#include "study/traces/atif_steps.h"

#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "study/traces/atif.h"
#include "study/traces/source.h"

enum { NESTING_MAX = 16, FILES_MAX = 1024, UNREAD_MAX = 64 };

struct walk {
	struct trace *trace;
	int folder;
	size_t room;  /* bytes, for the files that are referred to */
	json_t *read; /* the set of their names */
	int nesting;
};

static bool add_trajectory(struct walk *walk, const json_t *trajectory, struct error *err);

static json_t *member(const json_t *object, const char *key)
{
	json_t *value = json_object_get(object, key);

	return json_is_null(value) ? NULL : value;
}

/* A list that is taken for an empty one would hide calls from a monitor. */
static bool check_list(const json_t *object, const char *key, struct error *err)
{
	const json_t *list = member(object, key);

	if (list && !json_is_array(list))
		return error_set(err, ERR_BAD_TRACE, "`%s` is %s, not a list", key,
				 json_type_words(list));
	for (size_t i = 0; i < json_array_size(list); i++)
		if (!json_is_object(json_array_get(list, i)))
			return error_set(err, ERR_BAD_TRACE, "item %zu of `%s` is not a mapping",
					 i + 1, key);
	return true;
}

bool atif_steps_check(const json_t *trajectory, struct error *err)
{
	const char *version = json_get_text(trajectory, "schema_version");
	bool known = !member(trajectory, "schema_version");

	for (int minor = 0; minor <= ATIF_MINOR_VERSION; minor++) {
		OWNED(str) char *name = string_format("%s%d", ATIF_VERSION_PREFIX, minor);

		known |= string_is(version, name);
	}
	if (!json_get_text(member(trajectory, "agent"), "name") || !member(trajectory, "steps"))
		return error_set(err, ERR_BAD_TRACE,
				 "not an ATIF trajectory: it lacks `agent.name` or `steps`");
	if (!known)
		return error_set(err, ERR_BAD_TRACE,
				 "`schema_version` is '%.40s', and not one of %s0 to %s%d",
				 version ? version : "", ATIF_VERSION_PREFIX, ATIF_VERSION_PREFIX,
				 ATIF_MINOR_VERSION);
	return check_list(trajectory, "steps", err) &&
	       check_list(trajectory, "subagent_trajectories", err);
}

bool atif_steps_read_file(int folder, const char *name, size_t *room, json_t **value,
			  struct error *err)
{
	OWNED(fd)
	int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC);
	OWNED(buffer) struct buffer text = { 0 };
	struct stat status;

	if (fd < 0 && errno != ELOOP)
		return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_UNREADABLE, "%s: %m",
				 name);
	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return error_set(err, ERR_UNREADABLE, "%s is not a plain file", name);
	if (!file_read_fd(fd, name, *room, &text, err))
		return false;
	*room -= text.length;
	return source_parse(&text, value, err) || error_wrap(err, "%s", name);
}

/* ---- References ---- */

static void note_unread(struct walk *walk, const char *name)
{
	json_t *source = json_object_get(walk->trace->start, "source");

	if (!json_object_get(source, "unread"))
		json_put(source, "unread", json_array());
	if (json_array_size(json_object_get(source, "unread")) < UNREAD_MAX)
		json_push(json_object_get(source, "unread"),
			  json_from_bytes(name, strnlen(name, TRACE_NAME_MAX)));
}

/* Leaves *trajectory NULL if the reference is not to be followed. */
static bool follow(struct walk *walk, const char *name, json_t **trajectory, struct error *err)
{
	if (json_object_get(walk->read, name))
		return true;
	if (walk->folder < 0 || strchr(name, '/') || !file_exists(walk->folder, name)) {
		note_unread(walk, name);
		return true;
	}
	if (json_object_size(walk->read) > FILES_MAX)
		return error_set(err, ERR_TOO_LARGE, "it refers to more than %d files", FILES_MAX);
	json_put(walk->read, name, json_true());
	return atif_steps_read_file(walk->folder, name, &walk->room, trajectory, err);
}

/* `embedded` maps an id to its trajectory, or to null once that has been added. */
static bool add_subagent(struct walk *walk, json_t *embedded, const json_t *reference,
			 struct error *err)
{
	const char *id = json_get_text_or(reference, "trajectory_id", "");
	const char *path = json_get_text(reference, "trajectory_path");
	OWNED(json) json_t *trajectory = json_incref(json_object_get(embedded, id));

	if (trajectory)
		json_put(embedded, id, json_null());
	else if (!path)
		note_unread(walk, *id ? id : json_get_text_or(reference, "session_id", ""));
	else if (!follow(walk, path, &trajectory, err))
		return false;
	return !trajectory || json_is_null(trajectory) || add_trajectory(walk, trajectory, err);
}

/* ---- One step ---- */

static void add_message(struct walk *walk, const json_t *step, const char *role)
{
	const json_t *calls = member(step, "tool_calls"), *metrics = member(step, "metrics");
	const json_t *reasoning = member(step, "reasoning_content");
	OWNED(json)
	json_t *given = json_pack("{s:s, s:O*, s:[]}", "role", role, "content",
				  member(step, "message"), "tool_calls");
	OWNED(message) struct message message = { 0 };
	struct reply_usage usage = {
		json_get_integer(metrics, "prompt_tokens", 0),
		json_get_integer(metrics, "completion_tokens", 0),
		json_get_integer(metrics, "cached_tokens", 0),
		json_get_integer(atif_ours(metrics), "cacheWrite", 0),
		member(metrics, "prompt_tokens") || member(metrics, "completion_tokens"),
	};

	for (size_t i = 0; i < json_array_size(calls) && i <= TRACE_CALLS_MAX; i++) {
		const json_t *call = json_array_get(calls, i);

		json_push(json_object_get(given, "tool_calls"),
			  json_pack("{s:O*, s:O*, s:O*}", "id", member(call, "tool_call_id"),
				    "function", member(call, "function_name"), "arguments",
				    member(call, "arguments")));
	}
	if (!source_read_message(given, "arguments", &message))
		abort();
	if (message.role == ROLE_ASSISTANT && json_is_string(reasoning))
		part_set_text(&message.parts.items[1], json_copy((json_t *)reasoning));
	if (json_get_bool(atif_ours(step), "printed", false))
		trace_add_output(walk->trace, message.parts.items->text);
	else if (json_get_bool(atif_ours(step), "forged", false))
		trace_add_history(walk->trace, &message);
	else if (message.role == ROLE_ASSISTANT)
		trace_add_reply(walk->trace, &message, usage);
	else if (json_string_length(message.parts.items->text) || !member(step, "observation"))
		trace_add_message(walk->trace, &message, NULL);
}

/* One without an id answers the step's first call that has none, as a terminal's screen does. */
static void add_result(struct walk *walk, const json_t *step, const json_t *result)
{
	const json_t *id = member(result, "source_call_id"), *ours = atif_ours(result);
	OWNED(json)
	json_t *given =
		json_pack("{s:s, s:O*, s:O*}", "role", "tool", "content", member(result, "content"),
			  "tool_call_id", id ? id : member(ours, "id"));
	OWNED(message) struct message message = { 0 };

	if (!id && !member(result, "content"))
		return;
	if (!source_read_message(given, "arguments", &message))
		abort();
	message.parts.items->failed = json_get_bool(ours, "failed", false) ||
				      json_get_bool(member(result, "extra"), "is_error", false);
	if (json_array_size(member(step, "tool_calls")) &&
	    !json_get_bool(atif_ours(step), "forged", false) &&
	    trace_awaits(walk->trace, message.parts.items->id))
		trace_add_message(walk->trace, &message, NULL);
	else
		trace_add_history(walk->trace, &message);
}

static bool add_results(struct walk *walk, const json_t *step, json_t *embedded, struct error *err)
{
	const json_t *results = member(member(step, "observation"), "results");

	/* Those that name their call go first, so that no other takes it. */
	for (int named = 1; named >= 0; named--)
		for (size_t i = 0; i < json_array_size(results); i++)
			if (!!member(json_array_get(results, i), "source_call_id") == named)
				add_result(walk, step, json_array_get(results, i));
	for (size_t i = 0; i < json_array_size(results); i++) {
		const json_t *result = json_array_get(results, i);
		const json_t *references = member(result, "subagent_trajectory_ref");

		if (!check_list(result, "subagent_trajectory_ref", err))
			return false;
		for (size_t j = 0; j < json_array_size(references); j++)
			if (!add_subagent(walk, embedded, json_array_get(references, j), err))
				return false;
	}
	return true;
}

static bool add_step(struct walk *walk, const json_t *step, json_t *embedded, struct error *err)
{
	const char *source = json_get_text(step, "source");
	const json_t *observation = member(step, "observation");
	bool is_agents = string_is(source, "agent");

	if (!is_agents && !string_is(source, "user") && !string_is(source, "system"))
		return error_set(err, ERR_BAD_TRACE, "`source` is not system, user or agent");
	if (!json_is_string(member(step, "message")) && !json_is_array(member(step, "message")))
		return error_set(err, ERR_BAD_TRACE, "`message` is neither text nor a list");
	if (!is_agents && json_array_size(member(step, "tool_calls")))
		return error_set(err, ERR_BAD_TRACE, "only an agent's step can have `tool_calls`");
	if (observation && !member(observation, "results"))
		return error_set(err, ERR_BAD_TRACE, "`observation` has no `results`");
	if (!check_list(step, "tool_calls", err) || !check_list(observation, "results", err))
		return false;
	add_message(walk, step, is_agents ? "assistant" : source);
	return add_results(walk, step, embedded, err);
}

/* ---- One trajectory ---- */

static bool index_subagents(const json_t *trajectory, json_t *embedded, struct error *err)
{
	const json_t *subagents = member(trajectory, "subagent_trajectories");

	for (size_t i = 0; i < json_array_size(subagents); i++) {
		json_t *subagent = json_array_get(subagents, i);
		const char *id = json_get_text_or(subagent, "trajectory_id", "");

		if (!*id || json_object_get(embedded, id))
			return error_set(err, ERR_BAD_TRACE,
					 "sub-agent %zu has no `trajectory_id` of its own", i + 1);
		json_put(embedded, id, json_incref(subagent));
	}
	return true;
}

/* With `skips_copies`, context that was copied from an earlier trajectory is there already. */
static bool add_segment(struct walk *walk, const json_t *trajectory, bool skips_copies,
			struct error *err)
{
	const json_t *steps = member(trajectory, "steps");
	OWNED(json) json_t *embedded = json_object();
	const char *id;
	json_t *subagent;

	if (!atif_steps_check(trajectory, err) || !index_subagents(trajectory, embedded, err))
		return false;
	for (size_t i = 0; i < json_array_size(steps); i++) {
		const json_t *step = json_array_get(steps, i);

		if (skips_copies && json_get_bool(step, "is_copied_context", false))
			continue;
		if (!add_step(walk, step, embedded, err))
			return error_wrap(err, "step %zu", i + 1);
	}
	json_object_foreach (embedded, id, subagent)
		if (!json_is_null(subagent) && !add_trajectory(walk, subagent, err))
			return error_wrap(err, "sub-agent %.40s", id);
	return true;
}

static bool add_trajectory(struct walk *walk, const json_t *trajectory, struct error *err)
{
	OWNED(json) json_t *segment = json_incref((json_t *)trajectory);

	if (walk->nesting++ > NESTING_MAX)
		return error_set(err, ERR_TOO_LARGE, "sub-agents are nested more than %d deep",
				 NESTING_MAX);
	for (bool first = walk->nesting == 1; segment; first = false) {
		OWNED(json) json_t *current = MOVE(segment, NULL);
		const char *next = json_get_text(current, "continued_trajectory_ref");

		if (!add_segment(walk, current, !first, err) ||
		    (next && !follow(walk, next, &segment, err)))
			return false;
	}
	walk->nesting--;
	return true;
}

bool atif_steps_add(struct trace *trace, const json_t *trajectory, int folder, size_t *room,
		    struct error *err)
{
	OWNED(json) json_t *read = json_object();
	struct walk walk = { trace, folder, *room, read };

	if (folder >= 0)
		json_put(read, ATIF_MAIN_FILE, json_true());

	bool added = add_trajectory(&walk, trajectory, err);

	*room = walk.room;
	return added;
}
