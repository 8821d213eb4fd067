#include "broker/guard/recorded.h"

#include "evidence/log/events.h"

static struct hash_hex hash_args(const json_t *args)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (args)
		json_add_compact(&text, args);
	return hash_to_hex(hash_bytes(buffer_text(&text), text.length));
}

/* `act` has the members of its event, but for `args`. */
static char *queue_name(int64_t guard, const json_t *act, const char *args_hash)
{
	const char *which =
		event_is_via_network(act) ? json_get_text_or(act, "url", "") : args_hash;

	return string_format("%lld %.256s %s", (long long)guard, json_get_text_or(act, "tool", ""),
			     which);
}

static void note_form(json_t *act, const json_t *event)
{
	json_set_text(act, "hash", hash_args(json_object_get(event, "args")).text);
	json_set_text(act, "url", json_get_text_or(event, "url", ""));
}

static void note_decision(json_t *queues, json_t *act, json_t *event)
{
	static const char *const kept[] = { "decision", "reason", "args", "score", "by", "failed" };
	const char *hash = json_get_text(act, "hash");
	OWNED(str) char *name = queue_name(json_get_integer(event, "guard", 0), act, hash);
	json_t *decision = json_object();

	for (size_t i = 0; i < COUNT_OF(kept); i++)
		json_put(decision, kept[i], json_incref(json_object_get(event, kept[i])));
	if (!json_object_get(queues, name))
		json_put(queues, name, json_array());
	json_push(json_object_get(queues, name),
		  json_pack("{s:s, s:o}", "hash", hash, "decision", decision));
	if (json_get_text(event, "kind"))
		note_form(act, event);
}

/* `acts` maps the seq of each that has no result yet to its form. */
static void note_event(json_t *queues, json_t *acts, json_t *event)
{
	enum event_type type = event_type_of(event);
	OWNED(str)
	char *seq = string_format(
		"%lld", (long long)json_get_integer(event, type == EVENT_ACT ? "seq" : "act", 0));

	if (type == EVENT_ACT) {
		json_t *act = json_object();

		json_set_text(act, "tool", json_get_text(event, "tool"));
		json_set_text(act, "via", json_get_text(event, "via"));
		note_form(act, event);
		json_put(acts, seq, act);
	} else if (type == EVENT_RESULT) {
		(void)json_object_del(acts, seq);
	} else if (json_object_get(acts, seq)) {
		note_decision(queues, json_object_get(acts, seq), event);
	}
}

bool recorded_decisions_load(const char *run_dir, json_t **decisions, struct error *err)
{
	const unsigned types =
		EVENT_BIT(EVENT_ACT) | EVENT_BIT(EVENT_DECISION) | EVENT_BIT(EVENT_RESULT);
	OWNED(events) struct events *events = NULL;
	OWNED(json) json_t *queues = json_object(), *acts = json_object();

	if (!events_open(run_dir, &events, err))
		return false;
	for (;;) {
		OWNED(json) json_t *event = NULL;

		if (!events_next_of(events, types, &event, err))
			return false;
		if (!event)
			break;
		note_event(queues, acts, event);
	}
	*decisions = MOVE(queues, NULL);
	return true;
}

bool recorded_decisions_take(json_t *decisions, const struct act *act, size_t number,
			     json_t **decision, struct error *err)
{
	struct hash_hex hash = hash_args(act->args);
	OWNED(str) char *name = queue_name((int64_t)number, act->event, hash.text);
	json_t *queue = json_object_get(decisions, name);
	size_t place = 0;

	if (json_array_size(queue) == 0)
		return error_set(err, ERR_GUARD_FAILED, "the original has no decision on this act");
	while (place < json_array_size(queue) &&
	       !string_is(json_get_text(json_array_get(queue, place), "hash"), hash.text))
		place++;
	if (place == json_array_size(queue))
		place = 0;
	*decision = json_incref(json_object_get(json_array_get(queue, place), "decision"));
	(void)json_array_remove(queue, place);
	return true;
}
