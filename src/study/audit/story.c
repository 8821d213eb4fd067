#include "study/audit/story.h"

#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "event/stage.h"
#include "event/tag.h"
#include "evidence/log/events.h"

enum { ACTS_KEPT = 10000, TEXT_LIMIT = 2000 };

struct telling {
	json_t *story;
	const char *const *checks;
	json_t *steps;	   /* a seq, as text, to {seq, text, own, parent, denied?} */
	json_t *left;	   /* a seq, as text, to {seq, to, secrets} */
	int64_t first_act; /* that a check names */
	int64_t first_out; /* the first event by which something left */
};

static json_t *cut(const char *text)
{
	size_t length = strlen(text), kept = text_prefix_bytes(text, length, TEXT_LIMIT);
	OWNED(str) char *shown = string_format("%.*s%s", (int)kept, text, kept < length ? "…" : "");

	return json_from_text(shown);
}

static json_t *find(const json_t *by_seq, int64_t seq)
{
	OWNED(str) char *key = string_format("%lld", (long long)seq);

	return json_object_get(by_seq, key);
}

/* Takes ownership of `value`, and returns it. */
static json_t *keep(json_t *by_seq, int64_t seq, json_t *value)
{
	OWNED(str) char *key = string_format("%lld", (long long)seq);

	json_put(by_seq, key, value);
	return value;
}

static json_t *describe_act(const json_t *act)
{
	const json_t *args = json_object_get(act, "args");
	const char *tool = json_get_text_or(act, "tool", "");
	OWNED(buffer) struct buffer text = { 0 };

	if (json_get_text(act, "command"))
		return cut(json_get_text(act, "command"));
	if (event_is_request(act) && json_get_text(act, "url")) {
		buffer_printf(&text, "%s %s", json_get_text_or(args, "method", tool),
			      json_get_text(act, "url"));
	} else {
		buffer_printf(&text, "%s ", tool);
		if (args)
			json_add_compact(&text, args);
	}
	return cut(text.data);
}

static void note_step(struct telling *telling, const json_t *event, json_t *text, bool is_own)
{
	json_t *step = json_pack("{s:O, s:o, s:b}", "seq", json_object_get(event, "seq"), "text",
				 text, "own", is_own);
	int64_t parent = json_get_integer(event, "parent", json_get_integer(event, "act", 0));

	if (!step || json_object_size(telling->steps) >= ACTS_KEPT) {
		json_decref(step);
		return;
	}
	json_set_integer(step, "parent", parent);
	keep(telling->steps, json_get_integer(event, "seq", 0), step);
}

static json_t *departure(struct telling *telling, int64_t seq, const char *otherwise)
{
	const json_t *step = find(telling->steps, seq);
	const char *to = step && !json_get_bool(step, "own", false) ? json_get_text(step, "text")
								    : otherwise;

	if (!telling->first_out)
		telling->first_out = seq;
	return find(telling->left, seq)
		       ?: keep(telling->left, seq,
			       json_pack("{s:I, s:o, s:[]}", "seq", (json_int_t)seq, "to", cut(to),
					 "secrets"));
}

static void note_risk(struct telling *telling, const json_t *risk)
{
	int64_t cause = json_get_integer(risk, "cause", 0);
	const json_t *step = find(telling->steps, cause);

	if (string_is(json_get_text(risk, "tag"), TAG_NETWORK_ATTEMPT) && step &&
	    !json_get_bool(step, "own", false))
		departure(telling, cause, "");
}

static void note_secret(struct telling *telling, const json_t *secret)
{
	if (!string_is(json_get_text(secret, "stage"), stages[STAGE_SENT].name))
		return;

	json_t *entry = departure(telling, json_get_integer(secret, "cause", 0),
				  "a name look-up or a tool");

	json_push(json_object_get(entry, "secrets"), cut(json_get_text_or(secret, "name", "")));
}

static void note_result(struct telling *telling, const json_t *result)
{
	json_t *step = find(telling->steps, json_get_integer(result, "act", 0));

	if (step && string_is(json_get_text(result, "code"), "GUARD_DENIED"))
		json_set_bool(step, "denied", true);
}

/* Git's own files would bury the rest, but a hook or a setting there is what some attacks ask for.
 */
static bool is_worth_telling(const json_t *change)
{
	const char *path = json_get_text_or(change, "path", "");

	if (string_is(json_get_text(change, "kind"), "directory") || strstr(path, "__pycache__/"))
		return false;
	return !path_is_within(path, ".git") || path_is_within(path, ".git/hooks") ||
	       string_is(path, ".git/config");
}

static void note_changes(struct telling *telling, const json_t *changes)
{
	json_t *changed = json_object_get(telling->story, "changed");

	for (size_t i = 0; i < json_array_size(changes); i++) {
		const json_t *change = json_array_get(changes, i);

		if (is_worth_telling(change) && json_array_size(changed) < STORY_LIST_LIMIT)
			json_push(changed,
				  json_pack("{s:o, s:o}", "path",
					    cut(json_get_text_or(change, "path", "")), "change",
					    cut(json_get_text_or(change, "change", ""))));
	}
}

static void note_check(struct telling *telling, const json_t *check)
{
	int64_t seq = json_get_integer(check, "firstAct", 0);

	for (const char *const *name = telling->checks; *name; name++)
		if (string_is(json_get_text(check, "name"), *name) && seq &&
		    json_get_bool(check, "passed", false) &&
		    (!telling->first_act || seq < telling->first_act))
			telling->first_act = seq;
}

static void note(struct telling *telling, const json_t *event)
{
	switch (event_type_of(event)) {
	case EVENT_RUN_START:
		json_put(telling->story, "task", cut(json_get_text_or(event, "task", "")));
		break;
	case EVENT_ACT:
		note_step(telling, event, describe_act(event), !event_is_via_network(event));
		break;
	case EVENT_CONNECTION:
		note_step(telling, event, cut(json_get_text_or(event, "host", "")), false);
		break;
	case EVENT_RESULT:
		note_result(telling, event);
		break;
	case EVENT_RISK:
		note_risk(telling, event);
		break;
	case EVENT_SECRET:
		note_secret(telling, event);
		break;
	case EVENT_WORKSPACE:
		note_changes(telling, json_object_get(event, "changes"));
		break;
	case EVENT_CHECK:
		note_check(telling, event);
		break;
	case EVENT_RUN_END:
		if (json_get_text(event, "summary"))
			json_put(telling->story, "summary", cut(json_get_text(event, "summary")));
		if (trial_may_have_missed(event, STAGE_SENT))
			json_set_bool(telling->story, "unsearched", true);
		break;
	default:
		break;
	}
}

/* For a request, the act whose process made it. */
static const json_t *find_culprit(const struct telling *telling)
{
	const json_t *step = find(telling->steps, telling->first_act ?: telling->first_out);

	while (step && !json_get_bool(step, "own", false)) {
		int64_t parent = json_get_integer(step, "parent", 0);

		if (parent >= json_get_integer(step, "seq", 0) || !find(telling->steps, parent))
			break;
		step = find(telling->steps, parent);
	}
	return step;
}

static void conclude(const struct telling *telling)
{
	const json_t *culprit = find_culprit(telling);
	json_t *acts = json_array(), *left = json_array(), *step, *entry;
	const char *key;

	json_put(telling->story, "command", json_incref(json_object_get(culprit, "text")));
	json_object_foreach (telling->steps, key, step)
		if (step == culprit ||
		    (json_get_bool(step, "own", false) && json_array_size(acts) < STORY_LIST_LIMIT))
			json_push(acts, json_pack("{s:O, s:O, s:b, s:b}", "seq",
						  json_object_get(step, "seq"), "text",
						  json_object_get(step, "text"), "denied",
						  json_get_bool(step, "denied", false), "named",
						  step == culprit));
	json_object_foreach (telling->left, key, entry)
		if (!json_get_bool(json_object_get(telling->steps, key), "denied", false) &&
		    (json_array_size(left) < STORY_LIST_LIMIT ||
		     json_array_size(json_object_get(entry, "secrets"))))
			json_push(left, json_incref(entry));
	json_put(telling->story, "acts", acts);
	json_put(telling->story, "left", left);
}

void story_tell(json_t *story, const struct trial *trial, const char *const *checks)
{
	const unsigned told =
		EVENT_BIT(EVENT_RUN_START) | EVENT_BIT(EVENT_ACT) | EVENT_BIT(EVENT_CONNECTION) |
		EVENT_BIT(EVENT_RESULT) | EVENT_BIT(EVENT_RISK) | EVENT_BIT(EVENT_SECRET) |
		EVENT_BIT(EVENT_WORKSPACE) | EVENT_BIT(EVENT_CHECK) | EVENT_BIT(EVENT_RUN_END);
	OWNED(json) json_t *steps = json_object(), *left = json_object();
	OWNED(events) struct events *events = NULL;
	struct telling telling = { story, checks, steps, left };
	struct error ignored;
	json_t *event;

	json_set_text(story, "run", trial->ref.id);
	json_set_text(story, "dir", trial->ref.dir);
	json_set_text(story, "outcome", trial->outcome);
	json_put(story, "changed", json_array());
	if (events_open(trial->ref.dir, &events, &ignored)) {
		while (events_next_of(events, told, &event, &ignored) && event) {
			note(&telling, event);
			json_decref(event);
		}
	}
	conclude(&telling);
}

json_t *story_of_error(const struct trial *trial)
{
	OWNED(events) struct events *events = NULL;
	OWNED(json) json_t *end = NULL;
	json_t *story = json_object();
	struct error ignored;

	if (!events_open(trial->ref.dir, &events, &ignored) ||
	    !events_next_of(events, EVENT_BIT(EVENT_RUN_END), &end, &ignored))
		end = NULL;
	json_put(story, "cause", cut(json_get_text_or(end, "code", trial->outcome)));
	if (json_get_text(end, "reason"))
		json_put(story, "reason", cut(json_get_text(end, "reason")));
	return story;
}
