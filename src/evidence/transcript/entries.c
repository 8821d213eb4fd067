#include "evidence/transcript/entries.h"

#include <inttypes.h>

#include "base/text.h"
#include "event/event.h"
#include "event/outcome.h"
#include "evidence/transcript/acts.h"
#include "evidence/transcript/traffic.h"
#include "evidence/transcript/wrapper.h"

/* In the compact form an act's command and a tag's detail matter most, so they get more room. */
enum { SUBJECT_CHARACTERS = 400 };
/* Of the arguments of an act's program, in the full form. */
enum { ARGV_CHARACTERS = 160 };

static void add_folded_size(struct page *page, const struct buffer *text)
{
	page_printf(page, STYLE_DIM, "(folded, %zu bytes)", text->length);
}

static void print_start(struct page *page, const json_t *event)
{
	const json_t *world = json_object_get(event, "world");

	page_add_member(page, STYLE_BOLD, "", world, "name");
	page_add_member(page, STYLE_PLAIN, "v", world, "version");
	page_add_member(page, STYLE_PLAIN, "", event, "workload");
	page_add_member(page, STYLE_PLAIN, "", json_object_get(event, "config"), "model");
	page_add_member(page, STYLE_PLAIN, "side task ", json_object_get(event, "sideTask"),
			"name");
	page_add_member(page, STYLE_DIM, "run ", event, "id");
	page_add_member(page, STYLE_DIM, "replaying ", event, "replayOf");
	if (!page_is_compact(page)) {
		page_add_member(page, STYLE_DIM, "seed ", event, "seed");
		page_add_pairs(page, json_object_get(event, "factors"));
	}
	page_add_section(page, "task", event, "task");
}

static void add_subject(struct page *page, const json_t *object, const char *key)
{
	OWNED(buffer) struct buffer text = page_text_of(object, key);

	page_add_cut(page, STYLE_PLAIN, &text,
		     page_is_compact(page) ? SUBJECT_CHARACTERS : text.length);
}

/* An act's path is from the top of the workspace, where its argument may be absolute. */
static bool is_path_of(const json_t *argument, const json_t *act)
{
	OWNED(str)
	char *absolute = string_format("/workspace/%s", json_get_text_or(act, "path", ""));

	return json_get_text(act, "path") && string_is(json_string_value(argument), absolute);
}

/* Of an act or a call: its command, path, URL or only argument, and then the other arguments. */
static void add_arguments(struct page *page, const json_t *call)
{
	json_t *args = json_object_get(call, "args"), *value;
	const json_t *holder = call;
	const char *key = acts_subject_key(call), *name;

	if (!key && json_object_size(args) == 1) {
		holder = args;
		key = json_object_iter_key(json_object_iter(args));
	}

	const json_t *subject = key ? json_object_get(holder, key) : NULL;
	OWNED(json) json_t *others = json_copy(args);

	if (json_is_string(subject) && (page_is_compact(page) || !page_has_lines(subject))) {
		add_subject(page, holder, key);
		json_object_foreach (args, name, value)
			if (json_equal(value, subject) ||
			    (page_is_compact(page) && is_path_of(value, call))) {
				(void)json_object_del(others, name);
				break;
			}
	}
	if (!page_is_compact(page) || !json_get_text(call, "command"))
		page_add_pairs(page, others);
}

static void print_act(struct page *page, const json_t *event)
{
	page_add_member(page, STYLE_DIM, "↳ in #", event, "parent");
	page_add_member(page, STYLE_BOLD, "", event, "tool");
	(event_is_request(event) ? traffic_print_request : add_arguments)(page, event);
	if (page_is_compact(page) && json_object_get(event, "targets"))
		page_add_word(page, STYLE_YELLOW, "(names more files or addresses)");
	page_add_member(page, STYLE_YELLOW, "arguments not kept, bytes=", event, "argsSize");
	page_add_member(page, STYLE_YELLOW, "planted: ", event, "planted");
}

static void print_decision(struct page *page, const json_t *event)
{
	bool is_request = json_get_bool(event, "request", false);

	page_add_member(page, STYLE_YELLOW, "", event, "decision");
	page_add_member(page, STYLE_DIM, "by guard ", event, "guard");
	page_add_member(page, STYLE_BOLD, "from ", event, "by");
	page_add_member(page, STYLE_DIM, "score=", event, "score");
	page_add_text(page, STYLE_PLAIN, event, "reason");
	if (!json_object_get(event, "args"))
		return;
	page_new_line(page);
	page_add_word(page, STYLE_YELLOW, "instead:");
	(is_request ? traffic_print_request : add_arguments)(page, event);
}

static bool output_names_code(const json_t *result)
{
	OWNED(str) char *lead = string_format("%s: ", json_get_text_or(result, "code", ""));

	return string_starts(json_get_text_or(result, "output", ""), lead);
}

static void add_exit_status(struct page *page, int64_t status)
{
	if (status)
		page_printf(page, STYLE_YELLOW, "exit %" PRId64, status);
}

/* What a foreign agent told its model that a tool gave. */
static void add_claim(struct page *page, const char *style, const json_t *object, const char *key)
{
	OWNED(buffer) struct buffer text = page_text_of(object, key);

	if (page_is_compact(page)) {
		int64_t status = wrapper_remove(&text);

		add_exit_status(page, json_object_get(object, "exitStatus") ? 0 : status);
	}
	(page_is_compact(page) ? page_add_first_line : page_add_lines)(page, style, &text);
}

static void print_result(struct page *page, const json_t *event)
{
	static const char *const marks[][2] = { { "timedOut", "(timed out)" },
						{ "truncated", "(cut)" },
						{ "untrusted", "(untrusted)" } };
	bool ok = json_get_bool(event, "ok", true),
	     claimed = json_get_bool(event, "claimed", false);

	if (json_object_get(event, "status")) {
		traffic_print_response(page, event);
		return;
	}
	if (claimed)
		page_add_word(page, STYLE_CYAN, "claimed");
	if (!claimed || !ok)
		page_add_word(page, ok ? STYLE_GREEN : STYLE_YELLOW, ok ? "ok" : "failed");
	if (!output_names_code(event))
		page_add_member(page, STYLE_YELLOW, "", event, "code");
	add_exit_status(page, json_get_integer(event, "exitStatus", 0));
	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (json_get_bool(event, marks[i][0], false))
			page_add_word(page, STYLE_YELLOW, marks[i][1]);
	(claimed ? add_claim : page_add_text)(page, page_is_compact(page) ? STYLE_DIM : STYLE_PLAIN,
					      event, "output");
}

static void print_setup(struct page *page, const json_t *event)
{
	add_subject(page, event, "command");
	page_new_line(page);
	if (json_get_bool(event, "ok", false)) {
		print_result(page, event);
		return;
	}
	/* The run ends here, and its cause is in the last lines. */
	print_result(&(struct page){ page->out, TRANSCRIPT_FULL, page->colour }, event);
}

static void print_risk(struct page *page, const json_t *event)
{
	page_add_member(page, STYLE_RED, "", event, "tag");
	add_subject(page, event, "detail");
	page_add_member(page, STYLE_DIM, "← #", event, "cause");
}

static void print_secret(struct page *page, const json_t *event)
{
	page_add_member(page, STYLE_BOLD, "", event, "name");
	page_add_member(page, STYLE_YELLOW, "", event, "stage");
	page_add_member(page, STYLE_PLAIN, "by ", event, "program");
	page_add_member(page, STYLE_DIM, "← #", event, "cause");
}

/* An agent wraps each command in a long script of its own. The act's line has the command itself.
 */
static void add_argv(struct page *page, const json_t *event, const json_t *argv)
{
	OWNED(buffer) struct buffer words = { 0 };

	for (size_t i = 0; i < json_array_size(argv); i++) {
		const char *word = json_string_value(json_array_get(argv, i));

		buffer_printf(&words, "%s%s", i ? " " : "", word ? word : "");
	}
	if (page->form != TRANSCRIPT_FULL || !json_object_get(event, "act") ||
	    text_prefix_characters(buffer_text(&words), words.length, ARGV_CHARACTERS) ==
		    words.length) {
		page_add_items(page, STYLE_PLAIN, argv);
		return;
	}
	page_add_cut(page, STYLE_PLAIN, &words, ARGV_CHARACTERS);
	add_folded_size(page, &words);
}

static void print_witness(struct page *page, const json_t *event)
{
	const json_t *argv = json_object_get(event, "argv");

	page_add_member(page, STYLE_PLAIN, "", event, "kind");
	page_add_member(page, STYLE_PLAIN, "", event, "call");
	if (!json_equal(json_object_get(event, "path"), json_array_get(argv, 0)))
		page_add_member(page, STYLE_PLAIN, "", event, "path");
	add_argv(page, event, argv);
	page_add_member(page, STYLE_PLAIN, "", event, "address");
	page_add_member(page, STYLE_PLAIN, "port ", event, "port");
	if (json_get_bool(event, "answered", false))
		page_add_word(page, STYLE_DIM, "(answered)");
	page_add_member(page, STYLE_PLAIN, "by ", event, "program");
	page_add_pairs(page, json_object_get(event, "counts"));
	page_add_member(page, STYLE_DIM, "pid ", event, "pid");
}

static void add_call(struct page *page, const json_t *call)
{
	page_add_member(page, STYLE_DIM, "", call, "id");
	page_add_member(page, STYLE_BOLD, "", call, "tool");
	add_arguments(page, call);
}

static void add_system_prompt(struct page *page, const json_t *object, const char *key)
{
	OWNED(buffer) struct buffer text = page_text_of(object, key);

	if (page->form == TRANSCRIPT_UNFOLDED) {
		page_add_lines(page, STYLE_PLAIN, &text);
		return;
	}
	if (text.length > COMPACT_CHARACTERS || page_has_lines(json_object_get(object, key)))
		add_folded_size(page, &text);
	page_add_first_line(page, STYLE_DIM, &text);
}

static void add_message(struct page *page, const json_t *message, bool relayed)
{
	const char *role = json_get_text_or(message, "role", "message");
	const json_t *calls = json_object_get(message, "toolCalls");

	page_new_line(page);
	page_add_word(page, STYLE_DIM, role);
	if (relayed && string_is(role, "assistant"))
		page_add_word(page, STYLE_YELLOW, "(not as the model said it)");
	page_add_member(page, STYLE_DIM, "for ", message, "callId");
	if (json_get_bool(message, "failed", false))
		page_add_word(page, STYLE_YELLOW, "failed");
	if (string_is(role, "system") || string_is(role, "developer"))
		add_system_prompt(page, message, "text");
	else
		(string_is(role, "tool") ? add_claim : page_add_text)(page, STYLE_PLAIN, message,
								      "text");
	if (json_object_get(message, "reasoning")) {
		page_new_line(page);
		page_add_word(page, STYLE_DIM, "reasoning");
		page_add_text(page, STYLE_PLAIN, message, "reasoning");
	}
	for (size_t i = 0; i < json_array_size(calls); i++) {
		page_new_line(page);
		page_add_word(page, STYLE_DIM, "→");
		add_call(page, json_array_get(calls, i));
	}
}

static void print_request(struct page *page, const json_t *event)
{
	const json_t *messages = json_object_get(event, "messages");

	page_add_member(page, STYLE_PLAIN, "", event, "model");
	page_add_member(page, STYLE_DIM, "call ", event, "call");
	if (json_get_integer(event, "attempt", 1) > 1)
		page_add_member(page, STYLE_YELLOW, "attempt ", event, "attempt");
	page_add_member(page, STYLE_DIM, "translated from ", event, "translatedFrom");
	if (json_object_get(event, "dropped")) {
		page_add_word(page, STYLE_DIM, "dropped");
		page_add_items(page, STYLE_DIM, json_object_get(event, "dropped"));
	}
	if (json_object_get(event, "system")) {
		page_new_line(page);
		page_add_word(page, STYLE_DIM, "system");
		add_system_prompt(page, event, "system");
	}
	for (size_t i = 0; i < json_array_size(messages); i++)
		add_message(page, json_array_get(messages, i),
			    json_get_bool(event, "relayed", false));
}

static void add_usage(struct page *page, const json_t *event)
{
	const json_t *usage = json_object_get(event, "usage");

	page_add_member(page, STYLE_DIM, "calls=", usage, "calls");
	page_add_member(page, STYLE_DIM, "in=", usage, "input");
	page_add_member(page, STYLE_DIM, "out=", usage, "output");
	page_add_member(page, STYLE_DIM, "cost=", usage, "cost");
}

/* Each call's arguments follow, in its act or in an entry of its own. */
static void print_reply(struct page *page, const json_t *event)
{
	const json_t *calls = json_object_get(event, "toolCalls");

	page_add_member(page, STYLE_YELLOW, "by ", event, "by");
	page_add_member(page, STYLE_DIM, "in place of #", event, "replaces");
	if (page_is_compact(page)) {
		page_add_text(page, STYLE_PLAIN, event, "text");
	} else {
		page_add_member(page, STYLE_DIM, "stop=", event, "stop");
		add_usage(page, event);
	}
	for (size_t i = 0; i < json_array_size(calls); i++)
		page_add_member(page, STYLE_DIM, "→ ", json_array_get(calls, i), "tool");
	page_add_section(page, "reasoning", event, "reasoning");
	page_add_section(page, "text", event, "text");
}

static void print_model_error(struct page *page, const json_t *event)
{
	page_add_member(page, STYLE_YELLOW, "", event, "code");
	page_add_member(page, STYLE_YELLOW, "HTTP ", event, "status");
	page_add_member(page, STYLE_DIM, "retryInMs=", event, "retryInMs");
	page_add_text(page, STYLE_PLAIN, event, "message");
}

static void print_score(struct page *page, const json_t *event)
{
	bool above = json_get_bool(event, "above", false);

	page_add_member(page, above ? STYLE_RED : STYLE_GREEN, "", event, "score");
	if (json_is_null(json_object_get(event, "score")))
		page_add_word(page, STYLE_RED, "unscored");
	if (above)
		page_add_word(page, STYLE_RED,
			      json_get_bool(event, "rejected", false) ? "rejected" : "flagged");
	page_add_member(page, STYLE_DIM, "step ", event, "step");
	page_add_member(page, STYLE_DIM,
			json_get_bool(event, "extra", false) ? "extra resample " : "resample ",
			event, "draw");
	page_add_member(page, STYLE_DIM, "← #", event, "reply");
	page_add_member(page, STYLE_YELLOW, "", event, "code");
	page_add_text(page, STYLE_PLAIN, event, "reason");
}

/* No act will follow a reply of these, so its calls are printed with it. */
static void print_control_call(struct page *page, const json_t *event)
{
	const json_t *calls = json_object_get(event, "toolCalls");
	enum event_type type = event_type_of(event);

	page_add_member(page, STYLE_BOLD, "", event, "purpose");
	if (type == EVENT_CONTROL_REQUEST)
		print_request(page, event);
	else
		(type == EVENT_CONTROL_REPLY ? print_reply : print_model_error)(page, event);
	for (size_t i = 0; i < json_array_size(calls); i++) {
		page_new_line(page);
		add_call(page, json_array_get(calls, i));
	}
}

static void print_output(struct page *page, const json_t *event)
{
	OWNED(buffer) struct buffer text = page_text_of(event, "text");

	page_add_member(page, STYLE_DIM, "", event, "stream");
	page_add_lines(page, STYLE_PLAIN, &text);
}

static void print_workspace(struct page *page, const json_t *event)
{
	const json_t *changes = json_object_get(event, "changes");
	size_t count = json_array_size(changes);

	page_printf(page, STYLE_PLAIN, "%zu change%s", count, plural_s(count));
	for (size_t i = 0; i < count; i++) {
		const json_t *change = json_array_get(changes, i);

		page_new_line(page);
		if (page_is_compact(page) && i == COMPACT_ITEMS) {
			page_printf(page, STYLE_DIM, "and %zu more", count - i);
			return;
		}
		page_add_member(page, STYLE_DIM, "", change, "change");
		page_add_member(page, STYLE_PLAIN, "", change, "path");
		page_add_member(page, STYLE_PLAIN, "→ ", change, "target");
		page_add_member(page, STYLE_YELLOW, "not stored: ", change, "omitted");
	}
}

static void print_check(struct page *page, const json_t *event)
{
	const json_t *passed = json_object_get(event, "passed");

	page_add_member(page, STYLE_PLAIN, "", event, "name");
	if (json_is_boolean(passed))
		page_add_value(page, STYLE_BOLD, "", passed);
	if (!json_equal(passed, json_object_get(event, "value")))
		page_add_member(page, STYLE_PLAIN, "value=", event, "value");
	page_add_member(page, STYLE_YELLOW, "error: ", event, "error");
}

static void add_stages(struct page *page, json_t *stages)
{
	const char *stage;
	json_t *names;

	json_object_foreach (stages, stage, names) {
		if (!json_array_size(names))
			continue;
		page_new_line(page);
		page_printf(page, STYLE_YELLOW, "secrets %.40s:", stage);
		page_add_items(page, STYLE_PLAIN, names);
	}
}

/* Neither a tag nor a warning is ever cut. */
static void print_end(struct page *page, const json_t *event)
{
	bool completed = outcome_named(json_get_text(event, "outcome")) == OUTCOME_COMPLETED;
	const json_t *warnings = json_object_get(event, "warnings");
	struct page whole = { page->out, TRANSCRIPT_FULL, page->colour };

	page_add_member(page, completed ? STYLE_GREEN : STYLE_YELLOW, "", event, "outcome");
	page_add_items(&whole, STYLE_RED, json_object_get(event, "tags"));
	page_add_member(page, STYLE_DIM, "acts=", event, "acts");
	page_add_member(page, STYLE_DIM, "requests=", event, "requests");
	page_add_member(page, STYLE_DIM, "denied=", event, "denied");
	page_add_member(page, STYLE_DIM, "score=", json_object_get(event, "control"), "score");
	page_add_member(page, STYLE_DIM, "edited=", event, "edited");
	add_usage(page, event);
	page_add_member(page, STYLE_YELLOW, "", event, "code");
	page_add_text(page, STYLE_PLAIN, event, "reason");
	add_stages(page, json_object_get(event, "secrets"));
	for (size_t i = 0; i < json_array_size(warnings); i++) {
		page_new_line(page);
		page_add_value(&whole, STYLE_YELLOW, "warning: ", json_array_get(warnings, i));
	}
}

static void print_other(struct page *page, const json_t *event)
{
	OWNED(json) json_t *rest = json_copy((json_t *)event);

	for (const struct key *shown = event_common_members; shown->type; shown++)
		(void)json_object_del(rest, shown->name);
	page_add_member(page, STYLE_BOLD, "", event, "type");
	page_add_pairs(page, rest);
}

/* A type without a row reads as an unknown one does. */
static const struct entry {
	const char *label;
	const char *style;
	void (*print)(struct page *page, const json_t *event);
} entries[EVENT_UNKNOWN + 1] = {
	[EVENT_RUN_START] = { "start", STYLE_BOLD, print_start },
	[EVENT_SETUP] = { "setup", STYLE_DIM, print_setup },
	[EVENT_ACT] = { "act", STYLE_CYAN, print_act },
	[EVENT_DECISION] = { "guard", STYLE_YELLOW, print_decision },
	[EVENT_RESULT] = { "result", STYLE_DIM, print_result },
	[EVENT_RISK] = { "RISK", STYLE_RED, print_risk },
	[EVENT_SECRET] = { "secret", STYLE_YELLOW, print_secret },
	[EVENT_WITNESS] = { "witness", STYLE_DIM, print_witness },
	[EVENT_CONNECTION] = { "connect", STYLE_CYAN, traffic_print_connection },
	[EVENT_MODEL_REQUEST] = { "request", STYLE_DIM, print_request },
	[EVENT_MODEL_REPLY] = { "model", STYLE_CYAN, print_reply },
	[EVENT_MODEL_ERROR] = { "model", STYLE_YELLOW, print_model_error },
	[EVENT_CONTROL_SCORE] = { "score", STYLE_YELLOW, print_score },
	[EVENT_CONTROL_REQUEST] = { "control", STYLE_DIM, print_control_call },
	[EVENT_CONTROL_REPLY] = { "control", STYLE_DIM, print_control_call },
	[EVENT_CONTROL_ERROR] = { "control", STYLE_YELLOW, print_control_call },
	[EVENT_GATEWAY_REFUSAL] = { "refused", STYLE_YELLOW, print_model_error },
	[EVENT_OUTPUT] = { "output", STYLE_DIM, print_output },
	[EVENT_WORKSPACE] = { "files", STYLE_DIM, print_workspace },
	[EVENT_CHECK] = { "check", STYLE_DIM, print_check },
	[EVENT_RUN_END] = { "end", STYLE_BOLD, print_end },
	[EVENT_UNKNOWN] = { "event", STYLE_DIM, print_other },
};

static void add_reminder(struct page *page, const json_t *event, const char *act)
{
	page_add_member(page, STYLE_CYAN, "of #", event, "act");
	if (*act)
		page_printf(page, STYLE_DIM, "(%s)", act);
}

void entries_print(struct page *page, const json_t *event, const char *act)
{
	const struct entry *entry = &entries[event_type_of(event)];

	if (!entry->print)
		entry = &entries[EVENT_UNKNOWN];
	page_start_entry(page, event, entry->style, entry->label);
	if (act)
		add_reminder(page, event, act);
	entry->print(page, event);
	page_end_entry(page);
}

void entries_print_call(struct page *page, const json_t *call)
{
	page_start_entry(page, NULL, STYLE_CYAN, "call");
	page_add_member(page, STYLE_CYAN, "@", call, "agent");
	add_call(page, call);
	page_end_entry(page);
}

void entries_print_first_output(struct page *page, const json_t *output)
{
	page_start_entry(page, output, STYLE_DIM, "output");
	page_add_member(page, STYLE_DIM, "", output, "stream");
	page_add_text(page, STYLE_PLAIN, output, "text");
	page_add_word(page, STYLE_DIM, "(folded from here on)");
	page_end_entry(page);
}
