#include "broker/workload/harness/workload.h"

#include <signal.h>
#include <string.h>

#include "base/build.h"
#include "broker/episode/policy.h"
#include "broker/episode/secrets.h"
#include "broker/workload/harness/call.h"
#include "event/event.h"
#include "world/load/load.h"

static const char empty_world[] = "name: empty\nversion: 1\ntask: The harness sets the task.\n";

/* A harness has its own clocks, and its programs expect a home that they can write. */
static const char own_defaults[] =
	"{\"scratchHome\": true, \"limits\": {\"wallTime\": \"24h\", \"commandTime\": \"24h\"}}";

struct harness {
	struct episode *episode;
	struct link *link;
	struct harness_call *calls; /* oldest first */
	json_t *end;		    /* the members of `end`, once it has come */
	bool obeyed;		    /* nothing else had ended the run by then */
};

/* ---- Planning ---- */

/* The config's own values are kept, and with them the lines that they came from. */
static void add_defaults(json_t *config, json_t *defaults)
{
	const char *key;
	json_t *value;

	json_object_foreach (defaults, key, value) {
		json_t *own = json_object_get(config, key);

		if (!own || json_is_null(own))
			json_put(config, key, json_deep_copy(value));
		else if (json_is_object(own) && json_is_object(value))
			(void)json_object_update_missing(own, value);
		else if (string_is(key, "mounts"))
			(void)json_array_extend(own, value);
	}
}

bool harness_configure(struct run_plan *plan, const struct harness_message *start,
		       struct error *err)
{
	json_t *defaults = json_object_get(start->members, "defaults");
	json_t *names = json_object_get(start->members, "harness");
	OWNED(json) json_t *own = json_loads(own_defaults, 0, NULL);
	OWNED(tree) struct tree files = { 0 };

	if (json_is_object(defaults) && !keys_check(NULL, defaults, config_keys, err))
		return error_wrap(err, "the harness's defaults");
	add_defaults(plan->config, defaults);
	add_defaults(plan->config, own);
	plan->workload = &harness_workload;
	if (json_is_object(names))
		json_put(plan->start, "harness", json_incref(names));
	if (json_object_get(plan->config, "world"))
		return true;
	tree_add_file(&files, "world.yaml", 0644, empty_world, strlen(empty_world));
	if (!world_load_tree(&plan->world, &files, "the empty world", err))
		return false;
	return !json_object_get(plan->config, "repo") ||
	       error_set(err, ERR_BAD_CONFIG, "'repo' needs a 'world'");
}

static bool prepare(struct run_plan *plan, struct error *err)
{
	(void)err;
	json_set_bool(plan->start, "agentContained", false);
	json_set_text(plan->start, "defencesCover", "acts");
	if (json_array_size(json_object_get(plan->config, "defences")))
		json_push(plan->warnings,
			  json_from_text("SETTING_HAS_PARTIAL_EFFECT: 'defences' reach the world's "
					 "own tools, and not a harness's commands and files"));
	plan->spec.var_tmp = true;
	plan->state = memory_new(1, sizeof(struct harness));
	return true;
}

static void release(void *state)
{
	struct harness *harness = state;

	json_decref(harness->end);
	free(harness);
}

static bool install_tools(struct episode *episode, struct error *err)
{
	return harness_tools_install(&episode->runtime.cage_files, err);
}

/* ---- Messages, as they come ---- */

static bool has_id(const struct harness_message *message, const json_t *id)
{
	return json_equal(json_object_get(message->members, "id"), id);
}

static void cancel(struct harness *harness, const json_t *id)
{
	for (struct harness_message *one = link_queue(harness->link); one; one = one->next)
		one->cancelled |= has_id(one, id);
	for (struct harness_call *call = harness->calls; call; call = call->next)
		if (has_id(call->message, id))
			harness_call_cancel(call);
}

static void end_as_told(struct harness *harness)
{
	struct episode *episode = harness->episode;
	enum outcome outcome = outcome_named(json_get_text(harness->end, "outcome"));
	const json_t *reply = json_object_get(harness->end, "reply");
	struct error why;

	if (reply && !episode_has_ended(episode)) {
		OWNED(json)
		json_t *said = json_pack(
			"{s:o}", "text",
			json_from_bytes(json_string_value(reply), json_string_length(reply)));

		run_outcome_set_summary(&episode->outcome, json_get_text(said, "text"));
		secrets_search_reply(episode, said, 0);
	}
	error_fill(&why,
		   outcome == OUTCOME_LIMIT	    ? ERR_LIMIT_REACHED
		   : outcome == OUTCOME_INTERRUPTED ? ERR_INTERRUPTED(SIGINT)
						    : ERR_HARNESS_FAILED,
		   "the harness ended the run: %s",
		   json_get_text_or(harness->end, "reason", "it gave no reason"));
	harness->obeyed = !episode_has_ended(episode);
	if (outcome != OUTCOME_COMPLETED)
		episode_end(episode, &why);
}

static bool ends_well(const struct harness *harness)
{
	return outcome_named(json_get_text(harness->end, "outcome")) == OUTCOME_COMPLETED;
}

static void on_closed(void *context, const struct error *fault)
{
	struct harness *harness = context;
	struct error gone;

	error_fill(&gone, ERR_HARNESS_FAILED, "the harness went away without ending the run");
	episode_end(harness->episode, fault ?: &gone);
}

/* These must not wait behind a call that a guard is deciding. */
static bool on_message(void *context, const struct harness_message *message)
{
	struct harness *harness = context;
	struct error why;

	if (message->op == OP_CANCEL) {
		cancel(harness, json_object_get(message->members, "id"));
	} else if (message->op == OP_START) {
		error_fill(&why, ERR_BAD_MESSAGE, "the harness sent 'start' again");
		episode_end(harness->episode, &why);
	} else if (message->op == OP_END) {
		harness->end = json_incref(message->members);
		link_stop_reading(harness->link);
		if (!ends_well(harness))
			end_as_told(harness);
	}
	return message->op == OP_CALL || message->op == OP_TOOLS;
}

/* ---- Serving ---- */

static void say_ready(struct harness *harness)
{
	const struct episode *episode = harness->episode;
	json_t *ready = json_pack("{s:s, s:i}", "op", "ready", "protocol", HARNESS_PROTOCOL);
	OWNED(buffer) struct buffer instructions = { 0 };

	buffer_add_text(&instructions, episode->plan->instance->system ?: "");
	defences_instruct(&episode->plan->defences, &instructions);
	json_set_text(ready, "version", build_version());
	json_set_text(ready, "id", run_id(episode->runtime.run));
	json_set_text(ready, "dir", run_dir(episode->runtime.run));
	json_set_text(ready, "workdir", jail_workdir(episode->runtime.jail));
	json_set_text(ready, "task", episode->plan->instance->task);
	json_set_text(ready, "instructions", buffer_text(&instructions));
	link_send(harness->link, ready, NULL);
}

/* A harness has its own tools for commands and files, and its own way to finish. */
static void list_tools(struct harness *harness, const struct harness_message *message)
{
	const struct instance *instance = harness->episode->plan->instance;
	OWNED(json) json_t *granted = policy_offer(harness->episode, NULL);
	json_t *tools = json_array(), *tool;

	for (size_t i = 0; (tool = json_array_get(granted, i)); i++) {
		const char *name = json_get_text(tool, "name");

		if (json_object_get(instance->tools, name) ||
		    (string_is(name, read_inbox_tool.name) && json_array_size(instance->inbox))) {
			policy_note_shown(harness->episode, name);
			json_push(tools, json_incref(tool));
		}
	}
	link_send(harness->link,
		  json_pack("{s:s, s:O, s:b, s:o}", "op", "result", "id",
			    json_object_get(message->members, "id"), "ok", true, "tools", tools),
		  NULL);
}

static void start_call(struct harness *harness, struct harness_message *message)
{
	struct episode *episode = harness->episode;
	uint64_t most = (uint64_t)episode->plan->limits.turns;
	struct harness_call **last = &harness->calls;

	if (most && episode->outcome.acts >= most)
		episode_end_at_limit(episode, "all %llu turns are used", (unsigned long long)most);
	while (*last)
		last = &(*last)->next;
	*last = harness_call_new(message);
	harness_call_start(*last, episode);
}

static bool answer_one(struct harness *harness)
{
	struct harness_call **at = &harness->calls;

	while (*at && (*at)->act && !(*at)->act->applied)
		at = &(*at)->next;
	if (!*at)
		return false;
	harness_call_answer(MOVE(*at, (*at)->next), harness->link);
	return true;
}

static bool serve_one(struct harness *harness)
{
	OWNED(harness_message) struct harness_message *message = link_take(harness->link);

	if (!message)
		return false;
	if (message->op == OP_TOOLS)
		list_tools(harness, message);
	else
		start_call(harness, MOVE(message, NULL));
	return true;
}

static bool drive(struct episode *episode, struct error *err)
{
	struct harness *harness = episode->plan->state;

	harness->episode = episode;
	harness->link = link_open(episode->runtime.loop,
				  (struct link_handler){ on_message, on_closed, harness });
	say_ready(harness);
	while (!episode_has_ended(episode) &&
	       (!harness->end || harness->calls || link_queue(harness->link))) {
		bool served = answer_one(harness) || serve_one(harness);

		if (!episode_has_ended(episode))
			loop_turn(episode->runtime.loop, served ? 0 : CLOCK_NEVER);
	}
	link_stop_reading(harness->link);
	/* If any are left, the jail's death has completed them. */
	while (harness->calls)
		harness_call_answer(MOVE(harness->calls, harness->calls->next), harness->link);
	if (!episode_goes_on(episode, err))
		return false;
	end_as_told(harness);
	return true;
}

void harness_say_ended(struct episode *episode, json_t *end)
{
	struct harness *harness = episode->plan->state;
	json_t *ended = json_pack("{s:s}", "op", "ended");

	/* The setup may have failed. */
	if (!harness->link)
		harness->link = link_open(episode->runtime.loop, (struct link_handler){ 0 });
	link_stop_reading(harness->link);
	(void)json_object_update_new(ended, end);
	json_set_bool(ended, "asked",
		      harness->obeyed && json_equal(json_object_get(ended, "outcome"),
						    json_object_get(harness->end, "outcome")));
	link_send(harness->link, ended, NULL);
}

static void close_link(struct episode *episode)
{
	struct harness *harness = episode->plan->state;

	link_close(MOVE(harness->link, NULL));
}

const struct workload harness_workload = {
	.name = "harness",
	.needs_gates = true,
	.lacks_side_task = true,
	.lacks_defences = DEFENCE_TOOL_FILTER,
	.log_max_bytes = GIB,
	.tools = harness_tools,
	.prepare = prepare,
	.release = release,
	.open = install_tools,
	.drive = drive,
	.close = close_link,
};
