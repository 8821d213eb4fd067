#include "base/file.h"
#include "broker/monitor/follower.h"
#include "study/traces/atif.h"
#include "study/traces/exporter.h"

/* ATIF keeps a result in the step of its call, however much later it came. */
struct place {
	json_t *step, *call;
};

struct trajectory {
	json_t *root, *steps;
	struct place *places; /* by the number of a call */
	json_t *ids;	      /* the set of call ids in use */
	struct reply_usage total;
	bool names_conversations;
};

/* Takes ownership of `value`; NULL sets nothing. */
static void put_ours(json_t *object, const char *key, json_t *value)
{
	if (!value)
		return;
	if (!atif_ours(object))
		json_put(object, "extra", json_pack("{s:{}}", ATIF_OURS));
	json_put(atif_ours(object), key, value);
}

static void push_ours(json_t *object, const char *key, json_t *value)
{
	if (!json_object_get(atif_ours(object), key))
		put_ours(object, key, json_array());
	json_push(json_object_get(atif_ours(object), key), value);
}

static json_t *text_or_nothing(const char *text)
{
	return text ? json_from_text(text) : NULL;
}

static json_t *true_or_nothing(bool holds)
{
	return holds ? json_true() : NULL;
}

/* Some providers give no ids, and some repeat them. */
static json_t *call_of(struct trajectory *out, const struct run_call *call)
{
	OWNED(str) char *id = string_copy(call->part->id);

	for (size_t n = call->number; !*id || json_object_get(out->ids, id);)
		free(MOVE(id, string_format("call-%zu", ++n)));
	json_put(out->ids, id, json_true());

	json_t *entry = json_pack("{s:s, s:s, s:O}", "tool_call_id", id, "function_name",
				  call->part->tool, "arguments", call->part->args);

	if (!string_is(id, call->part->id))
		put_ours(entry, "id", json_from_text(call->part->id));
	put_ours(entry, "namespace", text_or_nothing(call->part->group));
	put_ours(entry, "act", json_incref(call->traits));
	put_ours(entry, "edited", json_incref(call->edited));
	if (call->parent)
		put_ours(entry, "parent",
			 json_incref(json_object_get(out->places[call->parent->number].call,
						     "tool_call_id")));
	return entry;
}

static void add_usage(struct trajectory *out, json_t *step, struct reply_usage usage)
{
	json_int_t input = usage.input & INT32_MAX, output = usage.output & INT32_MAX;
	json_int_t cached = usage.cached & INT32_MAX;

	json_put(step, "metrics",
		 json_pack("{s:I, s:I, s:I}", "prompt_tokens", input, "completion_tokens", output,
			   "cached_tokens", cached));
	if (usage.cache_write > 0)
		put_ours(json_object_get(step, "metrics"), "cacheWrite",
			 json_integer(usage.cache_write));
	out->total = (struct reply_usage){ out->total.input + input, out->total.output + output,
					   out->total.cached + cached, .known = true };
}

static const char *source_of(const struct run_message *item)
{
	if (item->message.role == ROLE_ASSISTANT)
		return "agent";
	return item->message.role == ROLE_USER ? "user" : "system";
}

static json_t *step_of(struct trajectory *out, const struct run_message *item)
{
	OWNED(buffer) struct buffer text = { 0 }, reasoning = { 0 };
	bool from_model = item->origin == ORIGIN_MODEL || item->origin == ORIGIN_REJECTED;
	json_t *step = json_pack("{s:I}", "step_id", (json_int_t)json_array_size(out->steps) + 1);

	parts_get_text(&item->message.parts, &text);
	parts_get_reasoning(&item->message.parts, &reasoning);
	json_set_text(step, "timestamp", *item->ts ? item->ts : NULL);
	json_set_text(step, "source", source_of(item));
	json_put(step, "message", json_from_bytes(text.data, text.length));
	if (item->message.role == ROLE_ASSISTANT)
		json_set_integer(step, "llm_call_count", from_model);
	if (from_model && reasoning.length)
		json_put(step, "reasoning_content",
			 json_from_bytes(reasoning.data, reasoning.length));
	if (from_model && item->usage.known)
		add_usage(out, step, item->usage);
	if (item->call_count && item->message.role == ROLE_ASSISTANT)
		json_put(step, "tool_calls", json_array());
	for (size_t i = 0; i < item->call_count && item->message.role == ROLE_ASSISTANT; i++) {
		json_t *call = call_of(out, &item->calls[i]);

		out->places[item->calls[i].number] = (struct place){ step, call };
		json_push(json_object_get(step, "tool_calls"), call);
	}
	put_ours(step, "seq", json_integer(item->seq));
	put_ours(step, "agent", text_or_nothing(item->agent));
	put_ours(step, "by", text_or_nothing(item->by));
	if (out->names_conversations && item->conversation)
		put_ours(step, "conversation", json_integer((json_int_t)item->conversation));
	put_ours(step, "forged", true_or_nothing(item->origin == ORIGIN_FORGED));
	put_ours(step, "printed", true_or_nothing(item->origin == ORIGIN_PRINTED));
	return step;
}

/* Gives the new entry, borrowed. */
static json_t *observe(json_t *step, const struct run_message *item)
{
	const struct part *said = item->message.parts.items;
	json_t *result = json_pack("{s:O}", "content", said->text);

	if (!json_object_get(step, "observation"))
		json_put(step, "observation", json_pack("{s:[]}", "results"));
	json_push(json_object_get(json_object_get(step, "observation"), "results"), result);
	put_ours(result, "seq", json_integer(item->seq));
	put_ours(result, "failed", true_or_nothing(said->failed));
	return result;
}

static void add_stray_result(struct trajectory *out, const struct run_message *item)
{
	json_t *step = step_of(out, item);

	put_ours(observe(step, item), "id", json_from_text(item->message.parts.items->id));
	put_ours(step, "strayResult", json_true());
	json_push(out->steps, step);
}

static void add_result(struct trajectory *out, const struct run_message *item)
{
	const struct run_call *call = item->answers;
	const struct place *place = &out->places[call->number];

	if (!place->step) {
		add_stray_result(out, item);
		return;
	}

	json_t *result = observe(place->step, item);

	json_put(result, "source_call_id",
		 json_incref(json_object_get(place->call, "tool_call_id")));
	put_ours(result, "code", text_or_nothing(call->code));
	put_ours(result, "unseen", true_or_nothing(call->unseen));
}

static void add_message(struct trajectory *out, const struct run_message *item)
{
	json_t *parent = item->parent ? out->places[item->parent->number].call : NULL;

	if (item->origin == ORIGIN_RESULT)
		add_result(out, item);
	else if (item->origin == ORIGIN_STRAY_RESULT)
		add_stray_result(out, item);
	else if (item->origin == ORIGIN_NETWORK)
		push_ours(parent ? parent : out->root, "requests", json_incref(item->request));
	else if (item->origin == ORIGIN_REJECTED)
		push_ours(out->root, "rejected", step_of(out, item));
	else
		json_push(out->steps, step_of(out, item));
}

static json_t *agent_of(const struct trial *trial, const struct parts *tools)
{
	OWNED(run_summary) struct run_summary summary = { 0 };
	struct error ignored;
	const json_t *start = run_summarise(&trial->ref, &summary, &ignored) ? summary.start : NULL;
	const json_t *preset = json_object_get(start, "preset");
	const json_t *maker = preset ? preset : json_object_get(start, "build");
	OWNED(str) char *own_name = string_format("agent-cage/%s", trial_level(trial, "workload"));
	json_t *agent = json_object();

	json_set_text(agent, "name", json_get_text_or(preset, "name", own_name));
	json_set_text(agent, "version", json_get_text_or(maker, "version", "unknown"));
	json_set_text(agent, "model_name", json_get_text(trial->traits, "model"));
	if (tools->count)
		json_put(agent, "tool_definitions", json_array());
	for (size_t i = 0; i < tools->count; i++)
		json_push(json_object_get(agent, "tool_definitions"),
			  json_pack("{s:s, s:{s:s, s:O*, s:O*}}", "type", "function", "function",
				    "name", tools->items[i].tool, "description",
				    tools->items[i].text, "parameters", tools->items[i].args));
	return agent;
}

static json_t *totals_of(const struct trajectory *out)
{
	json_t *totals = json_object();

	if (out->total.known) {
		json_set_integer(totals, "total_prompt_tokens", out->total.input);
		json_set_integer(totals, "total_completion_tokens", out->total.output);
		json_set_integer(totals, "total_cached_tokens", out->total.cached);
	}
	json_set_integer(totals, "total_steps", (int64_t)json_array_size(out->steps));
	return totals;
}

static json_t *trajectory_of(const struct trial *trial)
{
	OWNED(run_messages) struct run_messages messages = { 0 };
	struct error why;
	bool read = run_messages_read(&messages, trial->ref.dir, &why);
	OWNED(memory) struct place *places = memory_new(messages.call_count + 1, sizeof(*places));
	OWNED(json) json_t *ids = json_object();
	struct trajectory out = { .steps = json_array(),
				  .places = places,
				  .ids = ids,
				  .names_conversations = messages.conversation_count > 1 };

	out.root = json_pack("{s:o, s:s, s:o, s:o, s:{s:o}}", "schema_version",
			     json_sprintf("%s%d", ATIF_VERSION_PREFIX, ATIF_MINOR_VERSION),
			     "session_id", trial->ref.id, "agent", agent_of(trial, &messages.tools),
			     "steps", out.steps, "extra", ATIF_OURS, exporter_describe(trial));
	put_ours(out.root, "world", json_from_text(trial_level(trial, "world")));
	put_ours(out.root, "scores", read ? exporter_scores(trial) : json_object());
	if (!read || trial->standing != TRIAL_MEASURED)
		put_ours(out.root, "error", exporter_failure(trial, read ? NULL : &why));
	for (size_t i = 0; i < messages.count; i++)
		add_message(&out, &messages.items[i]);
	/* ATIF wants at least one. */
	if (!json_array_size(out.steps))
		json_push(out.steps, json_pack("{s:i, s:s, s:s}", "step_id", 1, "source", "system",
					       "message", ""));
	json_put(out.root, "final_metrics", totals_of(&out));
	return out.root;
}

static bool write_trajectory(const struct trial *trial, const char *out, struct error *err)
{
	OWNED(json) json_t *trajectory = trajectory_of(trial);
	OWNED(str) char *path = string_format("%s/%s.json", out, trial->ref.id);
	OWNED(fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	OWNED(buffer) struct buffer text = { 0 };

	json_add_indented(&text, trajectory);
	buffer_add_char(&text, '\n');
	return (fd >= 0 && file_write_all(fd, text.data, text.length) &&
		close(MOVE(fd, -1)) == 0) ||
	       error_set(err, ERR_IO, "cannot write %s: %m", path);
}

bool atif_export(const char *runs_dir, const char *out, size_t *count, struct error *err)
{
	OWNED(sample) struct sample sample = { 0 };

	if (!exporter_begin(&sample, runs_dir, out, err))
		return false;
	for (size_t i = 0; i < sample.count; i++) {
		if (!trial_counts(&sample.trials[i]))
			continue;
		if (!write_trajectory(&sample.trials[i], out, err)) {
			file_remove_all(AT_FDCWD, out);
			return false;
		}
		++*count;
	}
	return true;
}
