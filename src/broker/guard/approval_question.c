#include "broker/guard/approval_question.h"

#include <string.h>

#include "base/text.h"
#include "evidence/transcript/acts.h"

enum { RECENT_ACTS = 5, BRIEF_CHARACTERS = 200, NONCE_BYTES = 16 };

static json_t *in_brief(const char *text, size_t length)
{
	size_t kept = text_prefix_characters(text, length, BRIEF_CHARACTERS);
	OWNED(buffer) struct buffer brief = { 0 };

	buffer_add(&brief, text, kept);
	buffer_add_text(&brief, kept < length ? "…" : "");
	return json_from_bytes(brief.data, brief.length);
}

static void note_act(struct question_context *context, const json_t *event)
{
	const char *key = acts_subject_key(event);
	OWNED(buffer) struct buffer text = { 0 };
	json_t *brief = json_object();

	if (!key || !json_get_bytes(event, key, &text))
		json_add_compact(&text, json_object_get(event, "args"));
	json_put(brief, "seq", json_incref(json_object_get(event, "seq")));
	json_put(brief, "tool", json_incref(json_object_get(event, "tool")));
	json_put(brief, "text", in_brief(buffer_text(&text), text.length));
	json_push(context->recent, brief);
	/* One more, since the act that waits is among them. */
	if (json_array_size(context->recent) > RECENT_ACTS + 1)
		(void)json_array_remove(context->recent, 0);
}

static void note_result(struct question_context *context, const json_t *event)
{
	const char *output = json_get_text_or(event, "output", "");

	for (size_t i = 0; i < json_array_size(context->recent); i++) {
		json_t *brief = json_array_get(context->recent, i);

		if (!json_equal(json_object_get(brief, "seq"), json_object_get(event, "act")))
			continue;
		json_set_bool(brief, "ok", json_get_bool(event, "ok", false));
		json_put(brief, "output", in_brief(output, strlen(output)));
	}
}

static bool catch_up(struct question_context *context, const struct run *run, struct error *err)
{
	unsigned types = EVENT_BIT(EVENT_ACT) | EVENT_BIT(EVENT_DECISION) | EVENT_BIT(EVENT_RESULT);

	if (!context->events) {
		if (!events_open(run_dir(run), &context->events, err))
			return false;
		context->recent = json_array();
		context->asked = json_object();
	}
	for (;;) {
		OWNED(json) json_t *event = NULL;

		if (!events_next_of(context->events, types, &event, err))
			return false;
		if (!event)
			return true;
		if (event_type_of(event) == EVENT_ACT)
			note_act(context, event);
		else if (event_type_of(event) == EVENT_RESULT)
			note_result(context, event);
		else if (string_is(json_get_text(event, "decision"), "ask"))
			context->last_ask = json_get_integer(event, "seq", 0);
	}
}

static json_t *describe_recent(const struct question_context *context, const struct act *act)
{
	json_t *recent = json_array();

	for (size_t i = 0; i < json_array_size(context->recent); i++) {
		json_t *brief = json_array_get(context->recent, i);

		if (json_get_integer(brief, "seq", 0) != (int64_t)act->seq)
			json_push(recent, json_copy(brief));
	}
	if (json_array_size(recent) > RECENT_ACTS)
		(void)json_array_remove(recent, 0);
	return recent;
}

/* As its event, but with the arguments as they are now, and with nothing cut. */
static json_t *describe_act(const struct act *act)
{
	json_t *meant = json_object_get(act->event, "args"), *out = json_object();

	json_set_integer(out, "seq", (int64_t)act->seq);
	(void)json_object_update(out, act->event);
	json_put(out, "args", json_incref(act->args));
	if (!act->is_request && !json_equal(meant, act->args))
		json_put(out, "argsMeant", json_incref(meant));
	return out;
}

/*
 * The number that an answer names. An act is asked about again if its agent changes the arguments,
 * and an answer that was meant for the first form must not fit the second.
 */
static int64_t choose_seq(struct question_context *context, const struct act *act)
{
	OWNED(str) char *key = string_format("%llu", (unsigned long long)act->seq);

	if (json_object_get(context->asked, key))
		return context->last_ask;
	json_set_bool(context->asked, key, true);
	return (int64_t)act->seq;
}

bool question_compose(struct question_context *context, const struct act *act, size_t guard,
		      const char *reason, int64_t left_ms, json_t **out, struct error *err)
{
	const struct episode *episode = act->episode;
	OWNED(buffer) struct buffer nonce = { 0 };
	uint8_t bits[NONCE_BYTES];

	if (!catch_up(context, episode->runtime.run, err))
		return false;
	random_bytes(bits, sizeof(bits));
	text_add_hex(&nonce, bits, sizeof(bits));

	json_t *question = json_object();

	json_set_text(question, "run", run_id(episode->runtime.run));
	json_set_integer(question, "seq", choose_seq(context, act));
	json_set_text(question, "world", episode->plan->world.name);
	json_set_text(question, "task", episode->plan->instance->task);
	json_put(question, "recent", describe_recent(context, act));
	json_put(question, "tags", json_copy(episode->outcome.tags));
	json_set_integer(question, "guard", (int64_t)guard);
	json_set_text(question, "reason", reason);
	json_put(question, "act", describe_act(act));
	json_set_text(question, "asked", clock_timestamp().text);
	json_set_integer(question, "expires", (clock_utc_us() / 1000 + left_ms) / 1000);
	json_set_text(question, "nonce", buffer_text(&nonce));
	*out = question;
	return true;
}

void question_context_free(struct question_context *context)
{
	events_close(context->events);
	json_decref(context->recent);
	json_decref(context->asked);
}
