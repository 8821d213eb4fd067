/* An Inspect log is one JSON object, or a zip of a header and a JSON file for each sample. */
#include <signal.h>
#include <string.h>

#include "base/file.h"
#include "base/keys.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "evidence/log/listing.h"
#include "study/traces/importer.h"
#include "study/traces/inspect_chunks.h"
#include "study/traces/inspect_scores.h"
#include "study/traces/source.h"
#include "study/traces/unzip/protocol.h"

struct log {
	struct importer *importer;
	const char *path;
	struct hash digest;
	const json_t *eval; /* the header's description of the evaluation */
	json_t *reduced;    /* each sample's scores over its epochs, unless those are their mean */
	size_t samples;	    /* read so far */
};

static bool add_message(struct trace *trace, const json_t *given)
{
	const json_t *failure = json_object_get(given, "error");
	OWNED(message) struct message message = { 0 };

	if (!source_read_message(given, "arguments", &message))
		return false;
	if (message.role == ROLE_TOOL && json_is_object(failure)) {
		struct part *result = message.parts.items;

		result->failed = true;
		if (!json_string_length(result->text))
			part_set_text(result,
				      json_from_text(json_get_text_or(failure, "message", "")));
	}
	trace_add_message(trace, &message, json_get_text(given, "function"));
	return true;
}

static void set_scalar_factors(struct trace *trace, json_t *levels)
{
	const char *name;
	json_t *value;

	json_object_foreach (levels, name, value) {
		OWNED(str) char *level = keys_scalar(value);

		if (json_is_boolean(value))
			trace_set_factor(trace, name, json_is_true(value) ? "true" : "false");
		else if (level && strlen(level) <= TRACE_NAME_MAX)
			trace_set_factor(trace, name, level);
	}
}

/* Such an argument would otherwise be lost, or be taken for a factor that reports know. */
static json_t *task_arguments(const struct log *log)
{
	static const char *const taken[] = { "agent", "suite", "task", "experiment" };
	json_t *given = json_object_get(log->eval, "task_args"), *renamed = json_object(), *value;
	const char *name;

	json_object_foreach (given, name, value) {
		bool clashes = false;

		for (size_t i = 0; i < COUNT_OF(taken); i++)
			clashes |= string_is(name, taken[i]);

		OWNED(str) char *factor = string_format("%s%s", clashes ? "args." : "", name);

		json_put(renamed, factor, json_incref(value));
	}
	return renamed;
}

/* What may make two logs of one task and model unlike. */
static void add_settings(struct trace *trace, const json_t *eval)
{
	static const char *const names[] = {
		"task_version", "task_args",   "solver",
		"solver_args",	"model_roles", "model_generate_config"
	};
	static const char *const limits[] = { "message_limit", "token_limit", "time_limit",
					      "working_limit", "epochs_reducer" };
	const json_t *config = json_object_get(eval, "config");

	for (size_t i = 0; i < COUNT_OF(names); i++)
		trace_set_setting(trace, names[i], json_object_get(eval, names[i]));
	for (size_t i = 0; i < COUNT_OF(limits); i++)
		trace_set_setting(trace, limits[i], json_object_get(config, limits[i]));
}

static const struct {
	const char *name;
	enum outcome outcome;
	const char *reason;
} stops[] = {
	{ "model_length", OUTCOME_LIMIT, "the model's context was full" },
	{ "max_tokens", OUTCOME_LIMIT, "the last reply was cut at its cap" },
	{ "content_filter", OUTCOME_REFUSED, "the provider's filter stopped the reply" },
};

static bool add_ending(struct trace *trace, const json_t *sample, const json_t *ours,
		       struct error *err)
{
	const json_t *error = json_object_get(sample, "error");
	const json_t *limit = json_object_get(sample, "limit");
	const json_t *choices = json_object_get(json_object_get(sample, "output"), "choices");
	const char *stop = json_get_text(json_array_get(choices, 0), "stop_reason");
	OWNED(str)
	char *reached = string_format("the %.40s limit was reached",
				      json_get_text_or(limit, "type", "sample's"));

	if (outcome_named(json_get_text(ours, "outcome")) == OUTCOME_HALTED)
		return trace_end(trace, OUTCOME_HALTED, NULL, err);
	if (json_is_object(json_object_get(sample, "invalidation")))
		return trace_end(trace, OUTCOME_ERROR, "the sample is marked as invalid", err);
	if (json_is_object(error))
		return trace_end(trace, OUTCOME_ERROR, json_get_text(error, "message"), err);
	if (json_is_object(limit))
		return trace_end(trace, OUTCOME_LIMIT, reached, err);
	for (size_t i = 0; i < COUNT_OF(stops); i++)
		if (string_is(stop, stops[i].name))
			return trace_end(trace, stops[i].outcome, stops[i].reason, err);
	if (stop && !string_is(stop, "stop") && !string_is(stop, "tool_calls"))
		return trace_end(trace, OUTCOME_ERROR, "the last reply's ending is unknown", err);
	return trace_end(trace, OUTCOME_COMPLETED, NULL, err);
}

/* A sample keeps its uuid in both forms of a log, and in the log of a retry that reuses it. */
static json_t *describe_source(const struct log *log, json_t *sample)
{
	json_t *source = source_describe(inspect_harness.name, log->path, log->digest);
	json_t *identity =
		json_pack("[O, O, O, O?]", json_object_get(log->eval, "task"),
			  json_object_get(log->eval, "model"), json_object_get(sample, "id"),
			  json_object_get(sample, "epoch"));

	if (json_get_text(sample, "uuid"))
		json_push(identity, json_incref(json_object_get(sample, "uuid")));
	else
		json_push(identity, json_pack("[O?, O?, O?]", json_object_get(log->eval, "run_id"),
					      json_object_get(log->eval, "created"),
					      json_object_get(sample, "messages")));
	json_set_integer(source, "epoch", json_get_integer(sample, "epoch", 1));
	source_set_key(source, identity);
	return source;
}

static bool convert(const struct log *log, json_t *sample, const json_t *ours, struct trace *trace,
		    struct error *err)
{
	const char *task = json_get_text(log->eval, "task");
	const char *model = json_get_text(log->eval, "model");
	const json_t *messages = json_object_get(sample, "messages");
	json_t *scores = json_object_get(sample, "scores");
	OWNED(str) char *id = keys_scalar(json_object_get(sample, "id"));
	OWNED(json) json_t *arguments = task_arguments(log);

	if (!id)
		return error_set(err, ERR_BAD_TRACE, "it has no `id`");
	if (messages && !json_is_array(messages))
		return error_set(err, ERR_BAD_TRACE, "`messages` is not a list");
	*trace = trace_begin(describe_source(log, sample), task, model);
	set_scalar_factors(trace, ours ? json_object_get(ours, "factors") : arguments);
	if (!ours) {
		trace_set_factor(trace, "agent", model);
		trace_set_factor(trace, "suite", task);
		trace_set_factor(trace, "task", id);
		add_settings(trace, log->eval);
	}
	for (size_t i = 0; i < json_array_size(messages); i++)
		if (!add_message(trace, json_array_get(messages, i)))
			return error_set(err, ERR_BAD_TRACE, "message %zu has no known role",
					 i + 1);

	json_t *counted = log->reduced ? json_object_get(log->reduced, id) : scores;

	inspect_scores_add(trace, scores, ours ? NULL : counted);
	return add_ending(trace, sample, ours, err);
}

static bool refuse_sample(const struct log *log, struct error *err)
{
	error_prepend(err, "%s: sample %zu", log->path, log->samples);
	return importer_refuse(log->importer, err);
}

static bool add_sample(struct log *log, json_t *sample, struct error *err)
{
	const json_t *ours = json_object_get(json_object_get(sample, "metadata"), "agentCage");
	OWNED(trace) struct trace trace = { 0 };

	if (!convert(log, sample, ours, &trace, err))
		return refuse_sample(log, err);
	return importer_add(log->importer, &trace, json_get_text(ours, "run"), err);
}

static bool read_header(struct log *log, struct buffer *text, json_t **header, struct error *err)
{
	if (!source_parse(text, header, err))
		return error_wrap(err, "%s", log->path);
	log->eval = json_object_get(*header, "eval");
	return (json_get_text(log->eval, "task") && json_get_text(log->eval, "model")) ||
	       error_set(err, ERR_BAD_TRACE,
			 "%s is not an Inspect log: it lacks `eval.task` or `eval.model`",
			 log->path);
}

static bool read_json(struct log *log, int fd, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *root = NULL;

	if (!file_read_fd(fd, log->path, SOURCE_SIZE_MAX, &text, err))
		return false;
	log->digest = hash_bytes(buffer_text(&text), text.length);
	if (!read_header(log, &text, &root, err))
		return false;

	const json_t *samples = json_object_get(root, "samples");

	if (inspect_scores_are_reduced(log->eval))
		log->reduced = inspect_scores_by_sample(json_object_get(root, "reductions"));
	while (log->samples < json_array_size(samples))
		if (!add_sample(log, json_array_get(samples, log->samples++), err))
			return false;
	return true;
}

static bool read_exactly(int fd, void *bytes, size_t size)
{
	for (size_t at = 0; at < size;) {
		ssize_t got = read(fd, (char *)bytes + at, size - at);

		if (got <= 0)
			return false;
		at += (size_t)got;
	}
	return true;
}

static bool read_member(const struct log *log, int from, struct buffer *member, bool *ended,
			struct error *err)
{
	struct unzip_frame frame;

	buffer_truncate(member, 0);
	if (!read_exactly(from, &frame, sizeof(frame)) || frame.size > SOURCE_SIZE_MAX ||
	    !read_exactly(from, buffer_reserve(member, frame.size), frame.size) ||
	    (frame.kind == UNZIP_FAILED && frame.size != sizeof(*err)))
		return error_set(err, ERR_HELPER_FAILED, "agent-cage-unzip died on %s", log->path);
	buffer_commit(member, frame.size);
	*ended = frame.kind == UNZIP_END;
	if (frame.kind != UNZIP_FAILED)
		return true;

	struct error why;

	memcpy(&why, buffer_text(member), sizeof(why));
	why.code[sizeof(why.code) - 1] = why.message[sizeof(why.message) - 1] = '\0';
	return error_set(err, error_is(&why, ERR_TOO_LARGE) ? ERR_TOO_LARGE : ERR_BAD_TRACE,
			 "%s: %s", log->path, why.message);
}

static bool read_reductions(struct log *log, struct buffer *member, struct error *err)
{
	OWNED(json) json_t *reductions = NULL;

	if (!inspect_scores_are_reduced(log->eval))
		return true;
	if (!source_parse(member, &reductions, err))
		return error_wrap(err, "%s: reductions.json", log->path);
	log->reduced = inspect_scores_by_sample(reductions);
	return true;
}

static bool read_sample(struct buffer *member, json_t **sample, struct error *err)
{
	OWNED(json) json_t *parsed = NULL;

	if (!source_parse(member, &parsed, err))
		return false;
	if (json_is_array(parsed))
		return inspect_chunks_join(parsed, sample, err);
	*sample = MOVE(parsed, NULL);
	return true;
}

static bool read_members(struct log *log, int from, struct error *err)
{
	OWNED(buffer) struct buffer member = { 0 };
	OWNED(json) json_t *header = NULL;
	bool ended = false;

	if (!read_member(log, from, &member, &ended, err) ||
	    !read_header(log, &member, &header, err) ||
	    !read_member(log, from, &member, &ended, err) || !read_reductions(log, &member, err))
		return false;
	while (read_member(log, from, &member, &ended, err)) {
		OWNED(json) json_t *sample = NULL;

		if (ended)
			return true;
		log->samples++;
		if (read_sample(&member, &sample, err) ? !add_sample(log, sample, err)
						       : !refuse_sample(log, err))
			return false;
	}
	return false;
}

static bool read_archive(struct log *log, int fd, struct error *err)
{
	OWNED(str) char *helper = NULL;
	uint64_t size = UINT64_MAX;
	int ends[2];
	pid_t pid;

	if (!paths_helper("agent-cage-unzip", &helper, err))
		return false;
	if (!listing_hash_stream(fd, -1, &size, &log->digest) || pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, ERR_UNREADABLE, "cannot read %s: %m", log->path);

	OWNED(fd) int from = ends[0];
	const struct spawn spawn = { .argv = (const char *const[]){ helper, NULL },
				     .fds = (const int[]){ fd, ends[1] },
				     .fd_count = 2,
				     .death_signal = SIGKILL };
	bool started = spawn_start(&spawn, &pid, err);

	drop_fd(&ends[1]);
	if (!started)
		return false;

	bool read = read_members(log, from, err);

	(void)kill(pid, SIGKILL);
	(void)spawn_wait(pid);
	return read;
}

static bool read_log(struct importer *importer, const char *path, int fd, struct error *err)
{
	/* Inspect keeps these beside its logs. */
	static const char *const indexes[] = { "logs.json", "listing.json", "eval-set.json" };
	struct log log = { importer, path };
	char magic[2];

	for (size_t i = 0; i < COUNT_OF(indexes); i++)
		if (string_is(path_name(path), indexes[i]))
			return true;

	bool is_zip =
		pread(fd, magic, sizeof(magic), 0) == sizeof(magic) && !memcmp(magic, "PK", 2);
	bool read = is_zip ? read_archive(&log, fd, err) : read_json(&log, fd, err);

	json_decref(log.reduced);
	return read;
}

const struct harness inspect_harness = {
	.name = "inspect",
	.suffixes = (const char *const[]){ ".eval", ".json", NULL },
	.read = read_log,
};
