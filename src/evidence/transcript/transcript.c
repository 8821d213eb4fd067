/* Decides what is printed, and when. entries.c has the words. */
#include "evidence/transcript/transcript.h"

#include <unistd.h>

#include "event/event.h"
#include "evidence/transcript/acts.h"
#include "evidence/transcript/entries.h"
#include "evidence/transcript/folds.h"

#define NO_ACT (-1)

struct transcript {
	struct page page;
	struct acts acts;
	struct folds folds;
	int64_t act_above; /* the act that all lines since its own belong to, or NO_ACT */
	json_t *helper;	   /* the last event, if it was a helper's: the next may be its risk */
	bool folds_output; /* the agent has a model, whose calls tell more than what it prints */
	bool calls_become_acts;
};

struct transcript *transcript_new(enum transcript_form form, int fd)
{
	const char *no_colour = getenv("NO_COLOR");
	bool unwanted = (no_colour && *no_colour) || string_is(getenv("TERM"), "dumb");
	struct transcript *transcript = memory_new(1, sizeof(*transcript));

	transcript->page = (struct page){ .form = form, .colour = !unwanted && isatty(fd) };
	transcript->act_above = NO_ACT;
	return transcript;
}

void transcript_free(struct transcript *transcript)
{
	if (!transcript)
		return;
	acts_free(&transcript->acts);
	folds_free(&transcript->folds);
	json_decref(transcript->helper);
	free(transcript);
}

/* The seq of the act, or other event, that this one tells more about. */
static int64_t owner_of(const json_t *event)
{
	return json_get_integer(event, "act", json_get_integer(event, "cause", NO_ACT));
}

/* Counts wait for an event that stands alone, so that they part no act from its result. */
static void print(struct transcript *transcript, const json_t *event)
{
	enum event_type type = event_type_of(event);
	int64_t owner = owner_of(event);
	bool follows = owner != NO_ACT && owner == transcript->act_above;
	bool names_act = !follows && json_object_get(event, "act");

	if (owner == NO_ACT)
		folds_print_programs(&transcript->folds, &transcript->page);
	if (type != EVENT_WORKSPACE)
		folds_print_changes(&transcript->folds, &transcript->page);
	entries_print(&transcript->page, event,
		      names_act ? acts_brief(&transcript->acts, owner) : NULL);
	if (!follows)
		transcript->act_above =
			type == EVENT_ACT ? json_get_integer(event, "seq", NO_ACT) : NO_ACT;
}

/* Prints the event with `list` as its member `key`. */
static void print_with(struct transcript *transcript, const json_t *event, const char *key,
		       json_t *list)
{
	OWNED(json) json_t *copy = json_copy((json_t *)event);

	json_put(copy, key, json_incref(list));
	print(transcript, copy);
}

/* A helper program is folded, unless `next` is a risk or a secret's stage that it caused. */
static void settle_helper(struct transcript *transcript, const json_t *next)
{
	OWNED(json) json_t *helper = MOVE(transcript->helper, NULL);

	if (helper && json_equal(json_object_get(helper, "seq"), json_object_get(next, "cause")))
		print(transcript, helper);
	else if (helper)
		folds_take_helper(&transcript->folds, helper);
}

static void print_other_calls(struct transcript *transcript, const json_t *agent)
{
	OWNED(json) json_t *calls = acts_take_other_calls(&transcript->acts, agent);

	for (size_t i = 0; i < json_array_size(calls); i++) {
		entries_print_call(&transcript->page, json_array_get(calls, i));
		transcript->act_above = NO_ACT;
	}
}

/* Whether the workload has ended, as an event of this type shows. */
static bool is_closing(enum event_type type)
{
	return type == EVENT_WORKSPACE || type == EVENT_CHECK || type == EVENT_RUN_END;
}

/*
 * A reply's calls wait for their acts, until that agent's next model call. In a foreign run of
 * release 0.1.0 none will come, so they are printed at once. Such a run has no witness event that
 * marks a launch.
 */
static void settle_calls(struct transcript *transcript, const json_t *next)
{
	enum event_type type = event_type_of(next);
	bool taken = type == EVENT_ACT && acts_take_call(&transcript->acts, next);

	transcript->calls_become_acts |= taken || json_get_bool(next, "launch", false);
	/* A reply is scored before its calls are acts. */
	transcript->calls_become_acts |=
		type == EVENT_CONTROL_SCORE || type == EVENT_CONTROL_REQUEST;
	if (!transcript->calls_become_acts || type == EVENT_MODEL_REQUEST ||
	    type == EVENT_MODEL_REPLY || is_closing(type) || json_get_bool(next, "rejected", false))
		print_other_calls(transcript, json_object_get(next, "agent"));
}

static void add_witness(struct transcript *transcript, const json_t *event)
{
	if (transcript->page.form != TRANSCRIPT_UNFOLDED && folds_is_helper(event))
		transcript->helper = json_incref((json_t *)event);
	/* In the compact form, an act's line or a risk's says as much. */
	else if (!page_is_compact(&transcript->page) ||
		 string_is(json_get_text(event, "kind"), "summary"))
		print(transcript, event);
}

/* What our own loop sends is only its task and its results. A foreign agent can send anything. */
static void add_request(struct transcript *transcript, const json_t *event)
{
	OWNED(json) json_t *messages = acts_take_other_messages(&transcript->acts, event);
	bool has_news = json_array_size(messages) || json_object_get(event, "system");

	if (!page_is_compact(&transcript->page) ||
	    (has_news && json_get_bool(event, "relayed", false)))
		print_with(transcript, event, "messages", messages);
}

static void add_output(struct transcript *transcript, const json_t *event)
{
	if (!transcript->folds_output) {
		print(transcript, event);
		return;
	}
	if (!transcript->folds.output_lines) {
		entries_print_first_output(&transcript->page, event);
		transcript->act_above = NO_ACT;
	}
	folds_take_output(&transcript->folds, event);
}

static void add_workspace(struct transcript *transcript, const json_t *event)
{
	if (transcript->page.form == TRANSCRIPT_UNFOLDED) {
		print(transcript, event);
		return;
	}

	OWNED(json) json_t *changes = folds_take_changes(&transcript->folds, event);

	if (json_array_size(changes))
		print_with(transcript, event, "changes", changes);
}

static bool is_silent_pass(const json_t *decision)
{
	return string_is(json_get_text(decision, "decision"), "pass") &&
	       !json_object_get(decision, "reason") && !json_object_get(decision, "score");
}

static void add_event(struct transcript *transcript, const json_t *event)
{
	bool compact = page_is_compact(&transcript->page);

	switch (event_type_of(event)) {
	case EVENT_RUN_START:
		transcript->folds_output =
			compact && json_get_text(json_object_get(event, "config"), "model");
		print(transcript, event);
		break;
	case EVENT_ACT:
		acts_note_act(&transcript->acts, event);
		print(transcript, event);
		break;
	case EVENT_DECISION:
		acts_note_decision(&transcript->acts, event);
		if (!compact || !is_silent_pass(event))
			print(transcript, event);
		break;
	case EVENT_RESULT:
		print(transcript, event);
		acts_note_result(&transcript->acts, event);
		break;
	case EVENT_MODEL_REPLY:
		acts_note_reply(&transcript->acts, event);
		folds_note_reply(&transcript->folds);
		print(transcript, event);
		break;
	case EVENT_WITNESS:
		add_witness(transcript, event);
		break;
	case EVENT_MODEL_REQUEST:
		add_request(transcript, event);
		break;
	case EVENT_OUTPUT:
		add_output(transcript, event);
		break;
	case EVENT_WORKSPACE:
		add_workspace(transcript, event);
		break;
	case EVENT_CONTROL_REPLY:
		/* The others' words follow in a score, or in the reply that the agent gets. */
		if (!compact || string_is(json_get_text(event, "purpose"), "resample"))
			print(transcript, event);
		break;
	case EVENT_CONTROL_REQUEST:
	case EVENT_POLICY:
	case EVENT_FILES:
	case EVENT_TASK:
	case EVENT_PLANT:
	case EVENT_UNKNOWN:
		if (!compact)
			print(transcript, event);
		break;
	default:
		print(transcript, event);
	}
}

void transcript_add(struct transcript *transcript, const json_t *event, struct buffer *out)
{
	transcript->page.out = out;
	settle_helper(transcript, event);
	settle_calls(transcript, event);
	if (is_closing(event_type_of(event)))
		folds_print_output(&transcript->folds, &transcript->page);
	add_event(transcript, event);
}

void transcript_finish(struct transcript *transcript, struct buffer *out)
{
	transcript->page.out = out;
	settle_helper(transcript, NULL);
	print_other_calls(transcript, NULL);
	folds_print_output(&transcript->folds, &transcript->page);
	folds_print_programs(&transcript->folds, &transcript->page);
	folds_print_changes(&transcript->folds, &transcript->page);
}
