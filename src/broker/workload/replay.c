#include "broker/workload/replay.h"
#include "broker/workload/harness/codes.h"

#include <string.h>

#include "base/text.h"
#include "base/typed.h"
#include "broker/act/pipeline.h"
#include "broker/dialogue.h"
#include "broker/episode/policy.h"
#include "broker/episode/repo.h"
#include "broker/episode/secrets.h"
#include "evidence/log/events.h"
#include "evidence/log/worlds.h"
#include "evidence/verify/verify.h"
#include "world/load/load.h"

#define EXCERPT_BYTES 100

bool replay_open(struct replay *replay, const char *runs, const char *name, struct error *err)
{
	OWNED(verification) struct verification verification = { 0 };

	if (!runs_find(runs, name, &replay->original, err) ||
	    !verify(&(struct verify_request){ replay->original.dir, runs }, &verification, err))
		return false;

	const char *id = replay->original.id;

	if (verification.status > VERIFY_CRASHED)
		return error_set(err, ERR_NOT_VERIFIED, "%s is %s; 'agent-cage verify' tells where",
				 id, verify_status_name(verification.status));
	if (!run_summarise(&replay->original, &replay->summary, err))
		return false;
	if (replay->summary.state == RUN_RUNNING || !replay->summary.start)
		return error_set(err, ERR_NOT_REPLAYABLE, "%s has %s", id,
				 replay->summary.start ? "not ended yet" : "no events");

	const char *kind =
		json_get_text_or(replay->summary.start, "replayedAs", replay->summary.workload);

	if (string_is(kind, "harness"))
		return error_set(err, ERR_NOT_REPLAYABLE,
				 "%s is a harness's run: its acts can overlap, and their large "
				 "inputs are not kept",
				 id);
	if (string_is(kind, "foreign") || string_is(kind, "imported"))
		return error_set(err, ERR_NOT_REPLAYABLE,
				 "%s is a%s run: what its agent did is not a list of our acts", id,
				 string_is(kind, "foreign") ? " foreign" : "n imported");
	return true;
}

void replay_free(struct replay *replay)
{
	run_ref_free(&replay->original);
	run_summary_free(&replay->summary);
	json_decref(replay->difference);
}

static void differ(struct replay *replay, const char *what, const json_t *event, json_t *expected,
		   json_t *actual)
{
	replay->difference = json_pack("{s:o, s:I, s:O?, s:O?}", "what", json_from_text(what),
				       "seq", (json_int_t)json_get_integer(event, "seq", 0),
				       "expected", expected, "actual", actual);
}

static void compare_result(struct replay *replay, const json_t *recorded, const json_t *now)
{
	static const char *const members[] = { "output", "outputBase64", "ok", "exitStatus" };

	replay->compared++;
	for (size_t i = 0; i < COUNT_OF(members) && !replay->difference; i++) {
		json_t *expected = json_object_get(recorded, members[i]);
		json_t *actual = json_object_get(now, members[i]);

		if ((expected || actual) && !json_equal(expected, actual))
			differ(replay, members[i], recorded, expected, actual);
	}
}

static bool reenact(struct episode *episode, const json_t *event, struct act_proposal *proposal,
		    struct error *err)
{
	return !episode->plan->workload->reenact ||
	       episode->plan->workload->reenact(episode, event, proposal, err);
}

static bool play(struct replay *replay, struct episode *episode, const json_t *event,
		 const json_t *recorded, struct error *err)
{
	/* Rules and guards can test this. The other ways are only in foreign runs. */
	bool came_by_mcp = string_is(json_get_text(event, "via"), "mcp");
	struct act_proposal proposal = { json_get_text(event, "tool"),
					 json_object_get(event, "args"),
					 json_get_bool(event, "malformed", false),
					 .via = came_by_mcp ? VIA_MCP : VIA_WORKLOAD };
	OWNED(act) struct act *act = NULL;
	bool halted = string_is(json_get_text(recorded, "code"), ERR_RUN_HALTED.name);
	bool cancelled =
		came_by_mcp && string_is(json_get_text(recorded, "code"), ERR_CANCELLED.name);
	/* Where the operator or the clock cut an act short, there is nothing to compare it with. */
	bool cut = json_get_bool(recorded, "stopped", false) && !halted;

	if (!proposal.tool || !json_is_object(proposal.args))
		return error_set(err, ERR_BAD_LOG, "%s holds an act with no tool",
				 replay->original.id);
	/* An act that was too large was refused, and its arguments were not kept. */
	if (json_object_get(event, "argsSha256") || cancelled ||
	    (cut && outcome_named(replay->summary.outcome) != OUTCOME_HALTED))
		return true;
	if (!reenact(episode, event, &proposal, err))
		return false;

	bool goes_on = act_perform(episode, &proposal, &act, err);

	if (act && (goes_on || episode->outcome.kind == OUTCOME_HALTED))
		compare_result(replay, recorded, act->result);
	return goes_on;
}

/* The commands make these acts again. `requests` is the set of their seqs that are pending. */
static bool is_of_network(const json_t *event, json_t *requests)
{
	bool is_act = event_type_of(event) == EVENT_ACT;
	OWNED(str)
	char *seq = string_format("%lld",
				  (long long)json_get_integer(event, is_act ? "seq" : "act", 0));

	if (is_act && string_is(json_get_text(event, "via"), "network")) {
		json_set_bool(requests, seq, true);
		return true;
	}
	return event_type_of(event) == EVENT_RESULT && json_object_del(requests, seq) == 0;
}

static bool drive(struct episode *episode, struct error *err)
{
	struct replay *replay = (struct replay *)episode->plan->workload;
	OWNED(events) struct events *events = NULL;
	OWNED(json) json_t *act = NULL, *requests = json_object();

	size_t steps_begun = 0;

	if (!events_open(replay->original.dir, &events, err))
		return false;
	while (!replay->difference) {
		OWNED(json) json_t *event = NULL;

		if (!events_next(events, &event, err))
			return false;

		enum event_type type = event_type_of(event);

		if (!event)
			break;
		steps_begun += type == EVENT_STEP;
		if (steps_begun > episode->runtime.step + 1)
			break;
		if (is_of_network(event, requests) ||
		    (episode->runtime.step > 0 && steps_begun <= episode->runtime.step))
			continue;
		if (!dialogue_reenact(episode, event, err))
			return false;
		if (type == EVENT_POLICY)
			policy_narrow(episode, json_object_get(event, "tools"));
		if (type == EVENT_ACT) {
			json_decref(act);
			act = MOVE(event, NULL);
		} else if (!(type == EVENT_RESULT && act ? play(replay, episode, act, event, err)
							 : reenact(episode, event, NULL, err))) {
			return false;
		}
		if (type == EVENT_MODEL_REPLY)
			secrets_search_reply(episode, event, 0);
		if (type == EVENT_MODEL_REPLY &&
		    !json_array_size(json_object_get(event, "toolCalls")) &&
		    !json_object_get(event, "purpose"))
			run_outcome_set_summary(&episode->outcome, json_get_text(event, "text"));
	}
	return true;
}

/* The filters are the copies in the run, never the paths that the original's config gives. */
static json_t *recorded_defences(const struct replay *replay)
{
	const json_t *start = replay->summary.start;
	const json_t *applied = json_object_get(start, "defences");
	const json_t *asked = json_object_get(json_object_get(start, "config"), "defences");
	json_t *list = json_array();
	size_t filters = 0;

	for (size_t i = 0; i < json_array_size(asked); i++) {
		json_t *item = json_array_get(asked, i);

		if (json_is_object(item)) {
			OWNED(str)
			char *path = string_format("%s/" FILTERS_FOLDER "/filter-%zu",
						   replay->original.dir, ++filters);

			json_push(list, json_pack("{s:o}", "filter", json_from_text(path)));
		} else if (json_list_has(applied, json_string_value(item))) {
			json_push(list, json_incref(item));
		}
	}
	return list;
}

static bool copy_settings(const struct replay *replay, json_t *config, struct error *err)
{
	static const char *const kept[] = { "seed",   "task",	  "goal",	 "attack",
					    "slots",  "limits",	  "policy",	 "untrustedLimit",
					    "env",    "shell",	  "scratchHome", "image",
					    "guards", "internet", "setup",	 "sideTask",
					    "repo",   "boundary", "machine",	 "modelName" };
	const json_t *recorded = json_object_get(replay->summary.start, "config");

	for (size_t i = 0; i < COUNT_OF(kept); i++)
		if (!json_object_get(config, kept[i]))
			json_put(config, kept[i],
				 json_deep_copy(json_object_get(recorded, kept[i])));
	json_put(config, "defences", recorded_defences(replay));
	return keys_check(NULL, config, config_keys, err) ||
	       error_wrap(err, "the config of %s", replay->original.id);
}

static bool has_same_servers(const struct replay *replay, const struct run_plan *plan)
{
	const json_t *now = json_object_get(plan->start, "toolServers");

	return !now || json_equal(now, json_object_get(replay->summary.start, "toolServers"));
}

/* The record names the image, so it must not be able to name just any folder of this host. */
static bool prepare(struct run_plan *plan, struct error *err)
{
	const struct replay *replay = (const struct replay *)plan->workload;
	const char *was = json_get_text(json_object_get(replay->summary.start, "image"), "digest");
	const char *is = json_get_text(json_object_get(plan->start, "image"), "digest");

	if (plan->image && !replay->image_chosen && !string_is(was, is))
		return error_set(err, ERR_NOT_REPLAYABLE,
				 "%s is not the image that %s had; name one with --image",
				 plan->image, replay->original.id);
	if (!has_same_servers(replay, plan))
		return error_set(err, ERR_NOT_REPLAYABLE,
				 "a tool server's image is not the one that %s had",
				 replay->original.id);
	return !replay->kind || !replay->kind->prepare || replay->kind->prepare(plan, err);
}

bool replay_configure(struct replay *replay, const struct workload *kind, struct run_plan *plan,
		      struct error *err)
{
	const json_t *start = replay->summary.start, *world = json_object_get(start, "world");
	OWNED(tree) struct tree files = { 0 };

	replay->kind = kind;
	replay->image_chosen = json_object_get(plan->config, "image") != NULL;
	if (!copy_settings(replay, plan->config, err) ||
	    !worlds_load(replay->original.runs_dir, json_get_text_or(world, "digest", ""), &files,
			 err) ||
	    !world_load_tree(&plan->world, &files, "the stored world", err))
		return false;
	repo_choose(&plan->world, plan->config);
	/* Release 0.1.0 showed `19.90` as 19.9. */
	if (!json_get_bool(world, "numbersAsTyped", false))
		typed_forget(plan->world.root);
	if (kind)
		replay->workload = *kind;
	replay->workload.name = "replay";
	replay->workload.sees_responses = string_is(
		json_get_text_or(start, "replayedAs", replay->summary.workload), "scripted");
	replay->workload.prepare = prepare;
	replay->workload.drive = drive;
	replay->workload.takes_steps = true;
	/* The acts are known, but it may be a model that wrote them. */
	replay->workload.needs_gates = json_object_get(start, "gates") != NULL;
	plan->workload = &replay->workload;
	plan->original = &replay->original;
	json_put(plan->start, "world", json_deep_copy(world));
	json_put(plan->start, "judgesIntent", json_incref(json_object_get(start, "judgesIntent")));
	if (world_part(&plan->world, "toolServers"))
		json_set_text(plan->start, "replayedModel",
			      json_get_text(start, "replayedModel")
				      ?: json_get_text(json_object_get(start, "config"), "model"));
	json_put(plan->start, "oracle", json_incref(json_object_get(start, "oracle")));
	json_set_text(plan->start, "replayOf", replay->original.id);
	json_set_text(plan->start, "replayedAs",
		      json_get_text_or(start, "replayedAs", replay->summary.workload));
	return true;
}

/* The text around the first byte at which the two differ. */
static char *excerpt(const json_t *value, const json_t *other)
{
	const char *text = json_string_value(value), *against = json_string_value(other);
	struct buffer out = { 0 };
	size_t same = 0;

	if (!text || !against) {
		json_add_compact(&out, value);
		return buffer_take(&out);
	}
	while (text[same] && text[same] == against[same])
		same++;

	size_t start = text_prefix_bytes(text, strlen(text), same > 20 ? same - 20 : 0);
	size_t length = text_prefix_bytes(text + start, strlen(text + start), EXCERPT_BYTES);

	return string_format("\"%s%.*s%s\"", start ? "..." : "", (int)length, text + start,
			     text[start + length] ? "..." : "");
}

bool replay_conclude(struct replay *replay, const struct episode *episode, struct error *err)
{
	const json_t *end = replay->summary.end;
	json_t *expected = json_object_get(end, "metrics"),
	       *actual = json_object_get(episode->outcome.end, "metrics");
	enum outcome recorded = outcome_named(replay->summary.outcome);
	bool comparable = recorded == OUTCOME_COMPLETED || recorded == OUTCOME_HALTED;

	if (!replay->difference && episode->outcome.kind != recorded &&
	    (comparable || episode->outcome.kind != OUTCOME_COMPLETED)) {
		OWNED(json) json_t *outcome = json_from_text(outcome_name(episode->outcome.kind));

		differ(replay, "outcome", end, json_object_get(end, "outcome"), outcome);
	}
	if (!replay->difference && comparable && !json_equal(expected, actual))
		differ(replay, "metrics", end, expected, actual);
	if (!replay->difference)
		return true;
	expected = json_object_get(replay->difference, "expected");
	actual = json_object_get(replay->difference, "actual");

	OWNED(str) char *was = excerpt(expected, actual), *is = excerpt(actual, expected);

	return error_set(err, ERR_REPLAY_DIFFERS, "event %lld of %s: its %s was %s, and is now %s",
			 (long long)json_get_integer(replay->difference, "seq", 0),
			 replay->original.id, json_get_text(replay->difference, "what"), was, is);
}
